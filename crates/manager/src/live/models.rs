//! Races, explored by loom on the real handle and timer, with a clock that is moved by hand.

mod admission;
mod closing;
mod express;
mod fairness;

use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use ampgate_dbql::{Outcome, Record};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use loom::thread::{self, JoinHandle};

use super::builder::for_service;
use super::threads::Threads;
use super::timer::keep_time;
use super::{Builder, Clock, Manager, Session};
use crate::core::Reason;
use crate::{Query, Ruleset, Source};

const PATIENT: &str = r#"throttle = [{ name = "One", limit = 1 }]"#;

/// The outcomes that a model reached. It proves nothing about an outcome that it never reached.
type Seen = Arc<parking_lot::Mutex<std::collections::BTreeSet<&'static str>>>;

/// The rules get their dialect here, because a model's first thread has too small a stack for that.
fn rules(text: &str) -> Arc<Ruleset> {
    for_service(Ruleset::from_toml(text).unwrap().into())
}

fn spawn<T: Send + 'static>(run: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    thread::Builder::new().stack_size(1 << 16).spawn(run).unwrap()
}

/// Returns the outcomes of `model` in every interleaving with at most this many preemptions.
/// `LOOM_MAX_PREEMPTIONS` can raise the number.
/// A lost wake-up leaves a thread blocked for ever, which loom reports as a deadlock.
fn explore(
    preemptions: usize,
    model: impl Fn() -> &'static str + Send + Sync + 'static,
) -> Vec<&'static str> {
    let (mut builder, seen) = (loom::model::Builder::new(), Seen::default());
    builder.preemption_bound = builder.preemption_bound.max(Some(preemptions));
    let outcomes = seen.clone();
    builder.check(move || _ = outcomes.lock().insert(model()));
    seen.lock().iter().copied().collect()
}

/// Starts on 31 March 2024 at midnight UTC, an hour before Europe's summer time.
#[derive(Clone, Default)]
struct ByHand(Arc<parking_lot::Mutex<Duration>>);

impl Clock for ByHand {
    fn now(&self) -> Timestamp {
        Timestamp::constant(1_711_843_200, 0) + *self.0.lock()
    }

    fn wake_at(&self, _: Timestamp, _: Waker) {
        unreachable!("the timer is a thread, as it is on the system's clock");
    }
}

/// A manager whose timer is a thread of the model, and whose log stays in its backlog.
struct Rig {
    manager: Manager,
    session: Session,
    clock: ByHand,
    timer: Option<JoinHandle<()>>,
}

impl Rig {
    fn new(rules: &Arc<Ruleset>, zone: TimeZone) -> Self {
        Self::build(Manager::builder(rules.clone()).time_zone(zone).log(|_: &[Record]| Ok(())))
    }

    fn build(builder: Builder) -> Self {
        let clock = ByHand::default();
        let (shared, _) = builder.clock(clock.clone()).build(None);
        let threads =
            Threads { shared: shared.clone(), timer: None, store: None, logger: None.into() };
        let manager = Manager { shared, threads: threads.into() };
        Self { session: manager.log_on(Source::user("ann")).unwrap(), manager, clock, timer: None }
    }

    fn start_timer(&mut self) {
        let shared = self.manager.shared.clone();
        self.timer = Some(spawn(move || keep_time(&shared)));
    }

    /// The timer's sleep ends only if the time that it asked for has come.
    fn set_time(&self, seconds: u64) {
        let (shared, time) = (&self.manager.shared, Duration::from_secs(seconds));
        let state = shared.lock();
        *self.clock.0.lock() = time;
        if state.alarm <= time {
            shared.wake_timer.notify_one();
        }
    }

    /// Checks that nothing has leaked, and returns how each request ended, in arrival order.
    fn close(self) -> Vec<&'static str> {
        let shared = &self.manager.shared;
        if let Some(timer) = self.timer {
            shared.lock().is_stopping = true;
            shared.wake_timer.notify_one();
            timer.join().unwrap();
        }
        drop(self.session);
        assert!(self.manager.is_idle());
        let mut state = shared.lock();
        let log = &mut state.backlog.as_mut().unwrap().batch.requests;
        log.sort_by_key(|ended| ended.draft.query_id);
        let endings = log.iter().map(|ended| match (ended.outcome.stopped, &ended.ending) {
            (Some(Reason::MaxWait), _) => "timed out",
            (Some(Reason::Administrator), _) => "aborted",
            (Some(Reason::Closed), _) if ended.outcome.started => "stopped",
            (Some(Reason::Closed), _) => "turned away",
            (Some(Reason::Shed), _) => "shed",
            (None, Outcome::Completed) => "ran",
            (None, Outcome::Aborted) if ended.outcome.started => "cancelled once granted",
            (None, Outcome::Aborted) => "cancelled",
            _ => panic!("no model ends a request so"),
        });
        endings.collect()
    }
}

/// Queues a request now, and returns the rest of its wait.
fn queued(session: &Session) -> impl Future<Output = &'static str> + Send + use<> {
    let session = session.clone();
    let mut wait = Box::pin(async move {
        match session.admit(Query::default()).await.map_err(|refusal| refusal.reason) {
            Ok(_permit) => "ran",
            Err(Reason::MaxWait) => "timed out",
            Err(Reason::Closed) => "closed",
            Err(Reason::Shed) => "shed",
            Err(_) => "aborted",
        }
    });
    assert!(wait.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    wait
}
