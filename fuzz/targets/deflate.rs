//! An offer of permessage-deflate, a line feed, and then bytes that are used twice. As a peer's
//! frames, they give the same messages however they arrive, and none over the limit. As messages,
//! they survive compression unless they are over it.
#![no_main]

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, Waker},
    time::Duration,
};

use handback::net::{
    cdp_socket::{Broken, CdpSocket},
    deflate::Deflate,
};
use http::{HeaderMap, HeaderValue, header::SEC_WEBSOCKET_EXTENSIONS};
use tokio::io::{AsyncRead, ReadBuf, empty, join, sink};
use tokio_tungstenite::tungstenite::{Message, protocol::Role};

const LIMIT: usize = 8192;

struct Pieces<'a> {
    rest: &'a [u8],
    size: usize,
}

impl AsyncRead for Pieces<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let (piece, rest) =
            self.rest.split_at(self.size.min(self.rest.len()).min(buffer.remaining()));
        buffer.put_slice(piece);
        self.rest = rest;
        Poll::Ready(Ok(()))
    }
}

/// The messages up to a close or the first fault, and that fault.
fn receive(rest: &[u8], size: usize, role: Role, deflate: Deflate) -> (Vec<Message>, Broken) {
    let mut socket = CdpSocket::new(join(Pieces { rest, size }, sink()), role, LIMIT);
    socket.deflate = Some(deflate);
    let mut messages = Vec::new();
    loop {
        match socket.poll_read(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(Ok(Message::Close(_))) => return (messages, Broken::Lost),
            Poll::Ready(Ok(message)) => messages.push(message),
            Poll::Ready(Err(fault)) => return (messages, fault),
            Poll::Pending => panic!("nothing to wait for"),
        }
        socket.shrink();
    }
}

fn send(messages: &[Message], role: Role, deflate: Deflate) -> Vec<u8> {
    for _ in 0..3 {
        deflate.distance.note(Duration::from_millis(40));
    }
    let mut wire = Vec::new();
    let mut socket = CdpSocket::new(join(empty(), &mut wire), role, LIMIT);
    socket.deflate = Some(deflate);
    for message in messages {
        socket.queue(message.clone(), 0);
        assert_eq!(socket.poll_flush(&mut Context::from_waker(Waker::noop())), Poll::Ready(Ok(())));
    }
    drop(socket);
    wire
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(end) = data.iter().position(|byte| *byte == b'\n') else { return };
    let (Ok(offer), bytes) = (HeaderValue::from_bytes(&data[..end]), &data[end + 1..]) else {
        return;
    };
    let headers = |value| HeaderMap::from_iter([(SEC_WEBSOCKET_EXTENSIONS, value)]);
    let offer = headers(offer);
    // The same header as a browser's answer, which chooses how we compress.
    if let Some(agreed) = Deflate::agreed(&offer, Default::default()) {
        send(&[Message::text("a".repeat(2048))], Role::Client, agreed);
    }
    let Some((_, answer)) = Deflate::accept(&offer) else { return };
    let answer = headers(answer);
    // We can read a window of 256 bytes, but not write one, and so cannot play that agent.
    if answer[SEC_WEBSOCKET_EXTENSIONS].as_bytes().ends_with(b"client_max_window_bits=8") {
        return;
    }
    let end_for = |role| match role {
        Role::Server => Deflate::accept(&offer).unwrap().0,
        Role::Client => Deflate::agreed(&answer, Default::default()).expect("our own answer"),
    };
    let message = |line: &[u8]| {
        let long = line.repeat(line.first().map_or(1, |times| usize::from(*times).max(1)));
        String::from_utf8(long.clone()).map_or(Message::binary(long), Message::text)
    };
    let lines = bytes.split(|byte| *byte == b'\n').filter(|line| line.len() <= 256);
    let sent: Vec<_> = lines.take(4).map(message).collect();
    let fitting = sent.iter().take_while(|message| message.len() <= LIMIT).count();

    for (ours, theirs) in [(Role::Client, Role::Server), (Role::Server, Role::Client)] {
        let receive = |wire: &[u8], size| receive(wire, size, ours, end_for(ours));
        let received = receive(bytes, usize::MAX).0;
        assert!(received.iter().all(|message| message.len() <= LIMIT));
        assert_eq!(receive(bytes, 1 + bytes.len() % 7).0, received);

        let (received, fault) = receive(&send(&sent, theirs, end_for(theirs)), 1500);
        assert_eq!(received, sent[..fitting]);
        assert_eq!(fault, if fitting < sent.len() { Broken::TooLarge } else { Broken::Lost });
    }
});
