//! Pages that move by themselves, networks that change, and a viewer that shows only a part.

use std::time::Duration;

use super::{CODEC_ERROR, rig::*};
use crate::stream::Rect;

const SLOW_4G: f64 = 200e3;
const FILM: [usize; 4] = [192, 0, 288, 320];

fn film(frame: usize) -> impl Fn(usize, usize) -> [u8; 3] {
    move |x, y| text(x / 2 + frame * 977, y / 2 + frame * 3001)
}

/// Plays a film at 20 frames a second.
fn play(rig: &mut Rig, area: [usize; 4], frames: std::ops::Range<usize>) {
    for frame in frames {
        rig.page.paint(area, film(frame));
        rig.capture();
        rig.run(50);
    }
}

/// A film has been playing beside a blank form for a while.
fn playing() -> Rig {
    let mut rig = Rig::new(Image::drawn(480, 320, |_, _| [240; 3]), SLOW_4G, 150);
    rig.settle();
    play(&mut rig, FILM, 0..20);
    rig.sent = 0;
    rig
}

#[test]
fn a_film_gets_few_bytes_and_is_sharp_once_it_stops() {
    let mut rig = playing();
    play(&mut rig, FILM, 20..60);
    let share = rig.sent as f64 / (2.0 * SLOW_4G);
    assert!((0.03..0.15).contains(&share), "{share} of the network");
    rig.settle();
    assert!(rig.canvas.worst_error(&rig.page) <= CODEC_ERROR);
}

#[test]
fn a_key_is_shown_at_once_beside_a_film_and_over_it() {
    let mut rig = playing();
    for (key, x) in [32, 64, 304, 336].into_iter().enumerate() {
        rig.stream.attend(Rect { x: x - 16, y: 96, width: 64, height: 32 });
        rig.stream.input(rig.now);
        rig.page.paint([x, 104, 8, 14], |_, _| [255, 0, 0]);
        rig.capture();
        // The round trip, and one step of the film that may be ahead of it.
        rig.run(150 + 45);
        let [red, green, _] = rig.canvas.at(x + 4, 110);
        assert!(red > 200 && green < 60, "key {key}");
        play(&mut rig, FILM, 20 + key * 9..29 + key * 9);
    }
}

#[test]
fn what_a_drag_moves_stays_smooth_beside_a_film() {
    let mut rig = playing();
    let puzzle = [0, 0, 176, 320];
    for frame in 20..50 {
        rig.stream.input(rig.now);
        rig.stream.drag(rig.now);
        rig.page.paint(puzzle, |_, _| [frame as u8 * 5; 3]);
        play(&mut rig, FILM, frame..frame + 1);
        let shown = (usize::from(rig.canvas.at(80, 160)[0]) + 2) / 5;
        assert!(frame < 24 || shown.abs_diff(frame) <= 3, "frame {shown} at {frame}");
    }
}

#[test]
fn a_thing_that_moves_by_itself_is_smooth_once_it_is_dragged() {
    let mut rig = playing();
    rig.stream.attend(Rect { x: 300, y: 100, width: 32, height: 32 });
    for frame in 20..40 {
        rig.stream.input(rig.now);
        rig.stream.drag(rig.now);
        play(&mut rig, FILM, frame..frame + 1);
    }
    assert!(rig.sent as f64 > 0.3 * SLOW_4G, "{} bytes", rig.sent);
}

#[test]
fn a_fast_network_gets_lighter_frames_while_all_moves_and_the_best_at_rest() {
    let mut rig = Rig::new(Image::drawn(320, 240, text), 1e9, 1);
    rig.settle();
    play(&mut rig, [0, 0, 320, 240], 0..6);
    assert!(rig.stream.pace(rig.now).is_light);
    for (frames, area) in [(6..20, [0, 0, 320, 240]), (20..40, [32, 32, 16, 16])] {
        play(&mut rig, area, frames);
        assert!(rig.canvas.worst_error(&rig.page) <= CODEC_ERROR);
    }
    assert!(!rig.stream.pace(rig.now).is_light);
    play(&mut rig, [0, 0, 320, 240], 0..6);
    rig.settle();
    assert!(!rig.stream.pace(rig.now).is_light);
}

#[test]
fn the_picture_catches_up_within_two_seconds_of_a_fall_in_rate() {
    let mut rig = Rig::new(Image::drawn(480, 320, text), 1.25e6, 60);
    for frame in 0..90 {
        match frame {
            20 => rig.rate = 50e3,
            60 => rig.longest_wait = Duration::ZERO,
            _ => {}
        }
        rig.stream.drag(rig.now);
        play(&mut rig, [0, 0, 480, 320], frame..frame + 1);
        assert!(frame != 60 || rig.backlog() < Duration::from_millis(200), "{:?}", rig.backlog());
    }
    assert!(rig.longest_wait < Duration::from_millis(100), "{:?}", rig.longest_wait);
}

#[test]
fn only_the_part_in_view_is_sharpened_and_the_rest_when_it_is_shown() {
    let page = Image::drawn(640, 480, text);
    let mut whole = Rig::new(page.clone(), SLOW_4G, 150);
    whole.settle();
    let mut rig = Rig::new(page, SLOW_4G, 150);
    rig.stream.show(Rect { x: 0, y: 0, width: 128, height: 128 });
    rig.settle();
    assert!(rig.sent < whole.sent / 2, "{} of {} bytes", rig.sent, whole.sent);
    let corner = |image: &Image| Image::drawn(128, 128, |x, y| image.at(x, y));
    let error = |rig: &Rig| corner(&rig.canvas).worst_error(&corner(&rig.page));
    assert!(error(&rig) < error(&whole));
    whole.stream.show(Rect { x: 0, y: 0, width: 128, height: 128 });
    whole.settle();
    assert_eq!(error(&rig), error(&whole));
    assert!(rig.canvas.worst_error(&rig.page) > CODEC_ERROR);
    rig.stream.show(Rect { x: 0, y: 0, width: 640, height: 480 });
    rig.settle();
    assert!(rig.canvas.worst_error(&rig.page) <= CODEC_ERROR);
}

#[test]
fn only_the_first_picture_is_sent_until_the_viewer_is_heard() {
    let mut rig = Rig::new(Image::drawn(480, 320, text), SLOW_4G, 150);
    rig.stalled_until = rig.now + Duration::from_secs(1);
    rig.run(1);
    let first = rig.sent;
    play(&mut rig, FILM, 0..10);
    assert_eq!(rig.sent, first);
    rig.settle();
    assert!(rig.canvas.worst_error(&rig.page) <= CODEC_ERROR);
}
