mod moving;
mod rig;

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::rig::{Image, Rig, text};
use super::{Ack, Capture};

/// What the codecs cost on `text`, as `Image::worst_error` counts it. A stale mark costs 26.
const CODEC_ERROR: usize = 13;

#[derive(Clone, Debug)]
enum Step {
    Paint([usize; 4], [u8; 3]),
    /// Scrolls the page, or the part of it below a fixed header, to a place on the sheet.
    Scroll {
        header: usize,
        left: usize,
        top: usize,
    },
    /// Darkens everything by one level a frame, each too little to see.
    Fade(u8),
    Resize(usize, usize),
    Input,
    Stall(u64),
    Rate(f64),
    Reconnect,
    LoseCanvas,
    BadFrame,
}

fn step() -> impl Strategy<Value = Step> {
    let place = prop_oneof![(Just(0), 0..50usize), (0..50usize, Just(0))];
    prop_oneof![
        4 => ([0..160usize, 0..160, 1..100, 1..100], any::<[u8; 3]>())
            .prop_map(|(rect, colour)| Step::Paint(rect, colour)),
        4 => (prop_oneof![Just(0), 0..40usize], place)
            .prop_map(|(header, (left, top))| Step::Scroll { header, left, top }),
        1 => (1..14u8).prop_map(Step::Fade),
        1 => (1..200usize, 1..200usize).prop_map(|(width, height)| Step::Resize(width, height)),
        1 => Just(Step::Input),
        2 => (0..3000u64).prop_map(Step::Stall),
        2 => prop_oneof![Just(15e3), Just(200e3), Just(50e6)].prop_map(Step::Rate),
        1 => Just(Step::Reconnect),
        1 => Just(Step::LoseCanvas),
        1 => Just(Step::BadFrame),
    ]
}

fn take(rig: &mut Rig, step: Step) {
    let (width, height) = (rig.page.width, rig.page.height);
    match step {
        Step::Paint(rect, colour) => rig.page.paint(rect, |_, _| colour),
        Step::Scroll { header, left, top } => {
            rig.page.paint([0, header, width, height], |x, y| text(x + left, y + top));
        }
        Step::Fade(frames) => {
            for _ in 0..frames {
                let levels = rig.page.pixels.as_flattened_mut();
                levels.iter_mut().for_each(|level| *level = level.saturating_sub(1));
                rig.capture();
                rig.run(20);
            }
        }
        Step::Resize(width, height) => rig.page = Image::drawn(width, height, text),
        Step::Input => return rig.stream.input(rig.now),
        Step::Stall(ms) => return rig.stalled_until = rig.now + Duration::from_millis(ms),
        Step::Rate(rate) => return rig.rate = rate,
        Step::Reconnect => return rig.reconnect(),
        Step::LoseCanvas => {
            rig.canvas.pixels.fill([0; 3]);
            let ack = Ack::parse(&[0, 1, 0, 0, 0, 0, 0, 0, 0, 0]).unwrap();
            return assert_eq!(rig.stream.acknowledge(ack, rig.now), None);
        }
        Step::BadFrame => {
            rig.settle();
            rig.stream.frame(Capture { data: "/9j/AAAA".into(), css_width: 1.0, document: 0 });
            assert!(rig.stream.poll(|| rig.now + Duration::from_secs(1)).is_err());
        }
    }
    rig.capture();
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_viewers_picture_converges_on_the_page(
        rate in prop_oneof![Just(15e3), Just(200e3), Just(50e6)],
        round_trip in prop_oneof![Just(1), Just(150), Just(600)],
        steps in prop::collection::vec((step(), prop_oneof![0..30u64, 0..900u64]), 1..10),
    ) {
        let mut rig = Rig::new(Image::drawn(168, 150, text), rate, round_trip);
        for (step, pause) in steps {
            take(&mut rig, step);
            rig.run(pause);
        }
        rig.settle();
        let error = rig.canvas.worst_error(&rig.page);
        prop_assert!(error <= CODEC_ERROR, "a patch is off by {error}");
    }
}

