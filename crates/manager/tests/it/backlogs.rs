//! What a check and a forecast leave alone, however many requests there are.

use std::sync::Arc;
use std::time::Duration;

use ampgate::core::{Admission, Notice, Readings, RequestId, Submission, Usage};
use ampgate::{Core, Query, Source, SystemInfo};
use rstest::rstest;

use crate::transcript::rules;

const NINE: &str = r#"
    event = { name = "Gap", when = { from = "09:00", to = "09:01" } }
    environment = { name = "Morning", events = "Gap" }
    state = { name = "Open", environment = "Morning" }
"#;

/// Submits 100 requests at time zero.
fn backlog<Q: std::borrow::Borrow<Query> + Default>(text: &str) -> (Core<Q>, Vec<RequestId>) {
    let mut core = Core::new(rules(text), SystemInfo::default());
    let session = core.log_on(Arc::new(Source::user("ann"))).unwrap();
    let submit = |_| match core.submit(Duration::ZERO, session, Q::default(), Submission::default())
    {
        Admission::Rejected(outcome) => panic!("{outcome:?}"),
        Admission::Started(id) | Admission::Delayed(id) => id,
    };
    let ids = (0..100).map(submit).collect();
    (core, ids)
}

#[test]
fn a_check_looks_only_at_the_requests_that_have_changed() {
    let (mut core, ids) = backlog::<Query>(r#"exception = { name = "Hog", when.cpu = "1s" }"#);
    assert_eq!(core.unchecked().count(), 100);
    let minute = Duration::from_secs(60);
    core.tick(minute, &Readings::default());
    core.report(minute, ids[7], Usage::default());
    assert_eq!(Vec::from_iter(core.unchecked()), [(ids[7], 0)]);
}

thread_local! {
    static COPIES: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

/// A query that counts how often any is copied.
#[derive(Default)]
struct Counting(Query);

impl Clone for Counting {
    fn clone(&self) -> Self {
        COPIES.set(COPIES.get() + 1);
        Self::default()
    }
}

impl std::borrow::Borrow<Query> for Counting {
    fn borrow(&self) -> &Query {
        &self.0
    }
}

/// Ten requests get through at 09:00 each day, and end at 10:00.
#[rstest]
#[case::throttle(r#"throttle = { name = "Gate", limit = { default = 0, Open = 10 } }"#)]
#[case::meter(r#"meter = { name = "Gate", rate = { default = "0/m", Open = "10/m" } }"#)]
fn only_the_first_forecast_copies_the_waiters(#[case] gate: &str) {
    let (mut core, _) = backlog::<Counting>(&format!("{gate}{NINE}"));
    let (readings, hour) = (Readings::default(), Duration::from_secs(3600));
    let mut now = Duration::ZERO;
    for day in 0..10 {
        assert_eq!(core.unblocks_at(now, &readings), Some(hour * (24 * day + 9)));
        now = hour * (24 * day + 10);
        while let Some(due) = core.next_deadline().filter(|&due| due <= now) {
            core.tick(due, &readings);
            core.admit_waiters(due);
        }
        while let Some(notice) = core.poll() {
            if let Notice::Started { id, .. } = notice {
                core.finish(now, id);
            }
        }
    }
    assert_eq!(COPIES.take(), 100);
    assert_eq!(core.unblocks_at(now, &readings), None);
}
