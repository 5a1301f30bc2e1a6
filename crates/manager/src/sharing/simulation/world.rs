//! Real cores and replicas under load, around a store and a network that a seed makes unreliable.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::core::{Admission, Notice, Role, Submission};
use crate::ruleset::Dialect;
use crate::sharing::memory::Table;
use crate::sharing::{Mode, News, Replica, Terms, Update};
use crate::{Core, Query, RequestId, Ruleset, SessionId, Source, SystemInfo};

pub(super) const LEASE: Duration = ms(400);

pub(super) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A client sends its next request as soon as the last has ended, or 5 ms after a rejection.
#[derive(Debug, Clone, Copy)]
pub(super) struct Client {
    pub(super) node: usize,
    pub(super) tenant: usize,
    pub(super) cost: u32,
    /// A request runs for between a half and one and a half times this.
    pub(super) runs: Duration,
}

/// A request that has started.
#[derive(Debug, Clone)]
pub(super) struct Run {
    pub(super) client: Client,
    pub(super) start: Duration,
    /// When it ended, or its node was killed.
    pub(super) end: Duration,
    /// Its replica's mode at the start.
    pub(super) mode: Mode,
    /// Whether its replica was without a lease at some time while it ran.
    pub(super) outlived_lease: bool,
    /// Whether, as it started, the store kept slots for all that its tenant ran on that replica.
    pub(super) was_covered: bool,
}

enum Event {
    Submit(usize),
    /// A client, its request, and the index of its run.
    Finish(usize, RequestId, usize),
    Answer(u64, Result<News, String>),
}

pub(super) struct Node {
    core: Core,
    id: u64,
    replica: Replica,
    sessions: Vec<SessionId>,
    /// How fast its clock runs.
    pace: f64,
    /// What is to happen there, by time and then in order.
    events: BTreeMap<(Duration, u64), Event>,
    running: Vec<usize>,
    /// It does nothing before this time.
    pub(super) paused_until: Duration,
    /// No message reaches it or leaves it before this time.
    pub(super) cut_until: Duration,
}

pub(super) struct World {
    pub(super) random: Xoshiro256PlusPlus,
    pub(super) now: Duration,
    pub(super) nodes: Vec<Node>,
    pub(super) table: Table,
    /// The updates on their way to the store.
    updates: BTreeMap<(Duration, u64), (usize, Update)>,
    events: u64,
    /// A client that has been stopped is `None`.
    clients: Vec<Option<Client>>,
    pub(super) runs: Vec<Run>,
    pub(super) rejections: Vec<Duration>,
    /// The chance that a message is lost, and again that it is delayed by up to two leases.
    pub(super) mishaps: f64,
}

