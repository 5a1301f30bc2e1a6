//! Random rulesets, requests and commands, given to the core and to a plain model side by side.
//!
//! `AMPGATE_SEEDS=100000` runs more seeds, `AMPGATE_FIRST_SEED` says where they begin, and
//! `AMPGATE_SEED=7` replays one.

mod model;
mod spec;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use ampgate::core::{
    Admission, AmpReading, Notice, Readings, Reason, RequestId, RequestOutcome, SessionId,
    Submission, Usage,
};
use ampgate::dbql::EventKind;
use ampgate::{Core, Query, Source, SystemInfo};
use ampgate_classify::Utility;
use rand::seq::IteratorRandom;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::transcript::rules;
use model::{AWTS_PER_AMP, Counter, Fate, Model, Request};
use spec::{EVENTS, PRIORITIES, STATES, Spec, USERS, WORKLOADS, When, pick};

const QUICK_SEEDS: u64 = 100;
const SECONDS: u64 = 150;
const MOST_AT_ONCE: usize = 14;
/// Longer than any qualifying time, minimum duration, threshold and wait, one after another.
const PATIENCE: u64 = 140;

#[test]
fn the_core_agrees_with_a_plain_model() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let first = number("AMPGATE_FIRST_SEED").unwrap_or(0);
    let all = first..first + number("AMPGATE_SEEDS").unwrap_or(QUICK_SEEDS);
    let mut seen = BTreeSet::new();
    let seeds = number("AMPGATE_SEED").map_or(all, |seed| seed..seed + 1);
    for seed in seeds.clone() {
        let outcome = std::panic::catch_unwind(|| Pair::new(seed).run());
        seen.extend(outcome.unwrap_or_else(|_| panic!("replay this with AMPGATE_SEED={seed}")));
    }
    if seeds.end - seeds.start >= QUICK_SEEDS {
        let count = |start| seen.iter().filter(|what| what.starts_with(start)).count();
        assert_eq!([count("OverLimit"), count("Stopped"), count("End")], [7, 8, 3], "{seen:?}");
    }
}

struct Pair {
    rng: Xoshiro256PlusPlus,
    core: Core<Query>,
    model: Model,
    /// The sessions, in the same order as the model's.
    sessions: Vec<SessionId>,
    ids: BTreeMap<u64, RequestId>,
    outcomes: BTreeMap<u64, RequestOutcome>,
    /// The requests that the core has said may run, and those that it has said must stop.
    told_to_start: BTreeSet<u64>,
    told_to_stop: BTreeSet<u64>,
    /// The counters' use at the last comparison, and the rules logged as passed since.
    used: BTreeMap<Counter, u64>,
    excused: BTreeSet<String>,
    /// The kinds of thing that happened, to show that the test reaches them.
    seen: BTreeSet<String>,
}

impl Pair {
    fn new(seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let spec = Spec::random(&mut rng);
        let core = Core::new(
            rules(&spec.text()),
            SystemInfo { awts_per_amp: AWTS_PER_AMP, ..SystemInfo::default() },
        );
        let (sessions, ids, outcomes, told_to_start, told_to_stop, used, excused, seen) =
            Default::default();
        let model = Model::new(spec);
        Self {
            rng,
            core,
            model,
            sessions,
            ids,
            outcomes,
            told_to_start,
            told_to_stop,
            used,
            excused,
            seen,
        }
    }

    fn now(&self) -> Duration {
        Duration::from_secs(self.model.now)
    }

    fn run(mut self) -> BTreeSet<String> {
        let (busy, ending) =
            (pick(&mut self.rng, &[0.1, 0.3, 0.6]), pick(&mut self.rng, &[0.05, 0.2, 0.5]));
        self.tick();
        while self.model.now < SECONDS {
            while self.rng.random_bool(busy) {
                self.act();
                self.admit();
            }
            self.model.pass_a_second();
            while self.rng.random_bool(ending)
                && let Some(tag) = self.any(true)
            {
                self.finish(tag);
            }
            self.tick();
        }
        self.drain();
        self.seen
    }

