//! Totals and histograms.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use ampgate::{Manager, Query, Source};
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};
use parking_lot::Mutex;
use rstest::rstest;

use super::sharing::with_silent_store;
use super::{HandClock, answer, queue, rules, secs, start};

/// Keeps each series' values under its name and the values of its labels, and every key.
#[derive(Default)]
struct Kept(Mutex<BTreeMap<String, Arc<Series>>>, Mutex<Vec<Key>>);

#[derive(Default)]
struct Series(Mutex<Vec<f64>>);

impl metrics::CounterFn for Series {
    fn increment(&self, value: u64) {
        self.0.lock().push(value as f64);
    }

    fn absolute(&self, _: u64) {
        unreachable!("totals only grow");
    }
}

impl metrics::GaugeFn for Series {
    fn increment(&self, _: f64) {
        unreachable!("gauges are set");
    }

    fn decrement(&self, _: f64) {
        unreachable!("gauges are set");
    }

    fn set(&self, value: f64) {
        self.0.lock().push(value);
    }
}

impl metrics::HistogramFn for Series {
    fn record(&self, value: f64) {
        self.0.lock().push(value);
    }
}

impl Kept {
    fn series(&self, key: &Key) -> Arc<Series> {
        self.1.lock().push(key.clone());
        let labels = Vec::from_iter(key.labels().map(|label| label.value()));
        self.0.lock().entry(format!("{} {}", key.name(), labels.join(","))).or_default().clone()
    }

    /// Lists the series of one metric with their values.
    fn lines(&self, name: &str) -> Vec<String> {
        let line = |(key, series): (&String, &Arc<Series>)| {
            Some(format!("{} {:?}", key.strip_prefix(name)?.trim(), series.0.lock()))
        };
        self.0.lock().iter().filter_map(line).collect()
    }
}

impl metrics::Recorder for Kept {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.series(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.series(key))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(self.series(key))
    }
}

#[rstest]
fn each_request_is_counted_once_with_no_sink() {
    let (kept, clock) = (Kept::default(), HandClock::default());
    let _guard = metrics::set_default_local_recorder(&kept);
    let rules = rules(
        "workload = { name = 'W', match = {} }
         throttle = { name = 'One', limit = 1, max_wait = '10s' }
         filter = { name = 'Odd', match.user = 'odd', action = 'warn' }
         session_limit = { name = 'Guests', match.user = 'guest*', limit = 0 }",
    );
    let manager = Manager::builder(rules).clock(clock.clone()).metrics().start();
    let [session, odd] = ["ann", "odd"].map(|user| manager.log_on(Source::user(user)).unwrap());
    for guest in ["guest1", "guest2"] {
        manager.log_on(Source::user(guest)).unwrap_err();
    }
    let (first, second, late) = (start(&session), queue(&session), queue(&session));
    let cancelled = queue(&session);
    clock.advance(secs(2));
    drop(cancelled);
    clock.advance(secs(1));
    drop(first);
    let second = answer(second).unwrap();
    clock.advance(secs(8));
    answer(late).unwrap_err();
    second.fail(1, "text is no label");
    drop(start(&odd));
    let panics = || {
        let _permit = session.try_admit(Query::default());
        resume_unwind(Box::new(()))
    };
    catch_unwind(AssertUnwindSafe(panics)).unwrap_err();

    let delays = [
        "W,aborted,,panicked [0.0]",
        "W,aborted,One,cancelled [2.0]",
        "W,aborted,One,failed [3.0]",
        "W,completed,,none [0.0]",
        "W,completed,Odd,warned [0.0]",
        "W,rejected,Guests,session-limit [0.0, 0.0]",
        "W,rejected,One,max-wait [10.0]",
    ];
    assert_eq!(kept.lines("ampgate_delay_seconds"), delays);
    let totals = delays.map(|line| {
        let (labels, values) = line.split_once(' ').unwrap();
        format!("{labels} {:?}", vec![1.0; values.split(',').count()])
    });
    assert_eq!(kept.lines("ampgate_requests_total"), totals);
    assert_eq!(kept.lines("ampgate_run_seconds"), ["W [3.0, 8.0, 0.0, 0.0]"]);
}

#[rstest]
fn requests_with_the_same_labels_share_them() {
    let kept = Kept::default();
    let _guard = metrics::set_default_local_recorder(&kept);
    let manager = Manager::builder(rules("")).metrics().start();
    for user in ["ann", "bob", "cy"] {
        drop(start(&manager.log_on(Source::user(user)).unwrap()));
    }
    let keys = kept.1.lock();
    let labels = BTreeSet::from_iter(keys.iter().flat_map(Key::labels).map(std::ptr::from_ref));
    // The total and the delay have the same four labels, and the run time has one.
    assert_eq!((keys.len(), labels.len()), (9, 5));
}

#[rstest]
fn a_manager_that_is_not_asked_to_emits_nothing() {
    let kept = Kept::default();
    let _guard = metrics::set_default_local_recorder(&kept);
    drop(start(&super::Logged::new("").log_on("ann")));
    assert!(kept.0.lock().is_empty());
}

#[rstest]
fn a_store_that_does_not_answer_shows_in_the_metrics() {
    let kept = Kept::default();
    let _guard = metrics::set_default_local_recorder(&kept);
    let (builder, clock, hold) = with_silent_store(4);
    let manager = builder.metrics().start();
    // Each exchange is given a quarter of the lease of 3 s.
    clock.advance(secs(2));
    assert_eq!(kept.lines("ampgate_store_failures_total"), [" [1.0, 1.0]"]);
    assert_eq!(kept.lines("ampgate_store_fallback"), [" [1.0, 1.0]"]);
    drop((hold, manager));
}
