//! Random histories, on which the queue must decide everything as a scan of one list does.
//!
//! Under the fair order the scan does not say whose turn it is. It checks that each waiter that
//! starts may start, that no slot is idle without a reason, and all else as under the other orders.

use std::collections::BTreeSet;
use std::time::Duration;

use ampgate_throttle::{
    Admission, Counter, DelayQueue, Finished, Need, OverLimit, Policy, Precedence, Throttle,
    Ticket, Wait,
};
use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::scan::{Request, Scan, flow, same_counter};

const THROTTLES: usize = 5;

type Ask = (Vec<Need<u8>>, u8);

#[derive(Debug, Clone)]
enum Step {
    Pass(u64),
    Submit(Ask),
    SubmitForced(Ask),
    Resubmit(Index, Ask),
    FirstPast(Vec<usize>, usize),
    SetOverLimit(usize, OverLimit),
    Finish(Index),
    FinishAnyEver(Index),
    Force(Index),
    Reassign(Index, Ask),
    SetWeight(Index, usize, u32),
    SetLimit(usize, Option<u32>),
    Replace(Vec<Throttle>, Policy, Vec<Ask>),
}

fn over_limit() -> impl Strategy<Value = OverLimit> {
    use OverLimit::{Delay, Reject, Warn};
    prop_oneof![12 => Just(Delay), 1 => Just(Reject), 1 => Just(Warn)]
}

/// The last throttle's counters count as each flow's own.
fn throttles() -> impl Strategy<Value = Vec<Throttle>> {
    let waits = (weighted(0.15, 0..40u64), weighted(0.2, 0..6u32));
    let settings = (weighted(0.9, 0..5u32), over_limit(), waits, weighted(0.3, 1..5u32));
    let throttle = settings.prop_map(|(limit, over_limit, waits, max_weight)| Throttle {
        limit,
        over_limit,
        max_wait: waits.0.map(Duration::from_secs),
        max_queued: waits.1,
        max_weight,
        ..Throttle::default()
    });
    vec(throttle, THROTTLES).prop_map(|mut throttles| {
        throttles[THROTTLES - 1].is_per_flow = true;
        throttles
    })
}

fn policy() -> impl Strategy<Value = Policy> {
    (any::<bool>(), weighted(0.3, 0..12u32))
        .prop_map(|(is_fair, max_queued)| Policy { is_fair, max_queued })
}

fn ask() -> impl Strategy<Value = Ask> {
    let weight = prop_oneof![5 => Just(1u32), 1 => 0..5u32];
    let need = (0..THROTTLES, 0..4u8, weight).prop_map(|(throttle, key, weight)| {
        let key = (throttle >= 3).then_some(key);
        Need { throttle, key, weight, timed: throttle % 2 == 1 }
    });
    (vec(need, 0..4), 0..4u8)
}

fn step() -> impl Strategy<Value = Step> {
    let index = any::<Index>;
    prop_oneof![
        8 => (1..5u64).prop_map(Step::Pass),
        24 => ask().prop_map(Step::Submit),
        1 => ask().prop_map(Step::SubmitForced),
        3 => (index(), ask()).prop_map(|(at, ask)| Step::Resubmit(at, ask)),
        3 => (vec(0..THROTTLES, 0..4), 0..4usize).prop_map(|(t, most)| Step::FirstPast(t, most)),
        1 => (0..THROTTLES, over_limit()).prop_map(|(t, action)| Step::SetOverLimit(t, action)),
        14 => index().prop_map(Step::Finish),
        2 => index().prop_map(Step::FinishAnyEver),
        1 => index().prop_map(Step::Force),
        4 => (index(), ask()).prop_map(|(at, ask)| Step::Reassign(at, ask)),
        2 => (index(), 0..THROTTLES, 0..4u32).prop_map(|(at, t, w)| Step::SetWeight(at, t, w)),
        3 => (0..THROTTLES, weighted(0.9, 0..5u32)).prop_map(|(t, l)| Step::SetLimit(t, l)),
        1 => (throttles(), policy(), vec(ask(), 1..6))
            .prop_map(|(throttles, policy, asks)| Step::Replace(throttles, policy, asks)),
    ]
}

