//! Shared limits in the live manager. The protocol itself is simulated in `src/sharing`.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use ampgate::jiff::Timestamp;
use ampgate::live::Builder;
use ampgate::sharing::{MemoryStore, Mode, News, Sharing, Store, StoreError, Update};
use ampgate::{Manager, Query, Reason, Session, Source};
use rstest::rstest;

use super::{HandClock, Logged, ONE_SLOT, answer, queue, rules, secs};

const SHARED: &str = "throttle = { name = 'Db', limit = 8, counts = 'cost', shared = true }";
const LEASE: Duration = Duration::from_millis(800);

/// A store whose exchanges hang until the sender is dropped, and then fail.
struct Silent(mpsc::Receiver<()>);

impl Store for Silent {
    fn exchange(&mut self, _: &Update) -> Result<News, StoreError> {
        Err(self.0.recv().unwrap_err().into())
    }
}

/// Drop the sender before the manager, which waits for its store.
pub(super) fn with_silent_store(replicas: u32) -> (Builder, HandClock, mpsc::Sender<()>) {
    let (clock, (sender, receiver)) = (HandClock::default(), mpsc::channel());
    let sharing = Sharing::new(Silent(receiver), replicas);
    (Manager::builder(rules(SHARED)).clock(clock.clone()).share(sharing), clock, sender)
}

