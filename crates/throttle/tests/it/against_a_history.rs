//! Random histories of one counter, on which the fair order must choose as a model does that adds
//! up each flow's whole history for every choice.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ampgate_throttle::{Admission, DelayQueue, Flow, Need, Policy, Precedence, Throttle, Ticket};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

const WEIGHTS: [i128; 5] = [1, 1, 2, 4, 8];
/// Service is in these parts of a slot for a nanosecond.
const SCALE: i128 = 1 << 16;

#[derive(Debug, Clone, Copy)]
struct Request {
    flow: usize,
    cost: i128,
    started: Option<i128>,
    ended: Option<i128>,
    /// Whether it ended before its flow was last forgotten, or before the queue was last empty.
    is_forgotten: bool,
}

#[derive(Debug, Clone, Copy, Default)]
struct Account {
    base: i128,
    mean_run: Option<i128>,
}

#[derive(Debug, Default)]
struct History {
    limit: i128,
    now: i128,
    requests: Vec<Request>,
    accounts: BTreeMap<usize, Account>,
    /// Since when some request has waited.
    busy_since: i128,
    clock: i128,
    mean_run: Option<i128>,
    lightest: Option<i128>,
    /// The waiter for which slots are kept.
    called: Option<usize>,
}

impl History {
    fn live(&self) -> impl Iterator<Item = (usize, &Request)> {
        self.requests.iter().enumerate().filter(|(_, it)| it.ended.is_none())
    }

    fn waiters(&self) -> impl Iterator<Item = (usize, &Request)> {
        self.live().filter(|(_, it)| it.started.is_none())
    }

    fn free(&self) -> i128 {
        self.limit - self.live().filter_map(|(_, it)| it.started.map(|_| it.cost)).sum::<i128>()
    }

    fn run_time(&self, request: &Request) -> Option<i128> {
        let time = request.ended.unwrap_or(self.now) - request.started?.max(self.busy_since);
        Some(time.max(request.ended.is_some().into()))
    }

    /// Returns a flow's service, and its rank.
    fn standing(&self, flow: usize) -> (i128, i128) {
        let Account { base, mean_run } = self.accounts[&flow];
        let (mut used, mut so_far, mut usual) = (0, 0, 0);
        for request in self.requests.iter().filter(|it| it.flow == flow && !it.is_forgotten) {
            let Some(time) = self.run_time(request) else { continue };
            used += request.cost * time;
            if request.ended.is_none() {
                so_far += request.cost * time;
                usual += request.cost * mean_run.unwrap_or(1);
            }
        }
        let weighed = |amount| base + amount * SCALE / WEIGHTS[flow];
        (weighed(used), weighed(used + so_far.max(usual)))
    }

    fn floor(&self, flow: usize) -> i128 {
        let turn = |weight| self.mean_run.unwrap_or(1) * SCALE / weight;
        let head_start = turn(self.lightest.unwrap_or(WEIGHTS[flow])) - turn(WEIGHTS[flow]);
        self.clock - 1 - head_start.max(0)
    }

    /// Returns whether the arrival starts.
    fn submit(&mut self, flow: usize, cost: i128) -> bool {
        let is_busy = self.waiters().next().is_some();
        let started = (!is_busy && cost <= self.free()).then_some(self.now);
        if !is_busy {
            (self.busy_since, self.clock, self.mean_run, self.lightest) = (self.now, 0, None, None);
            self.requests.iter_mut().for_each(|it| it.is_forgotten = it.ended.is_some());
            self.accounts = self.live().map(|(_, it)| (it.flow, Account::default())).collect();
        }
        let new = Account { base: self.floor(flow), mean_run: self.mean_run };
        self.accounts.entry(flow).or_insert(new);
        if self.waiters().all(|(_, it)| it.flow != flow) {
            self.lightest = Some(self.lightest.unwrap_or(i128::MAX).min(WEIGHTS[flow]));
            let behind = self.floor(flow) - self.standing(flow).1;
            self.accounts.get_mut(&flow).unwrap().base += behind.max(0);
        }
        self.requests.push(Request { flow, cost, started, ended: None, is_forgotten: false });
        started.is_some()
    }

