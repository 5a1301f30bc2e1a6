//! The nodes that one thread runs. A message is taken in once for all of them.

mod readings;

use std::ops::Range;
use std::sync::Arc;

use super::Node;
use super::common::Common;
use super::leader::{Leader, SharedTime, Turn};
use super::state::NodeRequest;
use crate::model::System;
use crate::protocol::{ActiveId, Answer, Capacity, Envelope, Message, Report, Role, StepMessage};
use crate::time::Nanos;

/// The numbers of the nodes that have any of `amps`.
pub(crate) fn nodes_of(amps: &Range<u32>, amps_per_node: u32) -> Range<usize> {
    (amps.start / amps_per_node) as usize..amps.end.div_ceil(amps_per_node) as usize
}

/// Some neighbouring nodes, aligned so that two threads never write to one cache line.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(crate) struct Batch {
    /// When something next happens on any of the nodes.
    pub next: Nanos,
    /// How many messages wait for an AWT on any of them.
    pub queued: usize,
    pub inbox: Vec<Envelope>,
    common: Common,
    turn: Turn,
    /// Whether the nodes count what each workload does.
    counts_workloads: bool,
    first_node: usize,
    amps_per_node: u32,
    pub nodes: Vec<Node>,
    /// A copy of each [`Node::next`], so that idle nodes are passed over without being touched.
    due: Vec<Nanos>,
}

impl Batch {
    pub(crate) fn new(
        numbers: Range<usize>,
        system: &System,
        capacity: &Capacity,
        close_up: bool,
    ) -> Self {
        Self {
            next: Nanos::NEVER,
            common: Common::new(Leader::new(system, capacity)),
            first_node: numbers.start,
            amps_per_node: system.amps_per_node,
            due: vec![Nanos::NEVER; numbers.len()],
            nodes: numbers.map(|it| Node::new(it as u32, system, capacity, close_up)).collect(),
            ..Self::default()
        }
    }

    /// Delivers the posted messages and runs every node through `end`.
    pub(crate) fn run(&mut self, end: Nanos) {
        if self.inbox.is_empty() && self.next > end {
            return;
        }
        let mut inbox = std::mem::take(&mut self.inbox);
        for envelope in &inbox {
            self.lead_through(envelope.arrives);
            self.receive(envelope);
        }
        inbox.clear();
        self.inbox = inbox;

        self.lead_through(end);
        let (mut next, mut position) = (self.common.leader.next, 0);
        // A node that has been run is looked at again, for its new time.
        while let Some(ahead) = self.due[position..].iter().position(|&due| {
            next = if due > end { next.min(due) } else { next };
            due <= end
        }) {
            position += ahead;
            self.on_node(self.first_node + position, end, |_, _| {});
        }
        self.next = next;
    }

    /// Has the leader and its followers do all that is due on the leader up to and including `end`.
    #[inline]
    fn lead_through(&mut self, end: Nanos) {
        while self.common.leader.next <= end {
            let now = self.common.leader.next;
            match self.common.pop_shared_time() {
                Some(shared) => self.end_shared_time(&shared),
                None => self.take_turn(now),
            }
        }
    }

    /// Ends a shared time on its nodes. A node does all that is due at one instant together, so one
    /// that has more to do then gets a timer of its own.
    fn end_shared_time(&mut self, shared: &SharedTime) {
        let is_alone = self.common.leader.next > shared.ends;
        for &number in &shared.nodes {
            self.on_node(number, shared.ends - Nanos(1), |node, common| {
                match is_alone && node.next > shared.ends {
                    true => node.end_shared_time(shared, common),
                    false => node.take_over_time(shared, common),
                }
            });
        }
    }

    fn take_turn(&mut self, now: Nanos) {
        self.common.take_turn(&mut self.turn, || {
            let mut followers = Vec::with_capacity(self.nodes.len());
            followers
                .extend(self.nodes.iter().filter(|it| it.follows).map(|it| it.number as usize));
            followers
        });
        for (node, due) in self.nodes.iter_mut().zip(&mut self.due).filter(|(node, _)| node.follows)
        {
            if node.next < now {
                node.run_through(now - Nanos(1), &mut self.common);
            }
            node.repeat(&self.turn, &mut self.common);
            *due = node.next;
        }
    }

    /// Makes every node schedule its own tasks, so that they can be read or changed.
    fn dismiss_followers(&mut self) {
        if self.common.leader.followers > 0 {
            for (node, due) in self.nodes.iter_mut().zip(&mut self.due) {
                node.stop_following(&mut self.common);
                node.settle(&mut self.common);
                *due = node.next;
            }
        }
    }

    /// Moves the answers to `all`, and returns how many cohorts have ended since the last call.
    pub(crate) fn take_answers(&mut self, all: &mut Vec<Answer>) -> u64 {
        all.append(&mut self.common.answers);
        std::mem::take(&mut self.common.effort)
    }