fn once_each(needs: &[Need<u8>]) -> Vec<Need<u8>> {
    let is_first = |at: usize| !needs[..at].iter().any(|need| same_counter(need, &needs[at]));
    (0..needs.len()).filter(|&at| is_first(at)).map(|at| needs[at].clone()).collect()
}

fn precedence(priority: u8) -> Precedence<u8> {
    Precedence { priority, flow: flow(priority) }
}

/// The queue and the scan, side by side. A request's id is its position in `tickets`.
struct Pair {
    queue: DelayQueue<u8, u8, usize>,
    scan: Scan,
    now: Duration,
    tickets: Vec<Ticket>,
    /// Waiters that the scan has started, and the queue has yet to report.
    unreported: Vec<usize>,
    /// Whether a request has taken slots without asking, which may have been kept for a waiter.
    has_forced: bool,
}

impl Pair {
    fn apply(&mut self, step: Step) {
        let now = self.now;
        let live = self.scan.requests.len();
        self.has_forced |= matches!(
            step,
            Step::SubmitForced(_) | Step::Force(_) | Step::Reassign(..) | Step::SetWeight(..)
        );
        match step {
            Step::Pass(seconds) => self.pass(Duration::from_secs(seconds)),
            Step::Submit(ask) => self.submit(&ask),
            Step::SubmitForced((needs, _)) => {
                self.admit_ahead();
                let id = self.tickets.len();
                let (ticket, excesses) = self.queue.submit_forced(now, &needs, flow(0), id);
                self.add(ticket, &(needs, 0), true);
                self.check_growth(live, &[], &excesses);
            }
            Step::SetLimit(throttle, limit) => {
                let old = std::mem::replace(&mut self.scan.throttles[throttle].limit, limit);
                let fell = limit.unwrap_or(u32::MAX) < old.unwrap_or(u32::MAX);
                let excesses = self.queue.set_limit(now, throttle, limit);
                self.check_excesses(&excesses, |n| fell && n.throttle == throttle);
            }
            Step::Replace(throttles, policy, asks) => self.replace(throttles, policy, &asks),
            Step::SetOverLimit(throttle, over_limit) => {
                self.scan.throttles[throttle].over_limit = over_limit;
                self.queue.set_over_limit(now, throttle, over_limit);
            }
            Step::FirstPast(lifted, most) => self.first_past(&lifted, most),
            _ if live == 0 => {}
            Step::Resubmit(at, ask) => self.resubmit(at.index(live), &ask),
            Step::Finish(at) => self.finish(self.scan.requests[at.index(live)].id),
            Step::FinishAnyEver(id) => self.finish(id.index(self.tickets.len())),
            Step::Force(at) => {
                let request = &mut self.scan.requests[at.index(live)];
                let excesses = self.queue.force(now, self.tickets[request.id]);
                assert_eq!(excesses.is_none(), std::mem::replace(&mut request.running, true));
                if let Some(excesses) = excesses {
                    self.check_growth(at.index(live), &[], &excesses);
                }
            }
            Step::Reassign(at, (needs, priority)) => {
                let request = &mut self.scan.requests[at.index(live)];
                let old = std::mem::replace(&mut request.needs, once_each(&needs));
                request.priority = priority;
                let ticket = self.tickets[request.id];
                let excesses = self.queue.reassign(now, ticket, &needs, precedence(priority));
                self.check_growth(at.index(live), &old, &excesses);
            }
            Step::SetWeight(at, throttle, weight) => {
                let request = &mut self.scan.requests[at.index(live)];
                let old = request.needs.clone();
                if !request.running {
                    return;
                }
                for need in request.needs.iter_mut().filter(|need| need.throttle == throttle) {
                    need.weight = weight;
                }
                let ticket = self.tickets[request.id];
                let excesses =
                    self.queue.reassign(now, ticket, &request.needs, precedence(request.priority));
                self.check_growth(at.index(live), &old, &excesses);
            }
        }
    }