    fn readings(&self) -> Readings {
        let amp =
            |available_awts| AmpReading { available_awts, awts_in_use: 0, flow_control: false };
        Readings { amps: self.model.available_awts().map(amp).to_vec(), cpu_percent: 0.0 }
    }

    /// The model is stepped every second, but the core only when it has asked to be. The core is
    /// given only what it says that it needs.
    fn tick(&mut self) {
        let now = self.now();
        if let Some(due) = self.core.next_deadline().filter(|&due| due <= now) {
            assert_eq!(due, now, "a deadline in the past");
            if self.core.needs_usage(now) {
                self.core
                    .watched()
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|(_, tag)| self.report(tag));
            }
            let readings =
                if self.core.needs_readings(now) { self.readings() } else { Readings::default() };
            self.core.tick(now, &readings);
        }
        self.model.tick();
        self.admit();
    }

    fn admit(&mut self) {
        self.core.admit_waiters(self.now());
        self.model.admit();
        self.listen();
        self.compare();
    }

    fn any(&mut self, started: bool) -> Option<u64> {
        self.model.tags(started).into_iter().choose(&mut self.rng)
    }

    fn report(&mut self, tag: u64) {
        let usage =
            Usage { cpu: Duration::from_secs(self.model.live[&tag].cpu), ..Usage::default() };
        self.core.report(self.now(), self.ids[&tag], usage);
    }

    fn finish(&mut self, tag: u64) {
        let outcome = self.core.finish(self.now(), self.ids[&tag]).expect("it has not ended");
        self.model.finish(tag);
        self.ended(outcome);
    }

    fn act(&mut self) {
        let now = self.now();
        match self.rng.random_range(0..40) {
            0..=19 if self.model.live.len() >= MOST_AT_ONCE => {}
            0..=19 if !self.sessions.is_empty() => self.submit(),
            0..=21 => {
                let user = pick(&mut self.rng, &USERS);
                let session = self
                    .core
                    .log_on(Arc::new(Source::user(user)))
                    .map_err(|refusal| refusal.reason);
                assert_eq!(session.map(drop), self.model.log_on(user));
                self.sessions.extend(session);
                self.seen.extend(session.err().map(|reason| format!("Stopped by {reason:?}")));
            }
            22 if !self.sessions.is_empty() => {
                let index = self.rng.random_range(0..self.sessions.len());
                self.core.log_off(self.sessions.remove(index));
                self.model.sessions.remove(index);
            }
            23 => {
                let mut spec = Spec::random(&mut self.rng);
                if self.rng.random() {
                    spec =
                        Spec { mid_transaction: spec.mid_transaction, ..self.model.spec.clone() };
                    spec.throttles.reverse();
                }
                self.core.activate(now, rules(&spec.text()));
                self.model.activate(spec);
            }
            24..=26 => {
                let (event, up) = (self.rng.random_range(0..EVENTS), self.rng.random());
                let is_raisable = self.model.spec.events[event].0 == When::Raised;
                let result = self.core.set_event(now, &format!("E{event}"), up);
                assert_eq!(result.is_ok(), is_raisable);
                if is_raisable {
                    self.model.set_raised(event, up);
                }
            }
            _ => {
                let started = self.rng.random();
                match self.any(started) {
                    Some(tag) if self.model.live[&tag].fate.stopped.is_none() => {
                        self.act_on(tag, started)
                    }
                    _ => self.act_on_the_dead(),
                }
            }
        }
    }

    fn act_on(&mut self, tag: u64, started: bool) {
        let (now, id) = (self.now(), self.ids[&tag]);
        let request = self.model.live.get_mut(&tag).unwrap();
        match (self.rng.random_range(0..8), started) {
            (0, _) => {
                self.core.abort(now, id).unwrap();
                self.model.stop(tag, Reason::Administrator);
            }
            (1, _) => {
                let to = pick(&mut self.rng, &WORKLOADS);
                assert_eq!(
                    self.core.move_to(now, id, to).is_ok(),
                    self.model.workload(to).is_some()
                );
                if self.model.workload(to).is_some() {
                    self.model.move_to(tag, to);
                }
            }
            (2, _) => self.finish(tag),
            (3, false) => {
                self.core.release(now, id).unwrap();
                self.model.start(tag);
            }
            (roll, false) => {
                request.blocking_since =
                    (roll > 4).then(|| request.blocking_since.unwrap_or(now.as_secs()));
                self.core.set_blocking(now, id, roll > 4);
            }
            (3, true) => {
                request.in_second_phase = true;
                self.core.set_utility_phase(now, id, 1);
            }
            (4 | 5, true) => request.cpu += 3,
            (_, true) => {
                request.cpu += 2;
                self.report(tag);
                self.core.step_ended(now, id);
                self.model.check(tag);
            }
        }
    }

    fn act_on_the_dead(&mut self) {
        let dead = self.outcomes.keys().filter_map(|tag| self.ids.get(tag)).choose(&mut self.rng);
        let (Some(&id), now) = (dead, self.now()) else { return };
        self.core.set_blocking(now, id, true);
        assert!(self.core.abort(now, id).is_err() && self.core.release(now, id).is_err());
        assert_eq!(self.core.finish(now, id), None);
    }

    fn submit(&mut self) {
        let index = self.rng.random_range(0..self.sessions.len());
        let tag = (self.model.live.len() + self.model.ended.len()) as u64;
        let [all_amp, is_load, holds_locks] =
            [0.5, 0.25, 0.2].map(|chance| self.rng.random_bool(chance));
        let query =
            Query { all_amp, utility: is_load.then_some(Utility::FastLoad), ..Query::default() };
        let submission = Submission { tag, holds_locks, ..Submission::default() };
        match self.core.submit(self.now(), self.sessions[index], query, submission) {
            Admission::Started(id) => {
                self.ids.insert(tag, id);
                self.told_to_start.insert(tag);
            }
            Admission::Delayed(id) => drop(self.ids.insert(tag, id)),
            Admission::Rejected(outcome) => self.ended(outcome),
        }
        let (user, arrived) = (self.model.sessions[index], self.model.now);
        self.model.submit(
            tag,
            Request { user, all_amp, is_load, holds_locks, arrived, ..Request::default() },
        );
    }

    fn ended(&mut self, outcome: RequestOutcome) {
        assert_eq!(self.outcomes.insert(outcome.tag, outcome), None, "a request ends once");
        self.seen.extend(outcome.stopped.map(|reason| format!("Stopped by {reason:?}")));
    }

    fn listen(&mut self) {
        while let Some(notice) = self.core.poll() {
            match notice {
                Notice::Started { tag, .. } => {
                    assert!(self.told_to_start.insert(tag), "a request starts once")
                }
                Notice::Abort { tag, .. } => {
                    assert!(self.told_to_stop.insert(tag), "and is aborted once")
                }
                Notice::Dropped { outcome, .. } => self.ended(outcome),
                Notice::Log(entry) if matches!(entry.kind, EventKind::OverLimit) => {
                    let (cause, _) = entry.detail.split_once(':').unwrap();
                    self.seen.insert(format!("OverLimit by {cause}"));
                    self.excused.insert(entry.rule.unwrap().to_string());
                }
                _ => {}
            }
        }
    }

    fn fate(&self, outcome: &RequestOutcome) -> Fate<'_> {
        Fate {
            started: outcome.started,
            stopped: outcome.stopped,
            first_workload: &self.core.name(outcome.workload).name,
            workload: &self.core.name(outcome.final_workload).name,
            delay: outcome.delay.as_secs(),
            own_delay: outcome.workload_delay.as_secs(),
            bypassed: outcome.throttle_bypassed,
        }
    }

    fn compare(&mut self) {
        let (model, now) = (&self.model, self.now());
        assert_eq!(&*self.core.state().name, STATES[model.state()], "at {now:?}");
        assert_eq!(self.core.requests().count(), model.live.len(), "at {now:?}");
        for (tag, Request { fate, .. }) in &model.live {
            let id = self.ids[tag];
            assert_eq!(self.fate(&self.core.outcome(now, id).unwrap()), *fate, "{tag} at {now:?}");
            assert_eq!(self.told_to_start.contains(tag), fate.started);
            assert_eq!(self.told_to_stop.contains(tag), fate.stopped.is_some());
            assert_eq!(
                self.core.service_class(id).unwrap().priority.to_string(),
                PRIORITIES[model.priority(fate.workload)]
            );
        }
        let waiters = self.core.waiters();
        assert_eq!(waiters.iter().map(|waiter| waiter.1).collect::<Vec<_>>(), model.waiters());
        assert!(
            waiters.iter().all(|waiter| self.core.claims(waiter.0).any(|c| c.is_full)),
            "a waiter fits"
        );

        let recount = model.recount();
        let mut in_use = 0;
        for status in
            self.core.counters().filter(|c| c.key.is_some() || c.used + u64::from(c.waiting) > 0)
        {
            let is_same =
                |(counter, _): &(&Counter, _)| **counter == (&*status.rule, status.key.as_deref());
            let (counter, count) =
                recount.iter().find(is_same).expect("somebody needs the counter");
            assert_eq!((status.used, status.waiting as usize, status.limit), *count, "at {now:?}");
            let has_grown = status.used > self.used.get(counter).copied().unwrap_or(0);
            let is_over = status.limit.is_some_and(|limit| status.used > limit.into());
            let is_excused = self.excused.contains(counter.0);
            assert!(!(has_grown && is_over) || is_excused, "{counter:?} passed its limit unlogged");
            in_use += 1;
        }
        assert_eq!(in_use, recount.len());
        self.used = recount.into_iter().map(|(counter, count)| (counter, count.0)).collect();
        self.excused.clear();
    }

    /// Nothing more arrives. Whenever work is left, the core must foretell when time will move it.
    fn drain(&mut self) {
        loop {
            self.wait_as_foretold();
            let running = self.model.tags(true);
            if running.is_empty() {
                break;
            }
            running.into_iter().for_each(|tag| self.finish(tag));
            self.admit();
        }
        self.model.waiters().into_iter().for_each(|tag| self.finish(tag));
        self.sessions.drain(..).for_each(|session| self.core.log_off(session));
        assert!(self.core.is_empty());
        let fates: BTreeMap<_, _> =
            self.outcomes.iter().map(|(&tag, outcome)| (tag, self.fate(outcome))).collect();
        assert_eq!(fates, self.model.ended);
    }

    fn wait_as_foretold(&mut self) {
        if self.model.live.is_empty() {
            self.seen.insert("End: drained".into());
            return;
        }
        self.model.tags(true).into_iter().for_each(|tag| self.report(tag));
        let foretold = self.core.unblocks_at(self.now(), &self.readings()).map(|at| at.as_secs());
        let moved =
            |pair: &Self| pair.told_to_start.len() + pair.told_to_stop.len() + pair.outcomes.len();
        let (before, last) = (moved(self), self.model.now + PATIENCE);
        while moved(self) == before && self.model.now < last {
            self.model.pass_a_second();
            self.tick();
        }
        match moved(self) > before {
            true => assert!(foretold >= Some(self.model.now), "{foretold:?}"),
            false => assert!(foretold.is_none_or(|at| at > last), "{foretold:?}"),
        }
        self.seen.insert(if foretold.is_some() { "End: foretold" } else { "End: stalled" }.into());
    }
}
