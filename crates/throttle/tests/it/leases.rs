//! Counters that are leased a part of their limit.

use std::time::Duration;

use ampgate_throttle::{
    Admission, DelayQueue, Demand, LEASE_WAIT, Lease, Need, OverLimit, Policy, Reason, Throttle,
    Which,
};
use rstest::rstest;

const NOW: Duration = Duration::ZERO;

fn queue(is_fair: bool, leased: Throttle) -> DelayQueue<&'static str> {
    let throttles = [Throttle { is_leased: true, ..leased }, Throttle::delaying(0)];
    DelayQueue::with_policy(throttles, Policy { is_fair, max_queued: None })
}

fn weighing(weight: u32) -> Need<&'static str> {
    Need { weight, ..Need::keyed(0, "ann") }
}

fn demands(queue: &mut DelayQueue<&'static str>) -> Vec<Demand> {
    let mut all = Vec::new();
    queue.take_demands(Which::Used, |counter, demand| all.extend(counter.key.map(|_| demand)));
    all
}

#[rstest]
fn a_counter_admits_what_it_is_leased_and_reports_its_demand(#[values(false, true)] is_fair: bool) {
    let mut queue = queue(is_fair, Throttle::delaying(10));
    let [heavy, light] = [5, 2].map(|it| queue.submit(NOW, &[weighing(it)], (), ()).ticket());
    assert!(queue.wants_lease());
    assert_eq!(demands(&mut queue), [Demand { wanted: 7, heaviest: 5, ..Demand::default() }]);
    assert!(!queue.wants_lease());

    for (slots, started) in [(1, None), (4, light), (6, None), (99, heavy)] {
        queue.set_lease(NOW, &weighing(1), Lease { slots, expected: 10 });
        assert_eq!((queue.admit_next(NOW), queue.admit_next(NOW)), (started, None), "{slots}");
    }
    assert!(!queue.counter(&weighing(1)).unwrap().has_room(4), "the limit still holds");
    queue.finish(NOW, heavy.unwrap());
    let busy = Demand { used: 2, peak: 7, wanted: 7, heaviest: 0, has_started: true };
    assert_eq!(demands(&mut queue), [busy]);
    queue.finish(NOW, light.unwrap());
    assert_eq!(demands(&mut queue), [Demand { peak: 2, wanted: 2, ..Demand::default() }]);

    queue.end_lease(NOW, &weighing(1));
    assert!(queue.counter(&weighing(1)).is_none());
}

#[rstest]
#[case(Throttle { over_limit: OverLimit::Reject, ..Throttle::delaying(10) }, 3, Reason::Full)]
#[case(Throttle { max_queued: Some(2), ..Throttle::delaying(10) }, 5, Reason::MaxQueued)]
fn arrivals_wait_for_the_slots_that_are_expected(
    #[case] throttle: Throttle,
    #[case] places: usize,
    #[case] reason: Reason,
) {
    let mut queue = queue(false, throttle);
    queue.set_lease(NOW, &weighing(1), Lease { slots: 1, expected: 4 });
    let admissions = [(); 8].map(|()| queue.submit(NOW, &[weighing(1)], (), ()));
    assert_eq!((queue.running(), queue.waiting()), (1, places));
    assert!(matches!(admissions[7], Admission::Rejected(refusal) if refusal.reason == reason));
    assert_eq!(demands(&mut queue)[0].wanted, 8, "the refused ones count");
}

#[rstest]
#[case::never_leased(0, true)]
#[case::held_by_another_throttle(1, false)]
fn a_throttle_that_rejects_waits_only_so_long(#[case] slots: u32, #[case] is_rejected: bool) {
    let mut queue =
        queue(false, Throttle { over_limit: OverLimit::Reject, ..Throttle::delaying(1) });
    queue.submit(NOW, &[weighing(1), Need::shared(1)], (), ());
    queue.set_lease(NOW, &weighing(1), Lease { slots, expected: 1 });
    assert_eq!(queue.next_deadline(), Some(LEASE_WAIT));
    let refusal = queue.expire_next(LEASE_WAIT).map(|(_, refusal, _)| refusal.reason);
    assert_eq!(refusal, is_rejected.then_some(Reason::Full));
    assert_eq!(queue.next_deadline(), None);
}

#[rstest]
fn a_heavy_request_counts_only_while_it_could_use_its_slots() {
    let mut queue = queue(false, Throttle::delaying(10));
    queue.submit(NOW, &[weighing(1)], (), ());
    queue.submit(NOW, &[weighing(9), Need::shared(1)], (), ());
    let heavy = queue.submit(NOW, &[weighing(8)], (), ()).ticket().unwrap();
    assert_eq!(demands(&mut queue)[0].heaviest, 8);
    queue.finish(NOW, heavy);
    assert_eq!([(); 2].map(|()| demands(&mut queue)[0].heaviest), [8, 1]);
}
