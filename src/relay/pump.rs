//! Moves the bytes of one connection: both sockets, its controls and its timers, in one task.
//!
//! Each pass reads all that is ready and then flushes once, so a burst costs one write. A side is
//! read only while the other's outbox has room, which passes backpressure on.

use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll},
    time::{Duration, Instant},
};

use chromiumoxide_cdp::cdp::browser_protocol::browser::GetVersionParams;
use futures_util::{
    FutureExt,
    future::{BoxFuture, OptionFuture, join},
};
use tokio::{
    sync::mpsc,
    time::{Sleep, sleep_until, timeout},
};
use tokio_tungstenite::tungstenite::{
    Message,
    protocol::{CloseFrame, frame::coding::CloseCode},
};

use super::{
    Control, RelayHandle,
    carrier::Reading,
    dispatcher::Dispatcher,
    outbox::Outbox,
    peer::{End, Peer},
};
use crate::{
    limits::Limits,
    net::distance::Distance,
    net::websocket::{AgentSocket, BrowserSocket, ClientStream, Frames, ServerStream},
    telemetry::{METRICS, UpstreamFault},
};

/// Some relays cut a connection that has been idle for 15 seconds.
const PING_EVERY: Duration = Duration::from_secs(5);
/// How long the agent is kept after the browser has gone, for the answers that it is still owed.
const LINGER: Duration = Duration::from_secs(3);
/// Bytes that may wait for one side before the other is no longer read.
const WINDOW: usize = 128 << 10;

/// The agent's socket, and a message for it that is not ready yet.
pub struct Arrival {
    pub socket: AgentSocket,
    pub frames: Frames,
    pub later: Option<BoxFuture<'static, String>>,
}

fn closing(code: CloseCode, reason: &str) -> Option<CloseFrame> {
    Some(CloseFrame { code, reason: reason.into() })
}

/// Runs the connection to its end. `arrival` gives the agent's socket once its upgrade is through;
/// `None` from it closes the connection, which is how one without an agent ends.
///
/// Returns what is left to do: telling both peers, which may take a moment.
pub async fn run(
    dispatcher: Dispatcher,
    (relay, controls): (RelayHandle, mpsc::UnboundedReceiver<Control>),
    browser: BrowserSocket,
    arrival: BoxFuture<'static, Option<Arrival>>,
    limits: &Limits,
) -> impl Future + use<> {
    if let Some(meter) = &browser.meter {
        relay.carrier.set_far_browser(meter.distance.clone());
    }
    let now = Instant::now();
    let mut pump = Pump {
        dispatcher,
        relay,
        reading: Reading::Level,
        controls,
        browser: Some(Peer::new(browser, Frames::All, &METRICS.from_browser)),
        agent: None,
        arrival: Some(arrival),
        timer: Box::pin(sleep_until(now.into())),
        next_ping: now + PING_EVERY,
        browser_heard: now,
        farewell: None,
        spare: limits.max_held_size,
        patience: limits.browser_timeout,
    };
    let (for_agent, for_browser) = poll_fn(|cx| pump.poll(cx)).await;
    pump.relay.ended.cancel();
    let (agent, arrival) = (pump.agent.take(), pump.arrival.take());
    let to_agent = std::mem::take(&mut pump.dispatcher.to_agent);
    // `Away` is for an agent that was sent away.
    let has_left =
        agent.is_some() && for_agent.as_ref().is_none_or(|frame| frame.code != CloseCode::Away);
    let browser = async move {
        if has_left && pump.browser.is_some() {
            pump.linger().await;
        }
        let Pump { mut dispatcher, controls, browser, .. } = pump;
        let to_browser = std::mem::take(&mut dispatcher.to_browser);
        drop((dispatcher, controls));
        OptionFuture::from(browser.map(|peer| peer.close(to_browser, for_browser))).await
    };
    let agent = async {
        // An agent whose upgrade is still under way may already have been told that it is connected.
        let late = async { timeout(LINGER, arrival?).await.ok()? };
        let agent = agent
            .or(late.await.map(|late| Peer::new(late.socket, late.frames, &METRICS.from_agent)));
        OptionFuture::from(agent.map(|peer| peer.close(to_agent, for_agent))).await
    };
    join(browser, agent)
}