    fn receive(&mut self, &Envelope { arrives, ref to, ref message }: &Envelope) {
        let first_amp = |node: usize| node as u32 * self.amps_per_node;
        let to = to.start.max(first_amp(self.first_node))
            ..to.end.min(first_amp(self.first_node + self.nodes.len()));
        match *message {
            Message::Start(ref message) => self.start(message, to, arrives),
            Message::Copied(primary) => self.on_amps(&to, arrives, |node, common| {
                node.copied(primary, node.local(&to), common);
            }),
            Message::SpoolLimit(quota) => self.on_amps(&to, arrives, |node, _| {
                // Nothing is compared with the new limit until the size of the spool changes.
                node.spool.usage(quota, node.amps.len()).limit = quota.bytes_per_amp;
            }),
            Message::Capacity(ref capacity) => {
                self.dismiss_followers();
                self.common.leader.set_capacity(arrives, capacity);
                self.on_amps(&to, arrives, |node, _| node.set_capacity(capacity));
            }
            Message::Unblock(request) => {
                self.on_amps(&to, arrives, |node, common| node.unblock(request, common));
            }
            Message::FreeSpool(request, before) => {
                self.on_request(request, arrives, |node, key, common| {
                    node.free_spool(key, before, arrives, common);
                });
            }
            Message::SetServiceClass(request, ref class) => {
                self.on_request(request, arrives, |node, key, common| {
                    node.act(arrives, common, |it, common| it.reassign(key, class, common));
                });
            }
            Message::Abort(request) => self.abort(request, to, arrives),
            Message::End(request) => self.forget(request, arrives),
        }
    }

    fn start(&mut self, message: &Arc<StepMessage>, amps: Range<u32>, now: Nanos) {
        let numbers = nodes_of(&amps, self.amps_per_node);
        let step = self.common.add_step(message, amps.clone());
        let key = self.common.steps[step].request;
        let request = &mut self.common.requests[key];
        let service_class = request.number_of(&message.service_class);
        request.has_spool_files |= message.spool.is_some_and(|spool| spool.quota.is_some());
        request.reach(numbers.start as u32..numbers.end as u32, |node| {
            let index = self.nodes[node as usize - self.first_node].keys.insert(key as u32) as u32;
            NodeRequest { node, index, service_class, ..NodeRequest::default() }
        });
        let is_on_all =
            self.nodes.len() > 1 && amps.len() == self.nodes.len() * self.amps_per_node as usize;
        let lead = is_on_all
            .then(|| self.common.lead_for(step, service_class, self.amps_per_node))
            .flatten();
        self.on_amps(&amps, now, |node, common| {
            if matches!(message.role, Role::Step { unblocks: true, .. }) {
                // The step gets the AWT that waited for its lock, as no queue is served in between.
                node.unblock(message.request, common);
            }
            node.start(step, lead.as_ref(), common);
        });
        if let Some(lead) = lead {
            self.common.lead(now, lead);
        }
    }

    fn abort(&mut self, request: ActiveId, amps: Range<u32>, now: Nanos) {
        for step in self.common.steps_of(request) {
            let Some(shared) = self.common.cancel_shared_time(step) else { continue };
            for &number in &shared.nodes {
                self.on_node(number, now, |node, common| node.take_over_time(&shared, common));
            }
        }
        self.on_request(request, now, |node, key, common| {
            node.act(now, common, |node, common| node.abort(key, common));
        });
        let mut waited = Nanos::ZERO;
        for step in self.common.steps_of(request) {
            let step = self.common.remove_step(step);
            // The wait of an AWT that stands in for a lock is part of the lock wait.
            if step.message.role != Role::Blocked {
                waited = waited.max(step.awt_wait());
            }
        }
        let report = Report::Stopped { amps: amps.len() as u32, waited };
        self.common.answers.push(Answer { at: now, node: self.first_node as u32, request, report });
    }

    /// Forgets a request that has no tasks.
    fn forget(&mut self, request: ActiveId, now: Nanos) {
        let Some(&key) = self.common.key_of.get(&request) else { return };
        if self.common.requests[key].has_spool_files || self.counts_workloads {
            self.on_request(request, now, |node, key, common| {
                node.count_cpu(key, common);
                node.free_all_spool(key, common);
            });
        }
        self.common.key_of.remove(&request);
        for part in &self.common.requests.remove(key).parts {
            self.nodes[part.node as usize - self.first_node].keys.remove(part.index as usize);
        }
    }

    /// Makes a change at `now` on each node that has any of `amps`.
    #[inline]
    fn on_amps(&mut self, amps: &Range<u32>, now: Nanos, change: impl Fn(&mut Node, &mut Common)) {
        for number in nodes_of(amps, self.amps_per_node) {
            self.on_node(number, now, |node, common| node.act(now, common, &change));
        }
    }

    /// Visits each node that a request has reached, with the request's key.
    #[inline]
    fn on_request(
        &mut self,
        request: ActiveId,
        now: Nanos,
        visit: impl Fn(&mut Node, usize, &mut Common),
    ) {
        let Some(&key) = self.common.key_of.get(&request) else { return };
        for position in 0..self.common.requests[key].parts.len() {
            let number = self.common.requests[key].parts[position].node as usize;
            self.on_node(number, now, |node, common| visit(node, key, common));
        }
    }

    /// Visits a node once it has done all that is due up to and including `now`.
    #[inline(always)]
    fn on_node(&mut self, number: usize, now: Nanos, visit: impl FnOnce(&mut Node, &mut Common)) {
        let node = &mut self.nodes[number - self.first_node];
        let queued = node.awts.queued;
        if node.next <= now {
            node.run_through(now, &mut self.common);
        }
        visit(node, &mut self.common);
        self.queued = self.queued + node.awts.queued - queued;
        self.due[number - self.first_node] = node.next;
    }
}