/// A dense page at rest on slow 4G, and the bytes that it took.
fn resting() -> (Rig, usize) {
    let mut rig = Rig::new(Image::drawn(400, 320, text), 200e3, 150);
    rig.settle();
    let whole = std::mem::take(&mut rig.sent);
    (rig, whole)
}

#[test]
fn an_unchanged_frame_sends_nothing_and_a_key_sends_little() {
    let (mut rig, _) = resting();
    rig.capture();
    rig.settle();
    assert_eq!(rig.sent, 0);
    take(&mut rig, Step::Paint([100, 100, 8, 14], [0; 3]));
    rig.settle();
    assert!((1..1000).contains(&rig.sent), "{} bytes", rig.sent);
}

#[test]
fn a_scroll_sends_only_the_new_strip() {
    for (header, left, top) in [(0, 0, 13), (48, 0, 7), (0, 11, 0)] {
        let (mut rig, whole) = resting();
        take(&mut rig, Step::Scroll { header, left, top });
        rig.run(50);
        assert!(rig.sent < whole / 10, "{} of {whole} bytes", rig.sent);
        // Too soon for any sharpening to have arrived.
        rig.run(150);
        assert!(rig.canvas.worst_error(&rig.page) <= CODEC_ERROR);
    }
}

#[test]
fn an_unseen_fade_does_not_pile_up() {
    let mut rig = Rig::new(Image::drawn(160, 160, |_, _| [200; 3]), 200e3, 150);
    take(&mut rig, Step::Fade(30));
    rig.settle();
    assert!(rig.canvas.worst_error(&rig.page) <= 2);
}

#[test]
fn no_queue_builds_on_a_link_slower_than_expected() {
    [150, 2].into_iter().for_each(no_queue_builds);
}

fn no_queue_builds(round_trip_ms: u64) {
    let mut rig = Rig::new(Image::drawn(320, 240, text), 40e3, round_trip_ms);
    for frame in 0..90 {
        if frame == 70 {
            rig.longest_wait = Duration::ZERO;
        }
        take(&mut rig, Step::Scroll { header: 0, left: frame * 1000, top: 0 });
        rig.run(60);
    }
    assert!(rig.longest_wait < Duration::from_millis(40), "{:?}", rig.longest_wait);
}

#[test]
fn a_fall_in_rate_leaves_no_queue_for_long() {
    let mut rig = Rig::new(Image::drawn(640, 240, text), 1.25e6, 80);
    for frame in 0..90 {
        match frame {
            25 => rig.rate = 50e3,
            70 => rig.longest_wait = Duration::ZERO,
            _ => {}
        }
        take(&mut rig, Step::Scroll { header: 0, left: 0, top: frame * 60 });
        rig.run(33);
    }
    assert!(rig.longest_wait < Duration::from_millis(120), "{:?}", rig.longest_wait);
}

#[test]
fn a_new_network_is_sent_only_what_the_viewer_lacks() {
    let (mut rig, whole) = resting();
    rig.stream.change_network();
    rig.settle();
    assert_eq!(rig.sent, 16, "a probe");
    take(&mut rig, Step::LoseCanvas);
    rig.settle();
    assert!(rig.sent > whole / 2 && rig.canvas.worst_error(&rig.page) <= CODEC_ERROR);
}

#[test]
fn a_dead_link_is_sent_a_bounded_amount() {
    let (mut rig, _) = resting();
    take(&mut rig, Step::Stall(60_000));
    for frame in 1..12 {
        take(&mut rig, Step::Scroll { header: 0, left: frame * 1000, top: 0 });
        rig.run(1000);
    }
    assert!(rig.sent < 80_000, "{} bytes", rig.sent);
}

#[test]
fn a_new_document_is_a_new_view_even_if_it_looks_the_same() {
    let (mut rig, _) = resting();
    let before = rig.stream.view().unwrap();
    rig.document += 1;
    rig.capture();
    rig.settle();
    assert_ne!(rig.stream.view().unwrap().id, before.id);
    assert!(rig.sent > 0);
}
