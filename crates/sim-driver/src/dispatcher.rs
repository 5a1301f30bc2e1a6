//! The dispatcher: it owns the manager, the sessions and the lock table, and drives the nodes.
//!
//! This file has the main loop and the order of things within an instant. A request's life is in
//! `admission`, `locking`, `stages` and `ending`, in that order.

mod actions;
mod active_request;
mod admission;
mod bounds;
mod closing;
mod ending;
mod locking;
mod slots;
mod stages;
mod stall;
mod watching;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ampgate::record::Recorder;
use ampgate::{Core, Query, Ruleset, SystemInfo};
use ampgate_awt_core::Limits;
use ampgate_dbql::Record;
use foldhash::HashMap;
use slotmap::SlotMap;

use actions::Actions;
use active_request::ActiveRequest;
use admission::OpenSession;
use locking::Locking;
use slots::SlotTrace;
use watching::Gauges;

use crate::arrivals::Arrivals;
use crate::cluster::Cluster;
use crate::model::{MAX_TIME, Scenario, System};
use crate::network::Network;
use crate::protocol::{ActiveId, Answer};
use crate::run::Run;
use crate::time::Nanos;
use crate::{Options, SimError};
use ampgate_dbql::{Event, EventKind};

pub(crate) struct Dispatcher<'s> {
    scenario: &'s Scenario,
    now: Nanos,
    /// Whether the present instant was left half done, so that the nodes could answer first.
    paused: bool,
    /// The moment at which the manager will move something in an otherwise frozen system.
    unblock_at: Option<Nanos>,
    /// How often the manager has been ticked.
    ticks: u64,
    core: Core<&'s Query>,
    cluster: Cluster,
    network: Network,
    arrivals: Arrivals<'s>,
    actions: Actions<'s>,
    sessions: HashMap<u64, OpenSession<'s>>,
    active: SlotMap<ActiveId, ActiveRequest<'s>>,
    /// The ends of parsing, and of steps that use no AMP.
    parsing: Timers,
    off_amp_ends: Timers,
    locking: Locking,
    gauges: Gauges,
    recorder: Recorder,
    records: Vec<Record>,
    events: Vec<Event>,
    slots: SlotTrace,
    /// The names of the workloads that have run, by `WDID`.
    workloads: Vec<Option<std::sync::Arc<str>>>,
}

/// Flights by the time at which something of theirs ends, and then by arrival.
#[derive(Default)]
struct Timers(BinaryHeap<Reverse<(Nanos, usize, ActiveId)>>);

impl Timers {
    #[inline]
    fn next(&self) -> Nanos {
        self.0.peek().map_or(Nanos::NEVER, |&Reverse((at, ..))| at)
    }

    fn set(&mut self, at: Nanos, request: &ActiveRequest) {
        self.0.push(Reverse((at, request.record, request.id)));
    }

    #[inline]
    fn pop_due(&mut self, now: Nanos) -> Option<ActiveId> {
        (self.next() <= now).then(|| self.0.pop())?.map(|Reverse((.., request))| request)
    }

    fn cancel(&mut self, request: ActiveId) {
        self.0.retain(|&Reverse((.., other))| other != request);
    }
}

fn awt_limits(rules: &Ruleset, system: &System) -> Result<Limits, SimError> {
    Limits::new(system.awts_per_amp, rules.settings().reserved_awts).map_err(|error| {
        SimError::Invalid { key: "awts_per_amp", problem: format!("does not fit: {error}") }
    })
}

impl<'s> Dispatcher<'s> {
    pub(crate) fn new(scenario: &'s Scenario, options: &Options) -> Result<Self, SimError> {
        let records = bounds::room_for_records(scenario)?;
        let system = &scenario.system;
        let system_info = SystemInfo {
            start: scenario.start,
            nodes: system.nodes,
            awts_per_amp: system.awts_per_amp,
        };
        let mut cluster =
            Cluster::new(system, awt_limits(&scenario.rules, system)?, options.threads);
        if options.trace_slots {
            cluster.nodes_mut().for_each(|node| node.awts.log.zoom_in());
        }
        Ok(Self {
            scenario,
            now: Nanos::ZERO,
            paused: true,
            unblock_at: None,
            ticks: 0,
            cluster,
            core: Core::new(scenario.rules.clone(), system_info),
            network: Network::new(system),
            arrivals: Arrivals::new(scenario),
            actions: Actions::new(scenario),
            sessions: HashMap::default(),
            active: SlotMap::default(),
            parsing: Timers::default(),
            off_amp_ends: Timers::default(),
            locking: Locking::default(),
            gauges: Gauges::default(),
            recorder: Recorder::default(),
            records,
            events: Vec::new(),
            slots: SlotTrace::new(options.trace_slots),
            workloads: Vec::new(),
        })
    }

