//! Both ends of the pass-through benchmark: a stand-in browser, and agents that load it.
//!
//! Frames are built ahead and read back by length, without parsing, so that the relay in between
//! is what gets timed. A run must end before the relay's first ping, 5 seconds in.
//! `benches/relay.mjs` runs this.

use std::io::{BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio_tungstenite::tungstenite::{self, protocol::frame};

const SESSION: &str = r#""sessionId":"0123456789ABCDEF0123456789ABCDEF""#;
/// Ids start here and keep its number of digits, so that every answer has one length.
const FIRST_ID: usize = 1_000_000;
const ID_DIGITS: usize = 7;
const ID_OFFSET: usize = r#"{"id":"#.len();
const EVENTS_PER_WRITE: usize = 100;

/// What the browser sends for one command: `writes` batches of events, and then the reply.
struct Answer {
    events: Vec<u8>,
    writes: usize,
    reply: Vec<u8>,
    id_at: usize,
}

impl Answer {
    fn new(workload: &str) -> Result<Self> {
        let (value, writes) = match workload {
            "ping" => (1, 0),
            "large" => (2 << 20, 0),
            "flood" => (1, 100),
            _ => bail!("{workload} is none of ping, large, flood"),
        };
        let filler = |bytes: usize| r#"<a href=\"/next\">lorem ipsum</a> "#.repeat(bytes / 34 + 1);
        let reply =
            format!(r#"{{"id":{FIRST_ID},"result":{{"value":"{}"}},{SESSION}}}"#, filler(value));
        let event = format!(
            r#"{{"method":"Network.requestWillBeSent","params":{{"text":"{}"}},{SESSION}}}"#,
            filler(400)
        );
        let framed = framed(&reply, None)?;
        let id_at = framed.len() - reply.len() + ID_OFFSET;
        let events = self::framed(&event, None)?.repeat(EVENTS_PER_WRITE);
        Ok(Self { events, writes, reply: framed, id_at })
    }
}

fn framed(text: &str, mask: Option<[u8; 4]>) -> Result<Vec<u8>> {
    let opcode = frame::coding::OpCode::Data(frame::coding::Data::Text);
    let mut frame = frame::Frame::message(text.to_owned(), opcode, true);
    frame.header_mut().mask = mask;
    let mut bytes = Vec::new();
    frame.format(&mut bytes)?;
    Ok(bytes)
}

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["browser", address] => {
            let listener = TcpListener::bind(address)?;
            println!("listening on {}", listener.local_addr()?);
            for socket in listener.incoming().flatten() {
                thread::spawn(|| browser(socket));
            }
        }
        ["agents", address, workload, connections, commands] => {
            let seconds = agents(address, workload, connections.parse()?, commands.parse()?)?;
            println!("{seconds}");
        }
        _ => println!(
            "usage: load browser ADDRESS | load agents ADDRESS WORKLOAD CONNECTIONS COMMANDS"
        ),
    }
    Ok(())
}

/// Answers one connection. The last part of its path names the workload.
fn browser(socket: TcpStream) -> Result<()> {
    socket.set_nodelay(true)?;
    let mut head = [0; 200];
    socket.peek(&mut head)?;
    let head = String::from_utf8_lossy(&head);
    let path = head.split(' ').nth(1).context("no path")?;
    let mut answer = Answer::new(path.rsplit('/').next().context("no workload")?)?;
    tungstenite::accept(&socket).map_err(|error| anyhow!("{error}"))?;
    let (mut reader, mut writer) = (BufReader::new(&socket), &socket);
    let (mut header, mut command) = ([0; 6], [0; 125]);
    loop {
        reader.read_exact(&mut header)?;
        ensure!(header[0] == 0x81 && header[1] & 0x7f < 126, "not a short text frame");
        reader.read_exact(&mut command[..usize::from(header[1] & 0x7f)])?;
        for at in ID_OFFSET..ID_OFFSET + ID_DIGITS {
            answer.reply[answer.id_at + at - ID_OFFSET] = command[at] ^ header[2 + at % 4];
        }
        for _ in 0..answer.writes {
            writer.write_all(&answer.events)?;
        }
        writer.write_all(&answer.reply)?;
    }
}

/// The seconds until every connection has had each of its commands answered, one after another.
fn agents(address: &str, workload: &str, connections: usize, commands: usize) -> Result<f64> {
    let answer = Answer::new(workload)?;
    let command = |id: usize| {
        let params = r#""params":{"expression":"1"}"#;
        let text = format!(r#"{{"id":{id},"method":"Runtime.evaluate",{params},{SESSION}}}"#);
        Ok((id.to_string(), framed(&text, Some([1, 2, 3, 4]))?))
    };
    let commands = (FIRST_ID..FIRST_ID + commands).map(command).collect::<Result<Vec<_>>>()?;
    let connect = |_| {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        tungstenite::client(format!("ws://{address}/devtools/browser/{workload}"), &socket)
            .map_err(|error| anyhow!("{error}"))?;
        Ok(socket)
    };
    let sockets = (0..connections).map(connect).collect::<Result<Vec<_>>>()?;
    let start = Barrier::new(connections);
    let agent = |mut socket: &TcpStream| {
        let (mut events, mut reply) = (answer.events.clone(), answer.reply.clone());
        start.wait();
        let began = Instant::now();
        for (id, command) in &commands {
            socket.write_all(command)?;
            for _ in 0..answer.writes {
                socket.read_exact(&mut events)?;
            }
            socket.read_exact(&mut reply)?;
            ensure!(reply[answer.id_at..].starts_with(id.as_bytes()), "the wrong reply came");
        }
        ensure!(events == answer.events, "the events were changed");
        Ok((began, Instant::now()))
    };
    let times = thread::scope(|scope| {
        let agents: Vec<_> = sockets.iter().map(|socket| scope.spawn(|| agent(socket))).collect();
        let joined =
            agents.into_iter().map(|agent| agent.join().ok().context("an agent failed")?);
        joined.collect::<Result<Vec<_>>>()
    })?;
    let began = times.iter().map(|time| time.0).min().context("no connections")?;
    Ok(times.iter().map(|time| (time.1 - began).as_secs_f64()).fold(0.0, f64::max))
}