#[track_caller]
fn wait_until(mut is_true: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_true() {
        assert!(began.elapsed() < secs(20), "it did not come about");
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn mode(manager: &Manager) -> Mode {
    manager.sharing_status().unwrap().mode
}

fn builder(text: &str, store: &MemoryStore) -> Builder {
    Manager::builder(rules(text)).share(Sharing::new(store.clone(), 2).lease(LEASE))
}

/// Starts two replicas, and waits until they lease by demand.
fn two(text: &str) -> [(Manager, Session); 2] {
    let store = MemoryStore::new();
    [(); 2].map(|()| builder(text, &store).start()).map(|manager| {
        wait_until(|| mode(&manager) == Mode::Leasing);
        (manager.clone(), manager.log_on(Source::user("ann")).unwrap())
    })
}

fn costing(cost: u32) -> Query {
    Query { cost, ..Query::default() }
}

#[rstest]
#[case(SHARED, "Db")]
#[case("meter = { name = 'Rate', rate = '5/s', shared = true }", "Rate")]
#[case("utility_limit = { name = 'Loads', limit = 5, shared = true }", "Loads")]
fn a_shared_limit_needs_a_store(#[case] text: &str, #[case] name: &str) {
    let manager = Manager::new(rules(ONE_SLOT));
    let errors = [
        Manager::builder(rules(text)).try_start().unwrap_err(),
        manager.try_activate(rules(text)).unwrap_err(),
        manager.reload(&format!("{text}\n# end of ruleset")).unwrap_err(),
    ];
    let expected = format!("`{name}` has `shared = true`, but the manager has no store");
    assert!(errors.iter().all(|error| error.message.starts_with(&expected)), "{errors:?}");
    assert!(std::panic::catch_unwind(|| Manager::new(rules(text))).is_err());
    assert_eq!(&*manager.counters()[0].rule, "One");
    assert_eq!(manager.sharing_status(), None);
}

#[rstest]
#[case(0, LEASE, "a limit is shared by at least 1 replica")]
#[case(2, Duration::from_millis(199), "a lease lasts from 200ms to 1h")]
#[case(2, Duration::MAX, "a lease lasts from 200ms to 1h")]
fn terms_out_of_range_are_refused(
    #[case] replicas: u32,
    #[case] lease: Duration,
    #[case] error: &str,
) {
    let sharing = Sharing::new(MemoryStore::new(), replicas).lease(lease);
    assert_eq!(Manager::builder(rules("")).share(sharing).try_start().unwrap_err().message, error);
}

#[rstest]
#[case(2, 4)]
#[case(3, 2)]
#[case(9, 1)]
fn with_no_store_to_reach_a_replica_has_its_share(#[case] replicas: u32, #[case] share: u64) {
    let (builder, clock, hold) = with_silent_store(replicas);
    let manager = builder.start();
    let session = manager.log_on(Source::user("ann")).unwrap();
    let waiters = [(); 8].map(|()| queue(&session));
    clock.advance(secs(1));
    assert_eq!((mode(&manager), manager.counters()[0].used), (Mode::Connecting, 0));
    clock.advance(secs(1));
    assert_eq!((mode(&manager), manager.counters()[0].used), (Mode::CutOff, share));

    // A request that costs more than the share runs alone.
    drop(waiters);
    let mut heavy = session.admit(costing(7));
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    assert!(std::pin::Pin::new(&mut heavy).poll(&mut context).is_pending());
    clock.advance(Duration::from_millis(20));
    assert!(answer(heavy).is_ok());
    drop(hold);
}

#[rstest]
fn a_request_that_comes_before_the_timer_finds_the_lease_ended() {
    /// It jumps ahead without waking anybody, as the time does for a process that is paused.
    #[derive(Clone, Default)]
    struct Jumping(Arc<AtomicU64>, HandClock);

    impl ampgate::live::Clock for Jumping {
        fn now(&self) -> Timestamp {
            self.1.now() + secs(self.0.load(Ordering::SeqCst))
        }

        fn wake_at(&self, time: Timestamp, waker: std::task::Waker) {
            self.1.wake_at(time, waker);
        }
    }

    let clock = Jumping::default();
    let manager = builder(SHARED, &MemoryStore::new()).clock(clock.clone()).start();
    let session = manager.log_on(Source::user("ann")).unwrap();
    wait_until(|| manager.counters()[0].leased == Some(1));
    assert!(session.try_admit(Query::default()).is_ok());
    clock.0.store(1, Ordering::SeqCst);
    assert_eq!(session.try_admit(Query::default()).unwrap_err().reason, Reason::Throttle);
}

#[rstest]
fn a_new_ruleset_keeps_the_leases_and_can_change_the_limit() {
    let [(first, on_first), (second, on_second)] = two(SHARED);
    let held = on_first.admit_blocking(costing(8)).unwrap();
    first.activate(rules(&format!("{SHARED}\nmeter = {{ name = 'New', rate = '9/s' }}")));
    assert_eq!((first.counters()[0].used, first.counters()[0].leased), (8, Some(8)));
    let refusal = on_second.admit_within(costing(2), Duration::from_millis(100)).unwrap_err();
    assert_eq!(refusal.to_string(), "rejected: throttle Db is full");

    for manager in [&first, &second] {
        manager.set_limit("Db", None, Some(10)).unwrap();
    }
    let _rest = on_second.admit_within(costing(2), secs(20)).unwrap();
    assert!(on_second.admit_within(costing(1), Duration::from_millis(100)).is_err());
    drop(held);
    assert!(on_second.admit_within(costing(8), secs(20)).is_ok());
}

#[rstest]
fn what_ran_while_there_was_no_limit_counts_once_there_is_one() {
    let [(first, on_first), (second, on_second)] = two(&SHARED.replace('8', "'unlimited'"));
    let _held = on_first.try_admit(costing(7)).unwrap();
    std::thread::sleep(Duration::from_millis(200));
    for manager in [&first, &second] {
        manager.set_limit("Db", None, Some(8)).unwrap();
    }
    assert!(on_second.admit_within(costing(2), Duration::from_millis(100)).is_err());
    assert!(on_second.admit_within(costing(1), secs(20)).is_ok());
}

#[rstest]
fn a_limit_that_only_warns_counts_the_work_of_all_replicas() {
    let (text, store) =
        (SHARED.replace("shared", "over_limit = 'warn', shared"), MemoryStore::new());
    let [first, second] = [(); 2].map(|()| Logged::start(builder(&text, &store), None));
    let (on_first, on_second) = (first.log_on("ann"), second.log_on("bob"));
    let _held = on_first.try_admit(costing(6)).unwrap();
    std::thread::sleep(Duration::from_millis(300));
    for cost in [2, 3] {
        drop(on_second.try_admit(costing(cost)).unwrap());
    }
    let warned = Vec::from_iter(second.close().iter().map(|record| record.rule.is_some()));
    assert_eq!(warned, [false, true]);
}

#[rstest]
fn a_manager_that_is_dropped_gives_its_slots_back_at_once() {
    let store = MemoryStore::new();
    let start = || {
        let sharing = Sharing::new(store.clone(), 1).lease(secs(3600));
        Manager::builder(rules(SHARED)).share(sharing).start().log_on(Source::user("ann")).unwrap()
    };
    let (first, second) = (start(), start());
    drop(first.admit_blocking(costing(8)).unwrap());
    drop(first);
    assert!(second.admit_within(costing(8), secs(20)).is_ok());
}

#[rstest]
fn a_tenants_lease_outlives_its_sessions() {
    let [(manager, _), _] = two(&SHARED.replace("shared", "per = 'user', shared"));
    let log_on = || manager.log_on(Source::user("bob")).unwrap();
    assert!(log_on().try_admit(Query::default()).is_err(), "a new tenant has no lease");
    wait_until(|| log_on().try_admit(Query::default()).is_ok());
}

const OPENING: &str = "
    event = { name = 'Open', when = 'raised' }
    environment = { name = 'Open', events = 'Open' }
    state = { name = 'Open', environment = 'Open' }
";

#[rstest]
fn a_state_that_opens_a_tenants_limit_starts_its_waiter_without_waiting_for_a_renewal() {
    let limit = "limit = { default = 0, Open = 4 }, per = 'user'";
    let text = SHARED.replace("limit = 8", limit) + OPENING;
    let sharing = Sharing::new(MemoryStore::new(), 1).lease(secs(3600));
    let manager = Manager::builder(rules(&text)).share(sharing).start();
    wait_until(|| mode(&manager) == Mode::Settling);
    let session = manager.log_on(Source::user("ann")).unwrap();
    let _waiter = queue(&session);
    manager.raise("Open").unwrap();
    wait_until(|| manager.snapshot().running.len() == 1);
}

#[rstest]
fn a_keys_own_limit_is_not_taken_for_that_of_requests_with_no_key() {
    let keys = "per = 'account', limit_for = { acme = { default = 20, Open = 10 } }, shared";
    let [(first, on_first), (_second, on_second)] =
        two(&(SHARED.replace("shared", keys) + OPENING));
    drop(on_first.admit_blocking(costing(8)).unwrap());
    std::thread::sleep(Duration::from_millis(100));
    first.raise("Open").unwrap();
    std::thread::sleep(Duration::from_millis(100));
    let _held = on_second.admit_within(costing(2), secs(20)).unwrap();
    assert!(on_first.try_admit(costing(8)).is_err());
}
