//! Lines for a stream that may be slow or closed. A thread does the writing, so no caller waits.
//! Each line is written whole, or dropped whole and counted.

use std::{
    io::{self, Write},
    sync::{Arc, Condvar, Mutex, MutexGuard, mpsc},
    time::Instant,
};

use prometheus::IntCounter;

/// About ten thousand wide events.
const MAX_QUEUED_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct Sink {
    lines: mpsc::Sender<Vec<u8>>,
    queue: Arc<Unwritten>,
}

struct Unwritten {
    bytes: Mutex<usize>,
    shrunk: Condvar,
    dropped: IntCounter,
}

impl Unwritten {
    fn bytes(&self) -> MutexGuard<'_, usize> {
        crate::lock(&self.bytes)
    }
}

impl Sink {
    pub fn new(mut stream: impl Write + Send + 'static, dropped: IntCounter) -> io::Result<Self> {
        let (lines, queued) = mpsc::channel::<Vec<u8>>();
        let queue = Arc::new(Unwritten { bytes: Mutex::new(0), shrunk: Condvar::new(), dropped });
        let sink = Self { lines, queue: queue.clone() };
        std::thread::Builder::new().name("output".into()).spawn(move || {
            for line in queued {
                if write_line(&mut stream, &line).is_err() {
                    queue.dropped.inc();
                }
                *queue.bytes() -= line.len();
                queue.shrunk.notify_all();
            }
        })?;
        Ok(sink)
    }

    pub fn send(&self, line: Vec<u8>) {
        let mut bytes = self.queue.bytes();
        let after = *bytes + line.len();
        if after <= MAX_QUEUED_BYTES && self.lines.send(line).is_ok() {
            *bytes = after;
        } else {
            self.queue.dropped.inc();
        }
    }

    /// Returns whether the queue emptied in time.
    pub fn wait_until_written(&self, deadline: Instant) -> bool {
        let time = deadline.saturating_duration_since(Instant::now());
        let waited =
            self.queue.shrunk.wait_timeout_while(self.queue.bytes(), time, |bytes| *bytes > 0);
        waited.is_ok_and(|(bytes, _)| *bytes == 0)
    }
}

/// `write_all` gives up half way on a full stream that a parent process has made non-blocking.
fn write_line(stream: &mut impl Write, mut line: &[u8]) -> io::Result<()> {
    while !line.is_empty() {
        match patiently(|| stream.write(line))? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => line = &line[written..],
        }
    }
    // After a short write, the standard output keeps the end of the line until the next one.
    patiently(|| stream.flush())
}

fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    use io::ErrorKind::{Interrupted, WouldBlock};
    loop {
        match attempt() {
            Err(cause) if matches!(cause.kind(), WouldBlock | Interrupted) => {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
            result => return result,
        }
    }
}

/// For the logger, which makes one call for each line.
impl Write for Sink {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.send(line.to_vec());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::{io::Read, os::unix::net::UnixStream, time::Duration};

    use super::*;

    fn sink_on(stream: impl Write + Send + 'static) -> (Sink, IntCounter) {
        let dropped = IntCounter::new("dropped_total", "Lines").unwrap();
        (Sink::new(stream, dropped.clone()).unwrap(), dropped)
    }

    #[test]
    fn a_stalled_reader_costs_bounded_memory_and_gets_whole_lines() {
        const LINE: usize = MAX_QUEUED_BYTES / 4;
        for non_blocking in [false, true] {
            let (mut reader, writer) = UnixStream::pair().unwrap();
            writer.set_nonblocking(non_blocking).unwrap();
            let (sink, dropped) = sink_on(writer);
            (0..10).for_each(|n| sink.send(vec![n; LINE]));
            assert_eq!(dropped.get(), 6);
            assert!(!sink.wait_until_written(Instant::now()));

            drop(sink);
            let mut read = Vec::new();
            reader.read_to_end(&mut read).unwrap();
            assert!(read == [0, 1, 2, 3].map(|n| vec![n; LINE]).concat());
        }
    }

    #[test]
    fn a_short_write_leaves_none_of_the_line_in_a_buffer() {
        struct Trickle(Vec<u8>);
        impl Write for Trickle {
            fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
                self.0.write(&bytes[..1])
            }
            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }
        let mut output = io::LineWriter::new(Trickle(Vec::new()));
        write_line(&mut output, b"line\n").unwrap();
        assert_eq!(output.get_ref().0, b"line\n");
    }

    #[test]
    fn a_closed_stream_drops_lines_and_holds_up_no_exit() {
        let (_, writer) = io::pipe().unwrap();
        let (sink, dropped) = sink_on(writer);
        sink.send(b"line\n".into());
        assert!(sink.wait_until_written(Instant::now() + Duration::from_secs(60)));
        assert_eq!(dropped.get(), 1);
    }
}
