//! Refused messages, and when each is tried again.
//!
//! The pause doubles up to a longest one, after which a message comes back once a period for ever.
//! Trying a long backlog of those would take quadratic time. So they sleep, sorted by their phase
//! in the period, beside the others for the same AMPs and work type, which all get the same answer.
//! When the AMP that last refused one of them reopens, they wake in turn until one is refused.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ampgate_awt_core::WorkType;
use foldhash::HashMap;
use smallvec::SmallVec;

use crate::awt_waits::AwtWaits;
use crate::model::System;
use crate::protocol::{Envelope, StepMessage};
use crate::time::Nanos;

/// One AMP's queue for one work type.
type Queue = (u32, WorkType);

/// Some neighbouring AMPs' queues for one work type.
type Destination = (Range<u32>, WorkType);

/// Retries ordered by their time or their phase, and then by their first refusal.
type Schedule = BTreeMap<(Nanos, u64), Box<Retry>>;

#[derive(Debug)]
pub(super) struct Retry {
    pub arrives: Nanos,
    pub to: Range<u32>,
    pub step: Arc<StepMessage>,
    number: u64,
    pause: Nanos,
    /// Whether it has slept. If it is not refused, the next sleeper is woken.
    was_woken: bool,
}

impl Retry {
    fn destination(&self) -> Destination {
        (self.to.clone(), self.step.work_type)
    }
}

/// The messages that sleep for one destination, of which there is at least one.
#[derive(Debug, Default)]
struct Sleepers {
    by_phase: Schedule,
    /// Whether they are listed under a queue that is in flow control. Otherwise one is awake.
    is_shut_out: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Retries {
    latency: Nanos,
    first_pause: Nanos,
    longest_pause: Nanos,
    period: Nanos,
    refused: u64,
    awake: Schedule,
    pub next: Nanos,
    asleep: HashMap<Destination, Sleepers>,
    /// The destinations whose sleepers wait for each queue to reopen.
    shut_out: HashMap<Queue, SmallVec<[Destination; 2]>>,
    /// Each refused message's wait, from when it was first due.
    pub waits: AwtWaits,
}

impl Retries {
    pub(super) fn new(system: &System) -> Self {
        Self {
            latency: system.latency.into(),
            first_pause: system.first_retry.into(),
            longest_pause: system.longest_retry.into(),
            period: Nanos::from(system.longest_retry) + system.latency.into(),
            next: Nanos::NEVER,
            ..Self::default()
        }
    }

    pub(super) fn has_sleepers(&self) -> bool {
        !self.asleep.is_empty()
    }

    pub(super) fn pop(&mut self) -> Option<Retry> {
        let (_, retry) = self.awake.pop_first()?;
        self.next = self.awake.first_key_value().map_or(Nanos::NEVER, |(&(arrives, _), _)| arrives);
        Some(*retry)
    }

    pub(super) fn first_refusal(
        &mut self,
        envelope: &Envelope,
        step: Arc<StepMessage>,
        amp: u32,
        workload: Option<u32>,
    ) {
        let Envelope { arrives, to, .. } = envelope.clone();
        self.refused += 1;
        let number = self.refused;
        self.waits.insert((step.request, number), step.due, workload);
        let retry = Retry { arrives, to, step, number, pause: Nanos::ZERO, was_woken: false };
        self.refused(retry, amp);
    }

    pub(super) fn refused(&mut self, mut retry: Retry, amp: u32) {
        retry.pause = (retry.pause + retry.pause).max(self.first_pause).min(self.longest_pause);
        retry.arrives = retry.arrives + retry.pause + self.latency;
        if retry.pause == self.longest_pause {
            let key = (self.phase(retry.arrives), retry.number);
            let sleepers = self.asleep.entry(retry.destination()).or_default();
            if !std::mem::replace(&mut sleepers.is_shut_out, true) {
                let queue = (amp, retry.step.work_type);
                self.shut_out.entry(queue).or_default().push(retry.destination());
            }
            sleepers.by_phase.insert(key, Box::new(retry));
        } else {
            self.schedule(Box::new(retry));
        }
    }

    /// Forgets a message that was taken, or is no longer wanted.
    pub(super) fn ended(&mut self, retry: &Retry) {
        self.waits.remove((retry.step.request, retry.number));
        if retry.was_woken {
            self.wake(retry.arrives, &retry.destination());
        }
    }

    /// Follows a queue's leaving flow control.
    pub(crate) fn reopened(&mut self, now: Nanos, queue: Queue) {
        for destination in self.shut_out.remove(&queue).into_iter().flatten() {
            self.asleep.get_mut(&destination).expect("nobody has woken").is_shut_out = false;
            self.wake(now, &destination);
        }
    }

    /// Wakes the sleeper whose try comes first from `now` on, unless it is sure to be refused.
    fn wake(&mut self, now: Nanos, destination: &Destination) {
        let phase = self.phase(now);
        let open = self.asleep.get_mut(destination).filter(|sleepers| !sleepers.is_shut_out);
        let Some(Sleepers { by_phase, .. }) = open else { return };
        let this_period =
            by_phase.range((phase, 0)..).find(|(key, retry)| key.0 > phase || retry.arrives <= now);
        let (sleeper, period_start) = match this_period {
            Some((&key, _)) => (by_phase.remove_entry(&key), now - phase),
            None => (by_phase.pop_first(), now - phase + self.period),
        };
        if by_phase.is_empty() {
            self.asleep.remove(destination);
        }
        if let Some(((its_phase, _), mut retry)) = sleeper {
            retry.arrives = period_start + its_phase;
            retry.was_woken = true;
            self.schedule(retry);
        }
    }

    fn schedule(&mut self, retry: Box<Retry>) {
        self.next = self.next.min(retry.arrives);
        self.awake.insert((retry.arrives, retry.number), retry);
    }

    fn phase(&self, moment: Nanos) -> Nanos {
        Nanos(moment.0 % self.period.0)
    }
}