    fn finish(&mut self, id: usize) {
        self.requests[id].ended = Some(self.now);
        self.called.take_if(|called| *called == id);
        let flow = self.requests[id].flow;
        if let Some(time) = self.run_time(&self.requests[id]) {
            for mean in [&mut self.accounts.get_mut(&flow).unwrap().mean_run, &mut self.mean_run] {
                *mean = Some(mean.map_or(time, |mean| mean - mean / 4 + time / 4));
            }
        }
        if self.live().all(|(_, it)| it.flow != flow) {
            let lead = self.standing(flow).0 - self.floor(flow);
            let others: BTreeSet<_> = self.live().map(|(_, it)| it.flow).collect();
            let weights: i128 = others.iter().chain([&flow]).map(|&flow| WEIGHTS[flow]).sum();
            self.clock += if lead > 0 { lead * WEIGHTS[flow] / weights + 1 } else { 0 };
            let is_heaviest = others.iter().all(|&other| WEIGHTS[other] <= WEIGHTS[flow]);
            for idle in Vec::from_iter(self.accounts.keys().copied()) {
                let is_level = self.standing(idle).0 <= self.clock;
                if !others.contains(&idle) && (is_level || idle == flow && is_heaviest) {
                    self.accounts.remove(&idle);
                    self.requests.iter_mut().for_each(|it| it.is_forgotten |= it.flow == idle);
                }
            }
        }
    }

    fn admit_next(&mut self) -> Option<usize> {
        let first = self.waiters().min_by_key(|&(id, it)| (self.standing(it.flow).1, id))?.0;
        let id = Some(self.called.unwrap_or(first)).filter(|_| self.free() > 0)?;
        if self.called.is_none() {
            self.clock = self.clock.max(self.standing(self.requests[id].flow).0);
        }
        let fits = self.requests[id].cost <= self.free();
        self.called = (!fits).then_some(id);
        self.requests[id].started = fits.then_some(self.now);
        fits.then_some(id)
    }
}

#[derive(Debug, Clone)]
enum Step {
    Pass(u32),
    Submit(usize, u32),
    /// This ends a running request, or any request.
    Finish(Index, bool),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => (1..1000_u32).prop_map(Step::Pass),
        6 => (0..WEIGHTS.len(), 1..4_u32).prop_map(|(flow, cost)| Step::Submit(flow, cost)),
        5 => (any::<Index>(), prop::bool::weighted(0.9))
            .prop_map(|(at, runs)| Step::Finish(at, runs)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn chooses_as_the_history_says(limit in 1..7_u32, steps in vec(step(), 0..200)) {
        let policy = Policy { is_fair: true, max_queued: None };
        let mut queue = DelayQueue::<()>::with_policy([Throttle::delaying(limit)], policy);
        let mut history = History { limit: limit.into(), ..History::default() };
        let (mut now, mut tickets) = (Duration::ZERO, Vec::<Ticket>::new());
        for step in steps {
            match step {
                Step::Pass(micros) => {
                    now += Duration::from_micros(micros.into());
                    history.now = now.as_nanos() as i128;
                }
                Step::Submit(id, cost) => {
                    let need = Need { weight: cost.min(limit), ..Need::shared(0) };
                    let starts = history.submit(id, need.weight.into());
                    let weight = (WEIGHTS[id] as u32).try_into().unwrap();
                    let flow = Flow { id: id as u64, weight, group: 0 };
                    let precedence = Precedence { priority: (), flow };
                    let admission = queue.submit(now, &[need], precedence, ());
                    prop_assert_eq!(matches!(admission, Admission::Started(_)), starts);
                    tickets.extend(admission.ticket());
                }
                Step::Finish(at, runs) => {
                    let live = history.live().filter(|(_, it)| !runs || it.started.is_some());
                    let ids: Vec<_> = live.map(|(id, _)| id).collect();
                    if !ids.is_empty() {
                        history.finish(*at.get(&ids));
                        queue.finish(now, tickets[*at.get(&ids)]);
                    }
                }
            }
            while let Some(id) = history.admit_next() {
                prop_assert_eq!(queue.admit_next(now), Some(tickets[id]));
            }
            prop_assert_eq!(queue.admit_next(now), None);
        }
    }
}