struct Pump {
    dispatcher: Dispatcher,
    relay: RelayHandle,
    reading: Reading,
    controls: mpsc::UnboundedReceiver<Control>,
    browser: Option<Peer<ClientStream>>,
    agent: Option<Peer<ServerStream>>,
    arrival: Option<BoxFuture<'static, Option<Arrival>>>,
    timer: Pin<Box<Sleep>>,
    next_ping: Instant,
    browser_heard: Instant,
    /// Once the browser has gone: the agent's close frame, and when it is sent at the latest.
    farewell: Option<(Option<CloseFrame>, Instant)>,
    /// Bytes that may wait for a slow agent while our sessions share its socket.
    spare: usize,
    patience: Duration,
}

/// The close frames for the agent and for the browser.
type Closing = (Option<CloseFrame>, Option<CloseFrame>);

impl Pump {
    fn poll(&mut self, cx: &mut Context) -> Poll<Closing> {
        loop {
            match self.pass(cx) {
                Ok(true) => {}
                Ok(false) => break,
                Err(closing) => return Poll::Ready(closing),
            }
        }
        self.shrink_buffers();
        Poll::Pending
    }

    /// A message that waits in an outbox shares the buffer that it was read into.
    fn shrink_buffers(&mut self) {
        if self.dispatcher.to_agent.is_empty()
            && let Some(browser) = &mut self.browser
        {
            browser.shrink();
        }
        if self.dispatcher.to_browser.is_empty()
            && let Some(agent) = &mut self.agent
        {
            agent.shrink();
        }
    }

    /// Serves our own sessions without the agent, until the takeovers have moved off.
    async fn linger(&mut self) {
        let carrier = self.relay.carrier.clone();
        carrier.mark_left();
        self.reading = Reading::Level;
        tokio::select! {
            biased;
            _ = poll_fn(|cx| self.poll(cx)) => {}
            () = carrier.emptied() => {}
        }
    }

    fn follow_reading(&mut self) {
        let reading = match self.dispatcher.to_agent.bytes() {
            ..WINDOW => Reading::Level,
            waiting if waiting >= self.spare => Reading::Jammed,
            _ => self.reading.still_behind(Instant::now()),
        };
        if std::mem::replace(&mut self.reading, reading) != reading {
            self.relay.carrier.set_reading(reading);
        }
    }

    /// Returns whether another pass could do more without being woken.
    fn pass(&mut self, cx: &mut Context) -> Result<bool, Closing> {
        let mut again = self.poll_timer(cx);
        while let Poll::Ready(Some(control)) = self.controls.poll_recv(cx) {
            if let Some(reason) = self.dispatcher.handle_control(control) {
                while self.dispatcher.poll_tasks(cx) {}
                return Err((closing(CloseCode::Away, reason), None));
            }
        }
        if let Some(Poll::Ready(arrival)) =
            self.arrival.as_mut().map(|arrival| arrival.poll_unpin(cx))
        {
            self.arrival = None;
            let Arrival { socket, frames, later } = arrival.ok_or((None, None))?;
            if let Some(later) = later {
                self.dispatcher.send_later(later);
            }
            self.agent = Some(Peer::new(socket, frames, &METRICS.from_agent));
        }
        again |= self.dispatcher.poll_tasks(cx);
        let agent_waits = self.read_agent(cx, &mut again).map_err(agent_ended)?;
        let browser_waits = self.serve_browser(cx).unwrap_or_else(|end| {
            self.browser_ended(end);
            again = true;
            false
        });
        if let Some(agent) = &mut self.agent {
            agent.write(cx, &mut self.dispatcher.to_agent).map_err(agent_ended)?;
            self.follow_reading();
        } else if self.arrival.is_none() {
            self.dispatcher.to_agent = Outbox::default();
        }
        if let Some((frame, latest)) = &self.farewell
            && (!self.dispatcher.owes_answers() || *latest <= Instant::now())
        {
            return Err((frame.clone(), None));
        }
        Ok(again
            || (agent_waits && self.may_read_agent())
            || (browser_waits && self.may_read_browser())
            || self.next_deadline() < self.timer.deadline().into_std())
    }

    fn may_read_agent(&self) -> bool {
        let Dispatcher { to_agent, to_browser, .. } = &self.dispatcher;
        self.dispatcher.is_ready()
            && to_browser.bytes() < WINDOW
            && to_agent.bytes() < self.spare.max(WINDOW)
    }

    fn may_read_browser(&self) -> bool {
        let room = if self.dispatcher.carries_ours() { self.spare.max(WINDOW) } else { WINDOW };
        self.dispatcher.to_agent.bytes() < room
    }