impl World {
    pub(super) fn new(seed: u64, rules: &str, replicas: u32) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let rules = Arc::new(Ruleset::from_toml(rules).unwrap().or_dialect(Dialect::Service));
        let batch = if seed % 4 == 3 { 1 } else { 500 };
        let node = |_| {
            let mut core = Core::with_role(rules.clone(), SystemInfo::default(), Role::Replica);
            let log_on = |tenant| core.log_on(Source::user(format!("t{tenant}")).into()).unwrap();
            let id = random.random();
            Node {
                id,
                sessions: (0..4).map(log_on).collect(),
                core,
                replica: Replica::new(id, Terms { replicas, lease: LEASE, batch }),
                pace: random.random_range(0.95..1.05),
                events: BTreeMap::new(),
                running: Vec::new(),
                paused_until: Duration::ZERO,
                cut_until: Duration::ZERO,
            }
        };
        Self {
            nodes: (0..replicas).map(node).collect(),
            random,
            now: Duration::ZERO,
            table: Table::default(),
            updates: BTreeMap::new(),
            events: 0,
            clients: Vec::new(),
            runs: Vec::new(),
            rejections: Vec::new(),
            mishaps: 0.0,
        }
    }

    pub(super) fn add_clients(&mut self, count: u32, client: Client) {
        for _ in 0..count {
            self.clients.push(Some(client));
            self.plan(client.node, Duration::ZERO, Event::Submit(self.clients.len() - 1));
        }
    }

    /// No client sends another request, and one that waits ends as soon as it starts.
    pub(super) fn stop_clients(&mut self) {
        self.clients.fill(None);
    }

    /// Puts other rules in force on every node.
    pub(super) fn activate(&mut self, rules: &str) {
        let rules = Arc::new(Ruleset::from_toml(rules).unwrap().or_dialect(Dialect::Service));
        for node in self.nodes.iter_mut().filter(|node| node.paused_until <= self.now) {
            let now = node.clock(self.now);
            node.core.activate(now, rules.clone());
            node.replica.follow_rules(now, &mut node.core);
        }
    }

    pub(super) fn kill(&mut self, node: usize) {
        self.nodes[node].paused_until = Duration::MAX;
        for run in self.nodes[node].running.drain(..) {
            self.runs[run].end = self.now;
        }
    }

    pub(super) fn run_for(&mut self, time: Duration) {
        let end = self.now + time;
        loop {
            let of_store = self.updates.first_key_value().map_or(end, |(&(at, _), _)| at.min(end));
            let of_nodes = self.nodes.iter().map(Node::next_wake).enumerate();
            let (node, at) = of_nodes.min_by_key(|&(_, at)| at).expect("there is a node");
            self.now = self.now.max(at.min(of_store));
            self.note_ended_leases();
            match self.now {
                now if now >= end => return,
                _ if of_store <= at => self.serve(),
                _ => self.step(node),
            }
        }
    }

    fn note_ended_leases(&mut self) {
        for node in &self.nodes {
            if !(node.clock(self.now)..Duration::MAX).contains(&node.replica.lease_end()) {
                node.running.iter().for_each(|&run| self.runs[run].outlived_lease = true);
            }
        }
    }

    fn plan(&mut self, node: usize, after: Duration, event: Event) {
        self.events += 1;
        self.nodes[node].events.insert((self.now + after, self.events), event);
    }

    /// Returns how long a message to or from a node takes, unless it is lost.
    fn latency(&mut self, node: usize) -> Option<Duration> {
        let is_lost =
            self.now < self.nodes[node].cut_until || self.random.random_bool(self.mishaps);
        let most = if self.random.random_bool(self.mishaps) { 2 * LEASE } else { ms(1) / 2 };
        (!is_lost).then(|| most.mul_f64(self.random.random()))
    }

    fn serve(&mut self) {
        let (_, (node, update)) = self.updates.pop_first().expect("an update is due");
        let news = self.table.exchange(self.now, &update);
        if let Some(latency) = self.latency(node) {
            self.plan(node, latency, Event::Answer(update.number, Ok(news)));
        }
    }

    /// Does one thing at a node, as the live manager does. Its timer may be late.
    fn step(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        let now = node.clock(self.now);
        let event = node.events.first_entry().filter(|first| first.key().0 <= self.now);
        let event = event.map(|first| first.remove());
        let is_due = event.is_none() && node.replica.next_deadline(node.core.wants_lease()) <= now;
        if (is_due || node.replica.lease_end() <= now)
            && let Some(update) = node.replica.review(now, &mut node.core)
            && let Some(latency) = self.latency(index)
        {
            self.events += 1;
            self.updates.insert((self.now + latency, self.events), (index, update));
        }
        let node = &mut self.nodes[index];
        match event {
            Some(Event::Answer(number, news)) => {
                node.replica.answer(now, &mut node.core, number, news)
            }
            Some(Event::Submit(client)) => self.submit(client, now),
            Some(Event::Finish(client, id, run)) => {
                node.core.finish(now, id);
                node.running.retain(|&other| other != run);
                self.runs[run].end = self.now;
                self.plan(index, Duration::ZERO, Event::Submit(client));
            }
            None => {}
        }
        self.nodes[index].core.admit_waiters(now);
        while let Some(notice) = self.nodes[index].core.poll() {
            match notice {
                Notice::Started { id, tag } => self.start(index, tag as usize, id),
                Notice::Dropped { outcome, .. } => self.reject(index, outcome.tag as usize),
                _ => {}
            }
        }
    }

    fn submit(&mut self, number: usize, now: Duration) {
        let Some(Client { node, tenant, cost, .. }) = self.clients[number] else { return };
        let Node { core, sessions, .. } = &mut self.nodes[node];
        let query = Arc::new(Query { cost, ..Query::default() });
        let submission = Submission { tag: number as u64, ..Submission::default() };
        match core.submit(now, sessions[tenant], query, submission) {
            Admission::Started(id) => self.start(node, number, id),
            Admission::Delayed(_) => {}
            Admission::Rejected(_) => self.reject(node, number),
        }
    }

    fn start(&mut self, index: usize, number: usize, id: RequestId) {
        let node = &mut self.nodes[index];
        let Some(client) = self.clients[number] else {
            node.core.finish(node.clock(self.now), id);
            return;
        };
        let (start, mode) = (self.now, node.replica.status().mode);
        let own = node.running.iter().map(|&run| self.runs[run].client);
        let used: u32 = own.filter(|it| it.tenant == client.tenant).map(|it| it.cost).sum();
        let kept = self.table.slots_of(self.now, node.id, &format!("t{}", client.tenant));
        let (end, was_covered) = (Duration::MAX, used + client.cost <= kept);
        node.running.push(self.runs.len());
        self.runs.push(Run { client, start, end, mode, outlived_lease: false, was_covered });
        let runs = client.runs.mul_f64(self.random.random_range(0.5..1.5));
        self.plan(index, runs, Event::Finish(number, id, self.runs.len() - 1));
    }

    fn reject(&mut self, node: usize, client: usize) {
        self.rejections.push(self.now);
        self.plan(node, ms(5), Event::Submit(client));
    }
}

impl Node {
    fn clock(&self, now: Duration) -> Duration {
        now.mul_f64(self.pace)
    }

    fn next_wake(&self) -> Duration {
        let review = self.replica.next_deadline(self.core.wants_lease());
        let own = self.core.next_deadline().map_or(review, |deadline| deadline.min(review));
        let timer = own.div_f64(self.pace) + Duration::from_micros(20);
        let first = self.events.first_key_value().map_or(timer, |(&(at, _), _)| at.min(timer));
        first.max(self.paused_until)
    }
}