    fn add(&mut self, ticket: Ticket, (needs, priority): &Ask, running: bool) {
        let (id, needs, wait) = (self.tickets.len(), once_each(needs), Wait::default());
        self.scan.requests.push(Request { id, needs, priority: *priority, running, wait });
        self.tickets.push(ticket);
    }

    fn first_past(&mut self, lifted: &[usize], most: usize) {
        let mut scan = self.scan.clone();
        lifted.iter().for_each(|&throttle| scan.throttles[throttle].limit = None);
        let given = self.queue.first_past(self.now, lifted, most);
        if scan.policy.is_fair {
            assert!(given.len() <= most);
            given.iter().for_each(|&ticket| start(&mut scan, *self.queue.get(ticket).unwrap()));
        } else {
            let first = scan.admit().into_iter().take(most).map(|id| self.tickets[id]);
            assert_eq!(given, Vec::from_iter(first));
        }
    }

    /// Starts the waiters that an arrival must not overtake.
    fn admit_ahead(&mut self) {
        match self.scan.policy.is_fair {
            true => self.admit(),
            false => self.unreported.extend(self.scan.admit()),
        }
    }

    fn submit(&mut self, ask: &Ask) {
        self.admit_ahead();
        let full = self.full_needs(ask);
        let are_in_step = self.unreported.is_empty();
        for need in once_each(&ask.0).iter().filter(|need| are_in_step && need.weight > 0) {
            assert_eq!(self.queue.free_slots(need) < need.weight.into(), full.contains(need));
        }
        let admission = self.queue.submit(self.now, &ask.0, precedence(ask.1), self.tickets.len());
        if self.check_admission(ask, &full, admission) {
            self.add(admission.ticket().unwrap(), ask, full.is_empty());
        }
    }

    fn resubmit(&mut self, at: usize, ask: &Ask) {
        let id = self.scan.requests[at].id;
        if self.unreported.contains(&id) {
            return;
        }
        self.remove(id);
        if self.scan.policy.is_fair {
            // It first lets go of its counters, so that the queue can be asked what it withholds.
            self.queue.resubmit(self.now, self.tickets[id], &[], 0);
        }
        let full = self.full_needs(ask);
        let admission = self.queue.resubmit(self.now, self.tickets[id], &ask.0, precedence(ask.1));
        if self.check_admission(ask, &full, admission.unwrap()) {
            assert_eq!(admission.unwrap().ticket(), Some(self.tickets[id]));
            let (needs, running, wait) = (once_each(&ask.0), full.is_empty(), Wait::default());
            self.scan.requests.push(Request { id, needs, priority: ask.1, running, wait });
        }
    }

    /// Lists an arrival's needs that have no room, or whose room the fair order holds for waiters.
    fn full_needs(&self, (needs, _): &Ask) -> Vec<Need<u8>> {
        let is_withheld = |need: &Need<u8>| {
            let is_it = |it: &&Counter<u8>| (it.throttle(), it.key) == (need.throttle, need.key);
            let counter = self.queue.counters().find(is_it);
            counter.is_some_and(|it| it.waiting > 0 && !it.has_room(need.weight))
        };
        let mut needs = once_each(needs);
        needs.retain(|need| {
            !self.scan.has_room(need, need.weight) || self.scan.policy.is_fair && is_withheld(need)
        });
        needs
    }

    /// Returns whether the arrival was accepted.
    fn check_admission(&mut self, ask: &Ask, full: &[Need<u8>], admission: Admission) -> bool {
        let verdict = full.first().map(|_| self.scan.victims((&once_each(&ask.0), ask.1), full));
        match (admission, verdict) {
            (Admission::Started(_), None) => {}
            (Admission::Rejected(given), Some(Err(refusal))) => assert_eq!(given, refusal),
            (Admission::Delayed { throttle, .. }, Some(Ok(victims))) => {
                assert_eq!(throttle, full[0].throttle);
                for (id, refusal) in victims {
                    let shed = (self.tickets[id], refusal, self.remove(id).unwrap());
                    assert_eq!(self.queue.next_shed(), Some(shed));
                }
            }
            differing => panic!("{differing:?}"),
        }
        assert_eq!(self.queue.next_shed(), None);
        admission.ticket().is_some()
    }

