//! Messages on their way to the AMPs, and flow control.
//!
//! Whether an AMP refuses a message depends on its queue at the moment of arrival. While the queues
//! are too short for that to happen, messages are posted unchecked. Otherwise the window stops at
//! the arrival and the AMPs are asked, so all of them take an all-AMP message or none does.

mod retries;

use std::collections::VecDeque;
use std::sync::Arc;

use ampgate_awt_core::flow_control_depth;

use retries::{Retries, Retry};

use crate::cluster::Cluster;
use crate::model::System;
use crate::protocol::{ActiveId, Answer, Envelope, Message, Role, ServiceClass, StepMessage};
use crate::time::Nanos;

#[derive(Debug)]
pub(crate) struct Network {
    pub latency: Nanos,
    flow_control_depth: usize,
    /// The messages on their first try, in order of arrival.
    fresh: VecDeque<Envelope>,
    pub retries: Retries,
}

impl Network {
    pub(crate) fn new(system: &System) -> Self {
        Self {
            latency: system.latency.into(),
            flow_control_depth: flow_control_depth(system.nodes as usize),
            fresh: VecDeque::new(),
            retries: Retries::new(system),
        }
    }

    pub(crate) fn send(&mut self, now: Nanos, to: std::ops::Range<u32>, message: Message) {
        self.fresh.push_back(Envelope { arrives: now + self.latency, to, message });
    }

    /// When the next message arrives. Those that are sure to be refused again do not count.
    pub(crate) fn next(&self) -> Nanos {
        self.next_fresh().min(self.retries.next)
    }

    fn next_fresh(&self) -> Nanos {
        self.fresh.front().map_or(Nanos::NEVER, |envelope| envelope.arrives)
    }

    /// The last moment to which the nodes may run, if the next thing anywhere happens at `first`.
    #[inline]
    pub(crate) fn horizon(&self, first: Nanos) -> Nanos {
        // An AMP that leaves flow control wakes a sleeping message, which may be about to arrive.
        let lookahead = if self.retries.has_sleepers() { 0 } else { self.latency.0 };
        first + Nanos(lookahead.saturating_sub(1))
    }

    /// Posts the messages of a window that should end at `end`, and says where it does end.
    ///
    /// The nodes have run through `ran`. `service_class` gives a request's present service class,
    /// or `None` if it is being aborted.
    pub(crate) fn deliver(
        &mut self,
        ran: Nanos,
        mut end: Nanos,
        cluster: &mut Cluster,
        service_class: impl Fn(ActiveId) -> Option<ServiceClass>,
    ) -> Nanos {
        // A message adds at most one entry to an AMP's queue.
        let mut room = self.flow_control_depth.saturating_sub(cluster.queued());
        let mut posted = false;
        while self.next() <= end {
            let arrives = self.next();
            let is_retry = self.retries.next <= self.next_fresh();
            let refusable = is_retry || self.fresh.front().and_then(refusable_step).is_some();
            let must_ask = refusable && (room == 0 || is_retry);
            if must_ask && (posted || arrives != ran) {
                return arrives;
            }
            let envelope = match (is_retry, must_ask) {
                (true, _) => self.retry(cluster, &service_class),
                (false, true) => self.first_try(cluster, &service_class),
                (false, false) => self.fresh.pop_front(),
            };
            if must_ask {
                end = arrives;
            }
            if let Some(envelope) = envelope {
                room = room.saturating_sub(matches!(envelope.message, Message::Start(_)).into());
                posted = true;
                cluster.post(envelope);
            }
        }
        end
    }

    /// Takes the next fresh message, unless it is refused.
    fn first_try(
        &mut self,
        cluster: &Cluster,
        service_class: impl Fn(ActiveId) -> Option<ServiceClass>,
    ) -> Option<Envelope> {
        let envelope = self.fresh.pop_front()?;
        let Some(step) = refusable_step(&envelope) else { return Some(envelope) };
        let Some(amp) = cluster.refusing(&envelope.to, step.work_type) else {
            return Some(envelope);
        };
        if matches!(step.role, Role::Copy { .. }) && envelope.to.len() > 1 {
            // Each fallback copy is its own message. They travel together until one is refused.
            for amp in envelope.to.clone().rev() {
                self.fresh.push_front(Envelope { to: amp..amp + 1, ..envelope.clone() });
            }
        } else {
            let workload = service_class(step.request).map(|class| class.workload);
            self.retries.first_refusal(&envelope, step.clone(), amp, workload);
        }
        None
    }

    /// Takes the next message to be tried again, unless it is refused or no longer wanted.
    fn retry(
        &mut self,
        cluster: &Cluster,
        service_class: impl Fn(ActiveId) -> Option<ServiceClass>,
    ) -> Option<Envelope> {
        let retry = self.retries.pop()?;
        let service_class = service_class(retry.step.request);
        let refusing =
            service_class.and_then(|_| cluster.refusing(&retry.to, retry.step.work_type));
        if let Some(amp) = refusing {
            self.retries.refused(retry, amp);
            return None;
        }
        self.retries.ended(&retry);
        let Retry { arrives, to, mut step, .. } = retry;
        Arc::make_mut(&mut step).service_class = service_class?;
        Some(Envelope { arrives, to, message: Message::Start(step) })
    }

    /// Delivers what is still on its way when the run ends, so that every AWT is given back.
    pub(crate) fn flush(&mut self, now: Nanos, cluster: &mut Cluster, answers: &mut Vec<Answer>) {
        for envelope in self.fresh.drain(..) {
            cluster.post(Envelope { arrives: now, ..envelope });
        }
        cluster.run_through(now, answers);
    }
}

/// A step that has a lock, or waits for one, counts as being on its AMP already. Were it refused,
/// the waiters behind it could take every AWT before it came back.
#[inline]
fn refusable_step(envelope: &Envelope) -> Option<&Arc<StepMessage>> {
    let Message::Start(step) = &envelope.message else { return None };
    let on_its_amp = matches!(step.role, Role::Blocked | Role::Step { locks: true, .. });
    (step.awts > 0 && !on_its_amp).then_some(step)
}