    /// Returns whether reading stopped for want of room, and so has not registered for a wake-up.
    fn read_agent(&mut self, cx: &mut Context, again: &mut bool) -> Result<bool, End> {
        while self.may_read_agent() {
            let Some(agent) = &mut self.agent else { return Ok(false) };
            let Poll::Ready(message) = agent.poll_read(cx) else {
                return Ok(false);
            };
            self.dispatcher.agent_sent(message?);
            *again |= self.dispatcher.owes_answers();
        }
        *again |= self.dispatcher.poll_tasks(cx);
        Ok(true)
    }

    /// Writes to the browser and reads from it. Returns the same as [`Pump::read_agent`].
    fn serve_browser(&mut self, cx: &mut Context) -> Result<bool, End> {
        let Some(mut browser) = self.browser.take() else {
            self.dispatcher.to_browser = Outbox::default();
            return Ok(false);
        };
        let mut serve = || {
            browser.write(cx, &mut self.dispatcher.to_browser)?;
            let mut waits = true;
            while waits && self.may_read_browser() {
                match browser.poll_read(cx) {
                    Poll::Ready(message) => self.dispatcher.browser_sent(message?),
                    Poll::Pending => waits = false,
                }
            }
            browser.heard |= waits;
            browser.write(cx, &mut self.dispatcher.to_browser)?;
            Ok(waits)
        };
        let served = serve();
        self.browser = Some(browser);
        served
    }

    fn next_deadline(&self) -> Instant {
        let farewell = self.farewell.as_ref().map(|(_, latest)| *latest);

        [self.dispatcher.next_deadline(), farewell, self.reading.deadline()]
            .into_iter()
            .flatten()
            .fold(self.next_ping, Instant::min)
    }

    /// Returns whether it fired.
    fn poll_timer(&mut self, cx: &mut Context) -> bool {
        let deadline = self.next_deadline().into();
        if self.timer.deadline() != deadline {
            self.timer.as_mut().reset(deadline);
        }
        if self.timer.poll_unpin(cx).is_pending() {
            return false;
        }
        let now = Instant::now();
        self.dispatcher.tick(now);
        if now >= self.next_ping {
            self.next_ping =
                now + PING_EVERY.min(self.patience / 3).max(Duration::from_millis(100));
            self.keep_alive(now);
        }
        true
    }

    /// The agent is never timed out: a synchronous client answers no pings while it works.
    fn keep_alive(&mut self, now: Instant) {
        if self.dispatcher.to_agent.is_empty()
            && let Some(agent) = &mut self.agent
        {
            self.dispatcher.to_agent.push(agent.heartbeat());
        }
        // A hosted browser closes a session that sends no commands, whatever its pings.
        if self.dispatcher.waits_for_a_person() {
            self.relay.root().send_and_forget(GetVersionParams::default());
        }
        let Some(browser) = &mut self.browser else { return };
        if std::mem::take(&mut browser.heard) {
            self.browser_heard = now;
        }
        if now - self.browser_heard >= self.patience {
            self.browser_ended(End::Silent);
        } else if self.dispatcher.to_browser.is_empty() {
            self.dispatcher.to_browser.push(Message::Ping(Distance::ping()));
        }
    }

    fn browser_ended(&mut self, end: End) {
        let (code, cause) = match &end {
            End::Closed(_) => (CloseCode::Away, "The browser closed the connection."),
            End::Lost => (CloseCode::Away, "The connection to the browser was lost."),
            End::Silent => (CloseCode::Error, "The browser stopped answering (--browser-timeout)."),
            End::TooLarge => {
                (CloseCode::Size, "The browser sent a message over --max-message-size.")
            }
            End::Garbled => (
                CloseCode::Error,
                "The stream broke, as at Browserless's session timeout: raise its ?timeout= or TIMEOUT setting.",
            ),
        };
        if !matches!(end, End::Closed(_)) {
            METRICS.upstream_failed(UpstreamFault::Lost);
            tracing::warn!("{cause}");
        }
        self.dispatcher.lose_browser(cause.into());
        let frame = match end {
            End::Closed(Some(frame)) => Some(frame),
            _ => closing(code, cause),
        };
        if let Some(browser) = self.browser.take() {
            tokio::spawn(browser.close(Outbox::default(), None));
        }
        self.farewell = Some((frame, Instant::now() + LINGER));
    }
}

fn agent_ended(end: End) -> Closing {
    match end {
        End::Closed(frame) => (None, frame),
        End::TooLarge => {
            METRICS.refused(crate::handoff::Code::TooLarge);
            (closing(CloseCode::Size, "The message is over --max-message-size."), None)
        }
        End::Garbled => {
            (closing(CloseCode::Protocol, "That is not a valid WebSocket frame."), None)
        }
        End::Lost | End::Silent => (None, None),
    }
}