    fn remove(&mut self, id: usize) -> Option<Finished<usize>> {
        self.unreported.retain(|&other| other != id);
        let request = self.scan.requests.remove(self.scan.position(id)?);
        Some(Finished { payload: id, wait: request.wait, started: request.running })
    }

    fn finish(&mut self, id: usize) {
        assert_eq!(self.queue.finish(self.now, self.tickets[id]), self.remove(id));
    }

    fn replace(&mut self, throttles: Vec<Throttle>, policy: Policy, asks: &[Ask]) {
        for request in &mut self.scan.requests {
            let (needs, priority) = &asks[request.id % asks.len()];
            (request.needs, request.priority) = (once_each(needs), *priority);
        }
        (self.scan.throttles, self.scan.policy) = (throttles.clone(), policy);
        let excesses = self.queue.replace_throttles(self.now, throttles, policy, |_, id, needs| {
            needs.clone_from(&asks[*id % asks.len()].0);
            precedence(asks[*id % asks.len()].1)
        });
        self.check_excesses(&excesses, |_| true);
    }

    /// Lets time pass, stopping at each deadline on the way.
    fn pass(&mut self, time: Duration) {
        let end = self.now + time;
        loop {
            let waiters = self.scan.requests.iter().filter(|r| !r.running);
            let next = waiters.filter_map(|r| Some((self.scan.patience(r)?, r.id)));
            let next = next.min_by_key(|&((left, _), id)| (left, id));
            let deadline = next.map(|((left, _), _)| self.now + left);
            assert_eq!(self.queue.next_deadline(), deadline);

            let stop = deadline.map_or(end, |deadline| deadline.min(end));
            let is_full = |need: &Need<u8>| {
                !self.full_needs(&(vec![Need { weight: 1, ..*need }], 0)).is_empty()
            };
            let timed = self.scan.requests.iter().map(|r| r.needs.iter().find(|need| need.timed));
            let are_full: Vec<_> = timed.map(|need| need.is_some_and(is_full)).collect();
            for (request, is_full) in self.scan.requests.iter_mut().zip(are_full) {
                if !request.running {
                    request.wait.total += stop - self.now;
                    request.wait.timed += (stop - self.now) * u32::from(is_full);
                }
            }
            self.now = stop;
            let expected = next
                .filter(|_| deadline == Some(stop))
                .map(|((_, refusal), id)| (self.tickets[id], refusal, self.remove(id).unwrap()));
            assert_eq!(self.queue.expire_next(stop), expected);
            if expected.is_none() {
                break;
            }
        }
    }

    fn admit_fairly(&mut self) {
        for id in self.unreported.drain(..) {
            assert_eq!(self.queue.admit_next(self.now), Some(self.tickets[id]));
        }
        while let (may_admit, Some(ticket)) =
            (self.queue.may_admit(), self.queue.admit_next(self.now))
        {
            assert!(may_admit);
            start(&mut self.scan, *self.queue.get(ticket).unwrap());
        }
        assert!(!self.queue.may_admit());
        for Request { id, needs, .. } in self.scan.firsts_in_line() {
            let has_reason = |need| self.scan.may_withhold(*id, need, !self.has_forced);
            assert!(needs.iter().any(has_reason), "slots are idle while {id} waits");
        }
    }

    fn admit(&mut self) {
        if self.scan.policy.is_fair {
            return self.admit_fairly();
        }
        self.unreported.extend(self.scan.admit());
        let expected: Vec<_> = self.unreported.drain(..).map(|id| self.tickets[id]).collect();
        assert!(expected.is_empty() || self.queue.may_admit());
        let started: Vec<_> = std::iter::from_fn(|| self.queue.admit_next(self.now)).collect();
        assert_eq!(started, expected);
        assert!(!self.queue.may_admit());
        for ticket in self.queue.waiters() {
            let fits = self.queue.claims(ticket).all(|(counter, weight)| counter.has_room(weight));
            assert!(!fits, "a waiter fits all its counters");
        }
    }

