//! tungstenite is the other end, so that no mistake can be made twice and cancel out.

use std::future::poll_fn;

use futures_util::{SinkExt, StreamExt};
use proptest::{prelude::*, test_runner::RngSeed};
use tokio::io::{AsyncReadExt, duplex};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        client::IntoClientRequest,
        handshake::derive_accept_key,
        protocol::{
            CloseFrame,
            frame::{
                Frame,
                coding::{CloseCode, Data, OpCode},
            },
        },
    },
};

use super::*;

/// Round each length at which a header or a buffer changes.
const LENGTHS: [usize; 14] =
    [0, 1, 125, 126, 500, 4092, 4097, 32_768, 32_769, 65_535, 65_536, 131_072, 131_073, 300_001];

fn text(length: usize) -> Message {
    Message::text(&"0123456789abcdefghijklmnopqrstuvwxyz!".repeat(length / 37 + 1)[..length])
}

/// Sends it in two fragments with a pong between, if `cut`.
fn frames(message: &Message, cut: bool) -> Vec<Message> {
    if !cut {
        return vec![message.clone()];
    }
    let mut rest = message.clone().into_data();
    let first = Frame::message(rest.split_to(rest.len() / 3), OpCode::Data(Data::Text), false);
    let last = Frame::message(rest, OpCode::Data(Data::Continue), true);
    [first, Frame::pong("between"), last].map(Message::Frame).into()
}

async fn echo(role: Role, sent: Vec<(Message, bool)>, pipe_size: usize) {
    let (ours, theirs) = duplex(pipe_size);
    let mut socket = CdpSocket::new(ours, role, 1 << 20);
    let other = if role == Role::Server { Role::Client } else { Role::Server };
    let mut other = WebSocketStream::from_raw_socket(theirs, other, None).await;
    let ours = async {
        let mut heard = Vec::new();
        while heard.len() < sent.len() {
            let message = poll_fn(|cx| {
                socket.shrink();
                socket.poll_read(cx)
            });
            heard.extend(Some(message.await.unwrap()).filter(Message::is_text));
        }
        for message in heard {
            if !socket.has_room() {
                poll_fn(|cx| socket.poll_flush(cx)).await.unwrap();
            }
            socket.queue(message, 0);
        }
        poll_fn(|cx| socket.poll_flush(cx)).await.unwrap();
    };
    let theirs = async {
        for frame in sent.iter().flat_map(|(message, cut)| frames(message, *cut)) {
            other.feed(frame).await.unwrap();
        }
        other.flush().await.unwrap();
        for (message, _) in &sent {
            assert!(other.next().await.unwrap().unwrap() == *message);
        }
    };
    tokio::join!(ours, theirs);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn messages_come_back_the_same_however_their_bytes_are_cut(
        messages in prop::collection::vec((prop::sample::select(&LENGTHS), any::<bool>()), 1..8),
        pipe_size in prop_oneof![101..999usize, 999..400_000usize],
        role in prop::sample::select(&[Role::Server, Role::Client]),
    ) {
        let sent = messages.into_iter().map(|(length, cut)| (text(length), cut)).collect();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(echo(role, sent, pipe_size));
    }
}

/// The first message in what a browser sent, read all at once and byte by byte. The limit is 4.
fn first_in(wire: &[u8]) -> Result<Option<Message>, Broken> {
    let [whole, bytewise] = [wire.len(), 1].map(|read_size| {
        let mut reader = Reader::new(Role::Client, 4);
        for read in wire.chunks(read_size) {
            reader.room().extend_from_slice(read);
            if let Some(message) = reader.next(None)? {
                return Ok(Some(message));
            }
        }
        Ok(None)
    });
    assert_eq!(whole, bytewise);
    whole
}

#[test]
fn what_breaks_the_protocol_is_refused() {
    for (what, wire) in [
        ("a continuation of nothing", &b"\x80\x01a"[..]),
        ("a message inside another", b"\x01\x01a\x81\x01b"),
        ("text that is not UTF-8", b"\x81\x01\xff"),
        ("fragments that end inside a character", b"\x01\x01a\x80\x01\xc3"),
        ("compression that was not agreed on", b"\xc1\x01\x00"),
        ("a mask from a server", b"\x81\x81\0\0\0\0a"),
        ("a fragmented ping", b"\x09\x00"),
        ("an unknown opcode", b"\x83\x00"),
        ("half a close code", b"\x88\x01\x03"),
        ("a reason that is not UTF-8", b"\x88\x03\x03\xe8\xff"),
        ("HTTP", b"HTTP/1.1 408 Request Timeout\r\n"),
    ] {
        assert_eq!(first_in(wire), Err(Broken::Garbled), "{what}");
    }
}

#[test]
fn the_limit_is_exact_for_a_frame_and_for_fragments() {
    assert_eq!(first_in(b"\x81\x04abcd"), Ok(Some(Message::text("abcd"))));
    assert_eq!(first_in(b"\x81\x05"), Err(Broken::TooLarge));
    assert_eq!(first_in(b"\x01\x02ab\x80\x02cd"), Ok(Some(Message::text("abcd"))));
    assert_eq!(first_in(b"\x01\x02ab\x00\x03cde"), Err(Broken::TooLarge));
}

#[test]
fn a_close_keeps_its_code_unless_no_peer_may_send_it() {
    let close = |code, reason: &str| {
        Ok(Some(Message::Close(Some(CloseFrame { code, reason: reason.into() }))))
    };
    assert_eq!(first_in(b"\x88\x00"), Ok(Some(Message::Close(None))));
    assert_eq!(first_in(b"\x88\x04\x03\xe9hi"), close(CloseCode::Away, "hi"));
    assert_eq!(first_in(b"\x88\x02\x03\xee"), close(CloseCode::Protocol, "Protocol violation"));
}

#[test]
fn a_large_message_takes_its_memory_with_it() {
    let mut reader = Reader::new(Role::Client, 1 << 20);
    let mut wire = Vec::new();
    Frame::message(vec![0; 1 << 20], OpCode::Data(Data::Binary), true).format(&mut wire).unwrap();
    let read = |bytes| {
        reader.room().extend_from_slice(bytes);
        reader.next(None).unwrap()
    };
    let data = wire.chunks(1000).find_map(read).unwrap().into_data();
    reader.shrink();
    assert!(data.is_unique());
    assert!(reader.room().capacity() <= 4096);
}

#[tokio::test]
async fn a_message_that_comes_with_the_answer_to_the_upgrade_is_read() {
    let (ours, mut theirs) = duplex(4096);
    let request = "ws://browser.example/".into_client_request().unwrap();
    let key = derive_accept_key(request.headers()["sec-websocket-key"].as_bytes());
    let answer = format!(
        "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: {key}\r\n\r\n"
    );
    let browser = async {
        theirs.read_u8().await.unwrap();
        theirs.write_all(&[answer.as_bytes(), b"\x81\x02hi"].concat()).await.unwrap();
    };
    let (mut socket, _) = tokio::join!(CdpSocket::dial(request, ours, 100), browser).0.unwrap();
    assert_eq!(poll_fn(|cx| socket.poll_read(cx)).await, Ok(Message::text("hi")));
}
