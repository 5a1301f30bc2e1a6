//! The manager as plainly as it can be written. It counts afresh for every question, scans every
//! list, and is stepped through every second.

use std::collections::BTreeMap;

use ampgate::core::Reason;

use super::spec::{
    Action, DEFAULT, EVENTS, Exception, FEW_AWTS, LONG_WAIT, MANY, Match, Spec, Terms,
    ThrottleScope, When, Workload,
};

pub(super) const AWTS_PER_AMP: u16 = 25;
pub(super) const AMPS: usize = 3;

#[derive(Debug, Clone, Default)]
pub(super) struct Request {
    pub(super) user: &'static str,
    pub(super) all_amp: bool,
    pub(super) is_load: bool,
    pub(super) holds_locks: bool,
    pub(super) arrived: u64,
    pub(super) in_second_phase: bool,
    pub(super) cpu: u64,
    pub(super) blocking_since: Option<u64>,
    pub(super) was_moved: bool,
    pub(super) fired: Vec<&'static str>,
    pub(super) fate: Fate<'static>,
}

/// What a request's outcome must say.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Fate<'a> {
    pub(super) started: bool,
    pub(super) stopped: Option<Reason>,
    pub(super) first_workload: &'a str,
    pub(super) workload: &'a str,
    pub(super) delay: u64,
    pub(super) own_delay: u64,
    pub(super) bypassed: bool,
}

/// A throttle's name, and a user's if it counts per user.
pub(super) type Counter = (&'static str, Option<&'static str>);

pub(super) struct Claim {
    pub(super) counter: Counter,
    pub(super) weight: u32,
    terms: Terms,
}

#[derive(Debug, Clone, Default)]
struct Event {
    /// Each sample's time, and its truth for each AMP or for the whole.
    samples: Vec<(u64, Vec<bool>)>,
    is_raised: bool,
    in_force: bool,
}

pub(super) struct Model {
    pub(super) spec: Spec,
    pub(super) now: u64,
    /// By tag, which is the order of arrival.
    pub(super) live: BTreeMap<u64, Request>,
    pub(super) ended: BTreeMap<u64, Fate<'static>>,
    pub(super) sessions: Vec<&'static str>,
    events: [Event; EVENTS],
    bad_since: Option<u64>,
}

fn takes(matches: &Match, request: &Request) -> bool {
    matches.users.contains(&request.user)
        && matches.all_amp.is_none_or(|all| all == request.all_amp)
}

impl Model {
    pub(super) fn new(spec: Spec) -> Self {
        let (live, ended, sessions, events) = Default::default();
        Self { spec, now: 0, live, ended, sessions, events, bad_since: None }
    }

    fn is_night(&self) -> bool {
        self.events[0].in_force
    }

    pub(super) fn state(&self) -> usize {
        usize::from(self.is_night()) + 2 * usize::from(self.bad_since.is_some())
    }

    pub(super) fn workload(&self, name: &str) -> Option<&Workload> {
        self.spec.workloads.iter().find(|workload| workload.name == name)
    }

    pub(super) fn priority(&self, workload: &str) -> usize {
        self.workload(workload).unwrap().priority[usize::from(self.is_night())]
    }

