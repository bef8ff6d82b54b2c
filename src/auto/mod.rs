//! Handoffs that begin or end with nobody asking: `--raise-on-wall`, `--raise-on-header`, the
//! policy's walls and `autoResume`. Each watcher has hidden sessions of its own. Unless asked for, none exists.

mod header;
mod leaving;
mod resume;
mod throttle;
mod wall;
mod wall_gone;

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

pub use self::resume::resume;
use self::{
    header::HeaderRule,
    throttle::{Site, Throttle, Trigger},
};
use crate::{
    cdp::TargetId,
    handoff::{Code, Options, Via, options::keyword},
    limits, lock,
    page::walls::WallKind,
    policy::Policy,
    registry::{Connection, Raise, Registry, TabHint},
    relay::agent_hooks::Wait,
};

#[derive(Debug, Clone, clap::Args)]
#[group(id = "auto")]
#[command(next_help_heading = "Automatic handoffs")]
pub struct Args {
    /// Ask for a person when the agent's tab shows a wall, or one of these kinds of wall
    #[arg(long, env = "HANDBACK_RAISE_ON_WALL", num_args = 0..=1, default_missing_value = "true", value_parser = kinds, value_name = "KINDS")]
    raise_on_wall: Option<Kinds>,

    /// Ask for a person when a page comes with this response header; repeat it, or put one on each
    /// line of the variable
    #[arg(long, env = "HANDBACK_RAISE_ON_HEADER", value_delimiter = '\n', value_parser = HeaderRule::parse, value_name = "NAME: VALUE")]
    raise_on_header: Vec<HeaderRule>,

    /// Most automatic handoffs in ten minutes
    #[arg(long, env = "HANDBACK_MAX_AUTO_RAISES", default_value = "10", value_parser = limits::count, value_name = "N")]
    max_auto_raises: usize,
}

#[derive(Debug, Clone, PartialEq)]
struct Kinds(Vec<WallKind>);

fn kinds(text: &str) -> Result<Kinds, String> {
    if let Ok(on) = limits::switch(text) {
        return Ok(Kinds(if on { WallKind::ALL.into() } else { Vec::new() }));
    }
    let known = || WallKind::ALL.map(|kind| kind.to_string()).join(", ");
    let kind = |name: &str| {
        keyword(&name.replace('-', "_").into())
            .ok_or_else(|| format!("{:?} is not one of {}", name.trim(), known()))
    };
    let names = text.split(',').filter(|name| !name.trim().is_empty());
    names.map(kind).collect::<Result<_, _>>().map(Kinds)
}

/// What a person is asked to get past.
enum Obstacle {
    Wall(WallKind),
    /// A document, not yet shown, that came with one of these headers.
    Marked(Arc<[HeaderRule]>),
    /// One whose address is that of a wall in the policy.
    Arriving,
}

/// Raises handoffs for agents that do not ask.
pub struct AutoRaiser {
    registry: Arc<Registry>,
    kinds: Vec<WallKind>,
    marks: Arc<[HeaderRule]>,
    throttle: Mutex<Throttle>,
}

impl AutoRaiser {
    pub fn new(registry: Arc<Registry>, args: Args) -> Arc<Self> {
        Arc::new(Self {
            registry,
            kinds: args.raise_on_wall.map_or(Vec::new(), |kinds| kinds.0),
            marks: args.raise_on_header.into_iter().filter(|mark| !mark.is_blank()).collect(),
            throttle: Mutex::new(Throttle::new(args.max_auto_raises)),
        })
    }

    /// Looks at an agent's pages until its connection closes. `None` if there can be no wall.
    pub fn watch_pages(self: &Arc<Self>, connection: &Arc<Connection>) -> Option<Wait> {
        let may_change = self.registry.policy.has_changed().is_ok();
        (self.looks_for_walls() || may_change)
            .then(|| wall::watch(self.clone(), connection.clone()))
    }

    /// Watches its pages' responses. Completes once none can be missed.
    pub async fn watch_responses(self: &Arc<Self>, connection: &Arc<Connection>) {
        let names_addresses = |policy: &Policy| policy.walls.iter().any(|wall| wall.url.is_some());
        let (auto, connection) = (self.clone(), connection.clone());
        let is_needed = !self.marks.is_empty() || names_addresses(&self.registry.policy.borrow());
        let watching = async move {
            if !is_needed {
                tokio::select! {
                    () = auto.until_policy(names_addresses) => {}
                    () = connection.relay.closed() => return,
                }
            }
            if let Err(fault) = header::watch(auto, connection).await {
                tracing::warn!("this connection's responses cannot be watched for walls: {fault}");
            }
        };
        if is_needed {
            watching.await;
        } else if self.registry.policy.has_changed().is_ok() {
            tokio::spawn(watching);
        }
    }

    fn has_own_walls(&self) -> bool {
        !self.registry.policy.borrow().walls.is_empty()
    }

    fn looks_for_walls(&self) -> bool {
        !self.kinds.is_empty() || self.has_own_walls()
    }

    /// Completes once the policy is so, if ever.
    async fn until_policy(&self, is_so: impl Fn(&Policy) -> bool) {
        if self.registry.policy.clone().wait_for(|policy| is_so(policy)).await.is_err() {
            std::future::pending().await
        }
    }

    /// Raises a takeover that resumes by itself, unless a person has been troubled enough.
    async fn raise(
        self: &Arc<Self>,
        connection: &Arc<Connection>,
        (tab, site): (&TargetId, Site),
        obstacle: Obstacle,
        reason: &str,
    ) {
        let (trigger, arriving) = match obstacle {
            Obstacle::Wall(_) => (Trigger::Wall, None),
            Obstacle::Arriving => (Trigger::Wall, Some(site.origin.clone())),
            Obstacle::Marked(_) => (Trigger::Header, Some(site.origin.clone())),
        };
        let is_paused = self.registry.refuse_if_paused(&site.context).is_err();
        if is_paused || !lock(&self.throttle).may_ask(&site, trigger, Instant::now()) {
            return;
        }
        let mut options = Options::takeover(reason, &self.registry.limits);
        (options.tab.target_id, options.auto_resume) = (Some(tab.clone()), true);
        let from = TabHint { connection: Some(connection.clone()), page: None };
        let raised =
            self.registry.raise(Raise { arriving, ..Raise::new(options, Via::Auto, from) });
        let raised = match raised.await {
            Ok(raised) => raised,
            Err(refusal) if refusal.code == Code::AlreadyRaised => return,
            Err(refusal) => {
                let is_full = refusal.code == Code::ConcurrencyLimit;
                if lock(&self.throttle).was_refused(&site, trigger, is_full, Instant::now()) {
                    tracing::warn!("no automatic handoff: {refusal}");
                }
                return;
            }
        };
        resume::start(&self.registry, &raised, Some(obstacle)).await;
        let (auto, handoff) = (self.clone(), raised.handoff);
        tokio::spawn(async move {
            handoff.ended().await;
            if !handoff.record().outcome.is_success() {
                lock(&auto.throttle).was_declined(&site, Instant::now());
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_are_read_as_people_type_them() {
        assert_eq!(
            kinds(" reCAPTCHA, sign-in,\r\n"),
            Ok(Kinds(vec![WallKind::Recaptcha, WallKind::SignIn]))
        );
        assert_eq!(kinds("TRUE").unwrap().0.len(), WallKind::ALL.len());
        assert_eq!(kinds("0"), Ok(Kinds(Vec::new())));
        assert!(kinds("captcha").unwrap_err().contains("one_time_code"));
    }
}