    /// The excesses are the counters over their limit of which a request now holds more.
    fn check_growth(&self, at: usize, old: &[Need<u8>], given: &[Counter<u8>]) {
        let weight = |needs: &[Need<u8>], of: &Need<u8>| {
            needs.iter().find(|need| same_counter(need, of)).map_or(0, |need| need.weight)
        };
        let request = &self.scan.requests[at];
        self.check_excesses(given, |need| {
            request.running && weight(&request.needs, need) > weight(old, need)
        });
    }

    fn check_excesses(&self, given: &[Counter<u8>], touched: impl Fn(&Need<u8>) -> bool) {
        let needs = self.scan.requests.iter().flat_map(|r| &r.needs);
        let over = needs.filter(|need| touched(need) && !self.scan.has_room(need, 0));
        let expected: BTreeSet<_> = over
            .map(|n| (n.throttle, n.key, self.scan.weights(n, true).iter().sum::<u64>()))
            .collect();
        let mut found: Vec<_> = given.iter().map(|e| (e.throttle(), e.key, e.used)).collect();
        found.sort_unstable();
        assert_eq!(found, Vec::from_iter(expected));
        for excess in given {
            let limit = self.scan.throttles[excess.throttle()].limit;
            assert_eq!(excess.limit(), limit);
        }
    }

    fn check_counts(&self) {
        let needs = self.scan.requests.iter().flat_map(|r| &r.needs);
        let keyed: BTreeSet<_> = needs.filter_map(|n| Some((n.throttle, n.key?))).collect();
        assert_eq!(self.queue.counters().count(), THROTTLES + keyed.len());
        for counter in self.queue.counters() {
            let need = Need { key: counter.key, ..Need::shared(counter.throttle()) };
            let (held, wanted) = (self.scan.weights(&need, true), self.scan.weights(&need, false));
            assert_eq!(
                (counter.used, counter.running as usize, counter.waiting as usize),
                (held.iter().sum(), held.len(), wanted.len())
            );
            assert_eq!(counter.limit(), self.scan.throttles[need.throttle].limit);
        }
        let waiters: Vec<_> = self.scan.waiters().iter().map(|r| self.tickets[r.id]).collect();
        assert_eq!(self.queue.waiters(), waiters);
        assert_eq!(self.queue.waiting(), waiters.len());
        assert_eq!(self.queue.running(), self.scan.requests.len() - waiters.len());
        for request in &self.scan.requests {
            assert_eq!(self.queue.wait(self.now, self.tickets[request.id]), Some(request.wait));
        }
    }
}

/// Starts the waiter that the fair order has chosen.
fn start(scan: &mut Scan, id: usize) {
    assert!(scan.firsts_in_line().iter().any(|first| first.id == id), "{id} jumps its line");
    let at = scan.position(id).unwrap();
    assert!(scan.fits(&scan.requests[at].needs), "{id} does not fit");
    scan.requests[at].running = true;
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn decides_as_a_scan_does(
        throttles in throttles(),
        policy in policy(),
        steps in vec((step(), proptest::bool::weighted(0.7)), 0..200),
    ) {
        let mut pair = Pair {
            queue: DelayQueue::with_policy(throttles.clone(), policy),
            scan: Scan { throttles, policy, requests: Vec::new() },
            now: Duration::ZERO,
            tickets: Vec::new(),
            unreported: Vec::new(),
            has_forced: false,
        };
        for (step, then_admit) in steps {
            pair.apply(step);
            if then_admit {
                pair.admit();
            }
            pair.check_counts();
        }
        // No slot is lost, and no waiters keep slots from each other for ever.
        for throttle in 0..THROTTLES {
            let limit = pair.scan.throttles[throttle].limit;
            pair.apply(Step::SetLimit(throttle, limit.map(|limit| limit.max(1))));
        }
        pair.pass(Duration::ZERO);
        pair.admit();
        while let Some(request) = pair.scan.requests.iter().max_by_key(|request| request.running) {
            let may_wait = !pair.scan.policy.is_fair || pair.scan.is_oversized(request);
            prop_assert!(request.running || may_wait);
            pair.finish(request.id);
            pair.admit();
        }
        pair.check_counts();
    }
}