    fn classify(&self, request: &Request) -> &'static str {
        self.spec.workloads.iter().find(|w| takes(&w.matches, request)).map_or(DEFAULT, |w| w.name)
    }

    fn request(&mut self, tag: u64) -> &mut Request {
        self.live.get_mut(&tag).unwrap()
    }

    pub(super) fn tags(&self, started: bool) -> Vec<u64> {
        self.live.iter().filter(|(_, r)| r.fate.started == started).map(|(&tag, _)| tag).collect()
    }

    pub(super) fn waiters(&self) -> Vec<u64> {
        let mut tags = self.tags(false);
        if self.spec.by_priority {
            tags.sort_by_key(|tag| self.priority(self.live[tag].fate.workload));
        }
        tags
    }

    /// Each running request takes one AWT, on the AMP that its tag picks.
    pub(super) fn available_awts(&self) -> [u16; AMPS] {
        let running = self.tags(true);
        std::array::from_fn(|amp| {
            50 - running.iter().filter(|&&tag| tag as usize % AMPS == amp).count() as u16
        })
    }

    pub(super) fn claims(&self, request: &Request) -> Vec<Claim> {
        let mut claims = Vec::new();
        let mut claim = |name, per_user: bool, weight, terms: &Terms| {
            let counter = (name, per_user.then_some(request.user));
            claims.push(Claim { counter, weight, terms: *terms });
        };
        if let Some(terms) = &self.workload(request.fate.workload).unwrap().terms {
            claim(request.fate.workload, false, 1, terms);
        }
        for throttle in &self.spec.throttles {
            let applies = match &throttle.scope {
                ThrottleScope::System(matches) => takes(matches, request) && request.user != "dbc",
                ThrottleScope::Group(workloads) => workloads.contains(&request.fate.workload),
                ThrottleScope::Utility => request.is_load,
            };
            if applies {
                claim(throttle.name, throttle.per_user, 1, &throttle.terms);
            }
        }
        if request.is_load {
            let fixed =
                |n| Terms { limit: [Some(n); 4], rejects: false, max_wait: None, max_queued: None };
            let awts = if request.in_second_phase { 1 } else { 3 };
            claim("Load jobs", false, 1, &fixed(30));
            claim("Utility jobs", false, 1, &fixed(60));
            claim("Utility AWTs", false, awts, &fixed(u32::from(AWTS_PER_AMP) * 6 / 10));
        }
        claims
    }

    /// For each counter that anyone needs: the weight held, the waiters and the limit.
    pub(super) fn recount(&self) -> BTreeMap<Counter, (u64, usize, Option<u32>)> {
        let mut counts = BTreeMap::new();
        for request in self.live.values() {
            for Claim { counter, weight, terms } in self.claims(request) {
                let count = counts.entry(counter).or_insert((0, 0, terms.limit[self.state()]));
                if request.fate.started { count.0 += u64::from(weight) } else { count.1 += 1 }
            }
        }
        counts
    }

    /// For each waiter, in queue order, its claims that have no room.
    pub(super) fn obstacles(&self) -> Vec<(u64, Vec<Claim>)> {
        let waiters = self.waiters();
        let counts = if waiters.is_empty() { BTreeMap::new() } else { self.recount() };
        let is_full = |claim: &Claim| {
            let (used, _, limit) = counts[&claim.counter];
            limit.is_some_and(|limit| used + u64::from(claim.weight) > u64::from(limit))
        };
        let full = |tag| self.claims(&self.live[&tag]).into_iter().filter(is_full).collect();
        waiters.into_iter().map(|tag| (tag, full(tag))).collect()
    }

    fn obstacles_of(&self, tag: u64) -> Vec<Claim> {
        self.obstacles().into_iter().find(|waiter| waiter.0 == tag).unwrap().1
    }

    fn filters(&self, request: &Request) -> bool {
        request.user != "dbc"
            && self.spec.filter.1 == self.state()
            && takes(&self.spec.filter.0, request)
    }

    pub(super) fn log_on(&mut self, user: &'static str) -> Result<(), Reason> {
        let open = self.sessions.iter().filter(|&&other| other == user).count() as u32;
        if self.spec.filter.0.all_amp.is_none()
            && self.filters(&Request { user, ..Request::default() })
        {
            return Err(Reason::Filter);
        }
        if user != "dbc"
            && self.spec.sessions_per_user[self.state()].is_some_and(|most| open >= most)
        {
            return Err(Reason::SessionLimit);
        }
        self.sessions.push(user);
        Ok(())
    }

    pub(super) fn submit(&mut self, tag: u64, request: Request) {
        let workload = self.classify(&request);
        self.live.insert(tag, request);
        self.put(tag, workload);
        let (request, full, counts) = (&self.live[&tag], self.obstacles_of(tag), self.recount());
        let is_crowded =
            |claim: &Claim| claim.terms.max_queued.is_some_and(|n| counts[&claim.counter].1 > n);
        if self.filters(request) {
            self.stop(tag, Reason::Filter);
        } else if full.is_empty() || (request.holds_locks && self.spec.mid_transaction) {
            self.bypass(tag);
        } else if full.iter().any(|claim| claim.terms.rejects) {
            self.stop(tag, Reason::Throttle);
        } else if self.claims(request).iter().any(is_crowded) {
            self.stop(tag, Reason::MaxQueued);
        }
    }

    fn bypass(&mut self, tag: u64) {
        self.request(tag).fate.bypassed = !self.obstacles_of(tag).is_empty();
        self.start(tag);
    }

    pub(super) fn start(&mut self, tag: u64) {
        self.request(tag).fate.started = true;
    }

    pub(super) fn finish(&mut self, tag: u64) {
        self.ended.insert(tag, self.live.remove(&tag).unwrap().fate);
    }

    pub(super) fn stop(&mut self, tag: u64, reason: Reason) {
        self.request(tag).fate.stopped = Some(reason);
        if !self.live[&tag].fate.started {
            self.finish(tag);
        }
    }

    fn put(&mut self, tag: u64, workload: &'static str) {
        let fate = &mut self.request(tag).fate;
        fate.workload = workload;
        if !fate.started {
            fate.first_workload = workload;
        }
    }

    pub(super) fn move_to(&mut self, tag: u64, workload: &'static str) {
        self.put(tag, workload);
        self.request(tag).was_moved = true;
    }

    pub(super) fn admit(&mut self) {
        while let Some((tag, _)) = self.obstacles().into_iter().find(|waiter| waiter.1.is_empty()) {
            self.start(tag);
        }
        for tag in self.waiters() {
            let request = &self.live[&tag];
            if self
                .claims(request)
                .iter()
                .any(|c| c.terms.max_wait.is_some_and(|s| request.fate.delay >= s))
            {
                self.stop(tag, Reason::MaxWait);
            }
        }
    }

    pub(super) fn pass_a_second(&mut self) {
        self.now += 1;
        for (tag, full) in self.obstacles() {
            let fate = &mut self.request(tag).fate;
            fate.delay += 1;
            fate.own_delay += u64::from(full.iter().any(|claim| claim.counter.0 == fate.workload));
        }
    }

    pub(super) fn tick(&mut self) {
        if self.now.is_multiple_of(self.spec.event_interval) {
            self.sample(|_, _| true);
        }
        if self.now.is_multiple_of(self.spec.exception_interval) {
            self.tags(true).into_iter().for_each(|tag| self.check(tag));
            self.waiters().into_iter().for_each(|tag| self.check_blocking(tag));
        }
    }

    pub(super) fn check(&mut self, tag: u64) {
        let request = &self.live[&tag];
        let workload = request.fate.workload;
        let (name, action) = ("tactical", Action::MoveTo(DEFAULT));
        let tactical = Exception { name, workload, cpu: Some(2), elapsed: None, action };
        let all = self
            .spec
            .exceptions
            .iter()
            .copied()
            .chain((self.priority(workload) == 0).then_some(tactical));
        let fired: Vec<_> = all
            .filter(|x| {
                x.workload == workload
                    && !request.fired.contains(&x.name)
                    && request.fate.stopped.is_none()
            })
            .filter(|x| x.cpu.is_none_or(|cpu| request.cpu > cpu))
            .filter(|x| x.elapsed.is_none_or(|elapsed| self.now - request.arrived > elapsed))
            .collect();
        let targets = fired
            .iter()
            .filter_map(|x| if let Action::MoveTo(to) = x.action { Some(to) } else { None });
        let lowest = targets.rev().max_by_key(|to| self.priority(to));
        if fired.iter().any(|x| x.action == Action::Abort) {
            self.stop(tag, Reason::Exception);
        } else if let Some(to) = lowest {
            self.move_to(tag, to);
        }
        self.request(tag).fired.extend(fired.into_iter().map(|x| x.name));
    }

    fn check_blocking(&mut self, tag: u64) {
        let (Some(since), Some(cycles)) = (self.live[&tag].blocking_since, self.spec.block_cycles)
        else {
            return;
        };
        match self.spec.block_action {
            _ if self.now - since < cycles * self.spec.exception_interval => {}
            "release" => self.start(tag),
            "abort" => self.stop(tag, Reason::Blocker),
            _ => {}
        }
    }

    pub(super) fn set_raised(&mut self, event: usize, is_raised: bool) {
        self.events[event].is_raised = is_raised;
        self.sample(|other, _| other == event);
    }

    fn truths(&self, event: usize) -> (Vec<bool>, usize) {
        let of = |name, started| {
            self.live
                .values()
                .map(|r| r.fate)
                .filter(move |f| f.workload == name && f.started == started)
        };
        let is_true = match self.spec.events[event].0 {
            When::Period(from, to) if from < to => (from..to).contains(&self.now),
            When::Period(from, to) => !(to..from).contains(&self.now),
            When::Raised => self.events[event].is_raised,
            When::FewAwts { amps, same_amps } => {
                let short = self.available_awts().map(|awts| awts <= FEW_AWTS);
                if same_amps {
                    return (short.to_vec(), amps);
                }
                short.iter().filter(|&&is_short| is_short).count() >= amps
            }
            When::Active(name) => of(name, true).count() >= MANY,
            When::QueueDepth(name) => of(name, false).count() >= MANY,
            When::QueueTime(name) => of(name, false).any(|fate| fate.delay >= LONG_WAIT),
        };
        (vec![is_true], 1)
    }

    fn sample(&mut self, wanted: impl Fn(usize, When) -> bool) {
        for index in (0..EVENTS).filter(|&index| wanted(index, self.spec.events[index].0)) {
            let ((truths, needed), qualify) = (self.truths(index), self.spec.events[index].1);
            let (event, now, runs) = (&mut self.events[index], self.now, 0..truths.len());
            event.samples.push((now, truths));
            let has_qualified = |&run: &usize| {
                event.samples.iter().rev().take_while(|s| s.1[run]).any(|s| now - s.0 >= qualify)
            };
            event.in_force = runs.filter(has_qualified).count() >= needed;
        }
        if self.events[1].in_force || self.events[2].in_force {
            self.bad_since.get_or_insert(self.now);
        } else {
            self.bad_since.take_if(|since| self.now - *since >= self.spec.min_duration);
        }
    }

    pub(super) fn activate(&mut self, spec: Spec) {
        for index in (0..EVENTS).filter(|&index| self.spec.events[index].0 != spec.events[index].0)
        {
            self.events[index] = Event::default();
        }
        self.spec = spec;
        self.sample(|_, when| matches!(when, When::Period(..) | When::Raised));
        for (tag, request) in self.live.clone() {
            if !request.was_moved || self.workload(request.fate.workload).is_none() {
                self.put(tag, self.classify(&request));
                self.request(tag).was_moved = false;
            }
        }
        for tag in self.tags(false) {
            if self.spec.mid_transaction && self.live[&tag].holds_locks {
                self.bypass(tag);
            }
        }
    }
}