    pub(crate) fn run(mut self) -> Result<Run, SimError> {
        self.slots.note_limits(self.now, &self.core);
        let (mut answers, mut ran) = (Vec::new(), Nanos::ZERO);
        while let Some(first) = self.next_moment() {
            if first > MAX_TIME.into() {
                return Err(SimError::TooLong);
            }
            // The manager and the DBA look at the nodes, which must then not be ahead of them.
            let end = self.network.horizon(first).min(self.deadline()).min(self.actions.next());
            let active = &self.active;
            ran = self.network.deliver(ran, end, &mut self.cluster, |id| {
                active.get(id)?.service_class_if_running()
            });
            self.cluster.run_through(ran, &mut answers);
            self.catch_up(ran, &mut answers)?;
        }
        Ok(self.close())
    }

    /// When the next thing happens anywhere, or `None` if the run is over or has stalled.
    fn next_moment(&mut self) -> Option<Nanos> {
        let certain = self.next_certain();
        self.unblock_at.take_if(|_| certain != Nanos::NEVER);
        let has_nothing_left =
            self.active.is_empty() && self.arrivals.next().min(self.actions.next()) == Nanos::NEVER;
        let is_over = has_nothing_left || (certain == Nanos::NEVER && !self.manager_will_unblock());
        (!is_over).then(|| certain.min(self.deadline()))
    }

    /// When the next thing happens anywhere, the manager's deadlines apart.
    #[inline]
    fn next_certain(&self) -> Nanos {
        self.cluster.next().min(self.network.next()).min(self.next_own())
    }

    /// When the dispatcher next has something to do, the manager's deadlines apart.
    #[inline]
    fn next_own(&self) -> Nanos {
        let timers =
            self.parsing.next().min(self.off_amp_ends.next()).min(self.locking.next_search);
        if self.paused {
            self.now
        } else {
            timers.min(self.arrivals.next()).min(self.actions.next())
        }
    }

    #[inline]
    fn deadline(&self) -> Nanos {
        self.core.next_deadline().map_or(Nanos::NEVER, |at| self.now.max(at.into()))
    }

    /// Goes through the instants of a window that the nodes have run.
    fn catch_up(&mut self, end: Nanos, answers: &mut Vec<Answer>) -> Result<(), SimError> {
        let mut unheard = &mut answers[..];
        loop {
            let answered = unheard.first().map_or(Nanos::NEVER, |answer| answer.at);
            let now = answered.min(self.next_own()).min(self.deadline());
            if now > end {
                break;
            }
            self.now = now;
            let (heard, later) =
                unheard.split_at_mut(unheard.iter().take_while(|answer| answer.at == now).count());
            unheard = later;
            self.handle_answers(heard);
            self.act()?;
            if self.paused {
                break;
            }
        }
        answers.clear();
        Ok(())
    }

    /// Does what is due now, one thing at a time, always the first in the order of an instant.
    fn act(&mut self) -> Result<(), SimError> {
        let mut ticked = false;
        loop {
            self.apply_notices();
            self.update_blockers();
            if let Some(request) = self.off_amp_ends.pop_due(self.now) {
                self.tasks_ended(request, 1);
                continue;
            }
            // With no latency, what was sent has effects at this same instant, and those come first.
            self.paused = self.network.next() <= self.now;
            if self.paused {
                return Ok(());
            } else if !ticked && self.deadline() <= self.now {
                self.count_tick()?;
                self.tick();
                ticked = true;
            } else if self.locking.search_is_due(self.now) {
                self.break_deadlocks();
            } else if let Some(command) = self.actions.pop_due(self.now) {
                self.carry_out(command)?;
            } else if self.admit_waiters() {
            } else if let Some(request) = self.parsing.pop_due(self.now) {
                self.submit(request);
            } else if self.arrivals.next() <= self.now {
                self.arrive()?;
            } else {
                return Ok(());
            }
        }
    }

    fn log(&mut self, kind: EventKind, query_id: Option<u64>, detail: String) {
        self.events.push(Event { at: self.now.into(), kind, query_id, rule: None, detail });
    }
}
