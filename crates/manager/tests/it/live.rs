//! The manager with its real lock, clock and threads. Races are explored in `src/live/models.rs`.

mod admission;
mod closing;
mod express;
mod history;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "tower")]
mod layer;
mod limits;
mod log;
#[cfg(feature = "metrics")]
mod metrics;
mod pacing;
#[cfg(feature = "tokio")]
mod paused;
mod reload;
mod rotation;
mod running;
mod sharing;
mod snapshot;
mod stress;
#[cfg(feature = "tracing")]
mod trace;

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use ampgate::dbql::{Outcome, Record};
use ampgate::jiff::Timestamp;
use ampgate::live::{Admit, Builder, Clock};
use ampgate::{Manager, Permit, Query, Refusal, Ruleset, Session, Source};
use parking_lot::Mutex;

const ONE_SLOT: &str = r#"throttle = [{ name = "One", limit = 1 }]"#;

fn rules(text: &str) -> Ruleset {
    Ruleset::from_toml(text).unwrap()
}

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// A clock that moves only when it is told to. It has its time and the alarms that are set.
#[derive(Clone, Default)]
struct HandClock(Arc<Mutex<(Timestamp, Alarms)>>);

type Alarms = Vec<(Timestamp, Waker)>;

impl HandClock {
    #[cfg(feature = "decode")]
    fn at(time: &str) -> Self {
        Self(Arc::new((time.parse().unwrap(), Vec::new()).into()))
    }

    /// Moves on, and stops at each alarm on the way.
    fn advance(&self, time: Duration) {
        let end = self.now() + time;
        loop {
            let mut clock = self.0.lock();
            clock.1.sort_by_key(|alarm| std::cmp::Reverse(alarm.0));
            let Some((at, waker)) = clock.1.pop_if(|alarm| alarm.0 <= end) else {
                return clock.0 = end;
            };
            clock.0 = clock.0.max(at);
            drop(clock);
            waker.wake();
        }
    }
}

impl Clock for HandClock {
    fn now(&self) -> Timestamp {
        self.0.lock().0
    }

    fn wake_at(&self, time: Timestamp, waker: Waker) {
        self.0.lock().1.push((time, waker));
    }
}

/// A task that notes that it was woken.
#[derive(Default)]
struct Woken(AtomicBool);

impl Woken {
    fn was_woken(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::SeqCst);
    }
}

/// A manager that logs to memory.
struct Logged {
    manager: Manager,
    records: Arc<Mutex<Vec<Record>>>,
    clock: Option<HandClock>,
}

impl Logged {
    fn new(text: &str) -> Self {
        Self::start(Manager::builder(rules(text)), None)
    }

    /// Its time passes only in [`advance`](Self::advance).
    fn by_hand(text: &str) -> Self {
        let clock = HandClock::default();
        Self::start(Manager::builder(rules(text)).clock(clock.clone()), Some(clock))
    }

    fn advance(&self, seconds: u64) {
        self.clock.as_ref().unwrap().advance(secs(seconds));
    }

    fn start(builder: Builder, clock: Option<HandClock>) -> Self {
        let records = Arc::new(Mutex::new(Vec::new()));
        let kept = records.clone();
        let sink = move |batch: &[Record]| {
            kept.lock().extend_from_slice(batch);
            Ok(())
        };
        Self { manager: builder.log(sink).start(), records, clock }
    }

    fn log_on(&self, user: &str) -> Session {
        self.manager.log_on(Source::user(user)).unwrap()
    }

    /// The whole log, in arrival order.
    fn close(&self) -> Vec<Record> {
        self.manager.close_log().unwrap();
        let mut records = self.records.lock().clone();
        records.sort_by_key(|record| record.query_id);
        records
    }

    /// Each request's outcome and `ErrorCode`, or 0 for none.
    fn endings(&self) -> Vec<(Outcome, u32)> {
        self.close().iter().map(|r| (r.outcome, r.error.as_ref().map_or(0, |e| e.code))).collect()
    }
}

fn poll<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

fn start(session: &Session) -> Permit<'_> {
    session.try_admit(Query::default()).unwrap()
}

/// A request that is now in the delay queue.
fn queue(session: &Session) -> Admit<'_> {
    let mut admit = session.admit(Query::default());
    assert!(poll(&mut admit).is_pending());
    admit
}

/// The answer that a waiter must have by now.
fn answer(mut admit: Admit<'_>) -> Result<Permit<'_>, Refusal> {
    let Poll::Ready(answer) = poll(&mut admit) else { panic!("it still waits") };
    answer
}

/// Awaits what must happen by itself. The limit only turns a hang into a failure.
async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::select! {
        biased;
        () = tokio::time::sleep(Duration::from_secs(60)) => panic!("nothing woke the task"),
        output = future => output,
    }
}

/// Waits for another thread to bring something about.
fn until(is_true: impl Fn() -> bool) {
    for _ in 0..60_000 {
        if is_true() {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    panic!("it never came about");
}
