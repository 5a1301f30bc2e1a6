//! Shows, by counting steps, that the work of an operation does not grow with the queue.

use std::cell::Cell;
use std::collections::VecDeque;
use std::time::Duration;

use rstest::rstest;

use crate::{
    Admission, DelayQueue, Flow, Lease, Need, OverLimit, Policy, Precedence, Throttle, Which,
};

thread_local! {
    /// How many entries this thread has read in slabs, tables and heaps.
    pub(crate) static STEPS: Cell<u64> = const { Cell::new(0) };
}

/// The flow and the needs of the request with some number.
type Shape = fn(u64) -> (u64, Vec<Need<u64>>);

const EACH: usize = 0;
const ALL: usize = 1;
const OTHER: usize = 2;
const MEMORY: usize = 3;

fn many_flows(n: u64) -> (u64, Vec<Need<u64>>) {
    (n, vec![Need::keyed(EACH, n), Need::shared(ALL)])
}

fn one_flooder_and_many_flows(n: u64) -> (u64, Vec<Need<u64>>) {
    many_flows(n % 2 * n)
}

fn one_flow_and_many_counters(n: u64) -> (u64, Vec<Need<u64>>) {
    (0, many_flows(n).1)
}

fn counters_that_are_full_by_turns(n: u64) -> (u64, Vec<Need<u64>>) {
    let shared = [&[ALL][..], &[OTHER], &[ALL, OTHER]][n as usize % 3];
    (n, shared.iter().map(|&throttle| Need::shared(throttle)).collect())
}

fn every_cost_differs(n: u64) -> (u64, Vec<Need<u64>>) {
    (n, vec![Need { weight: (n * 7919 % 90_000 + 1) as u32, ..Need::shared(MEMORY) }])
}

/// Returns the mean steps of a release and its admissions, while `waiting` requests wait.
fn steps_per_release(shape: Shape, is_fair: bool, waiting: u64) -> u64 {
    const RELEASES: u64 = 3000;
    let throttles = [2, 8, 6, 100_000].map(Throttle::delaying);
    let mut queue =
        DelayQueue::<u64>::with_policy(throttles, Policy { is_fair, max_queued: Some(99_999) });
    let mut running = VecDeque::new();
    let mut steps = 0;
    for n in 0..waiting + RELEASES {
        let now = Duration::from_millis(n);
        let (id, needs) = shape(n);
        let precedence = Precedence { priority: (), flow: Flow { id, ..Flow::default() } };
        if let Admission::Started(ticket) = queue.submit(now, &needs, precedence, ()) {
            running.push_back(ticket);
        }
        if n >= waiting {
            let before = STEPS.get();
            let ending = running.remove((n * n % 11) as usize % running.len()).unwrap();
            queue.finish(now, ending);
            running.extend(std::iter::from_fn(|| queue.admit_next(now)));
            steps += STEPS.get() - before;
        }
    }
    assert!(queue.waiting() as u64 > waiting / 2);
    steps / RELEASES
}

/// A scan would take thirty times the steps in a queue that is thirty times as long.
#[rstest]
fn the_steps_of_a_release_barely_grow_with_the_queue(
    #[values(
        many_flows,
        one_flooder_and_many_flows,
        one_flow_and_many_counters,
        counters_that_are_full_by_turns,
        every_cost_differs
    )]
    shape: Shape,
    #[values(false, true)] is_fair: bool,
) {
    let [short, long] = [200, 6000].map(|waiting| steps_per_release(shape, is_fair, waiting));
    assert!(long < 2 * short, "{short} steps became {long}");
}

/// Each throttle has one keyed counter with a waiter, as when tenants have limits of their own.
#[rstest]
fn changing_many_limits_takes_a_few_steps_for_each(
    #[values(OverLimit::Delay, OverLimit::Warn)] over_limit: OverLimit,
    #[values(false, true)] is_fair: bool,
) {
    let [few, many] = [20, 600].map(|count| {
        let policy = Policy { is_fair, max_queued: None };
        let mut queue = DelayQueue::<u64>::with_policy(vec![Throttle::delaying(3); count], policy);
        for throttle in 0..count {
            let needs = [Need { weight: 2, ..Need::keyed(throttle, 0) }];
            for _ in 0..2 {
                _ = queue.submit(Duration::ZERO, &needs, (), ());
            }
        }
        let (before, lower) = (STEPS.get(), Throttle { over_limit, ..Throttle::delaying(1) });
        queue.change_limits(Duration::ZERO, (0..count).map(|throttle| (throttle, lower)));
        (STEPS.get() - before) / count as u64
    });
    assert!(many < 2 * few, "{few} steps became {many}");
}

#[rstest]
fn the_urgent_demands_are_found_without_a_look_at_other_counters() {
    let [few, many] = [20, 600].map(|keys| {
        let (now, leased) = (Duration::ZERO, Throttle { is_leased: true, ..Throttle::delaying(1) });
        let mut queue = DelayQueue::<u64>::new([leased]);
        for key in 0..keys {
            queue.set_lease(now, &Need::keyed(0, key), Lease::FIRST);
        }
        // The first call lists the new counters, and the second forgets that they were urgent.
        for _ in 0..2 {
            queue.take_demands(Which::Urgent, |_, _| {});
        }
        queue.submit(now, &[Need::keyed(0, 7)], (), ());
        let (before, mut listed) = (STEPS.get(), Vec::new());
        for _ in 0..2 {
            queue.take_demands(Which::Urgent, |counter, _| listed.push(counter.key));
        }
        assert_eq!(listed, [Some(7); 2], "it is urgent for as long as the request waits");
        STEPS.get() - before
    });
    assert_eq!(few, many);
}
