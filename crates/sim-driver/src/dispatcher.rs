//! The dispatcher: it owns the manager, the sessions and the lock table, and drives the nodes.
//!
//! This file has the main loop and the order of things within an instant. A request's life is in
//! `admission`, `locking`, `stages` and `ending`, in that order.

mod action_queue;
mod actions;
mod active_request;
mod admission;
mod bounds;
mod closing;
mod ending;
mod lock_waits;
mod locking;
mod output;
mod parts;
mod readings;
mod scheduling;
mod skew;
mod spool;
mod stages;
mod watching;

use std::sync::Arc;

use ampgate::core::Readings;
use ampgate::{Core, SystemInfo};
use ampgate_dbql::Outcome;
use foldhash::HashMap;
use slab::Slab;
use slotmap::SlotMap;

use action_queue::ActionQueue;
use active_request::{ActiveRequest, Manager, OpenSession};
use lock_waits::LockWaits;
pub(crate) use output::Output;
use parts::Whole;
use readings::CpuRead;

use crate::arrivals::ArrivalQueue;
use crate::cluster::Cluster;
use crate::model::{MAX_TIME, Scenario};
use crate::network::Network;
use crate::protocol::{ActiveId, Answer, Capacity};
use crate::run::Totals;
use crate::time::Nanos;
use crate::timers::Timers;
use crate::{Options, SimError};

pub(crate) struct Dispatcher<'s> {
    scenario: &'s Scenario,
    now: Nanos,
    /// Whether the present instant was left half done, so that the nodes could answer first.
    paused: bool,
    core: Manager<'s>,
    /// The manager's next deadline. It is asked for only where it can have changed.
    deadline: Nanos,
    cluster: Cluster,
    /// What the nodes were last told that they may hand out.
    capacity: Arc<Capacity>,
    network: Network,
    arrivals: ArrivalQueue<'s>,
    actions: ActionQueue<'s>,
    sessions: HashMap<u64, OpenSession<'s>>,
    active: SlotMap<ActiveId, ActiveRequest<'s>>,
    /// The active requests that have started.
    started: Slab<ActiveId>,
    /// Whether a new ruleset may have changed the counters for which requests wait.
    has_new_rules: bool,
    /// The active calls and load jobs, by `QueryID`.
    wholes: HashMap<u64, Whole>,
    /// When each request that is being parsed is ready for the rules.
    parsing: Timers<ActiveId>,
    /// When each step that uses no AMP ends, and when each held answer is given.
    off_amp_ends: Timers<ActiveId>,
    locks: LockWaits,
    readings: Readings,
    cpu_read: CpuRead,
    /// Whether any ruleset of the run has an exception on skew.
    tests_skew: bool,
    /// The moment at which the manager will move something in an otherwise frozen system.
    unblock_at: Option<Nanos>,
    arrived: usize,
    /// The passes through the two main loops, which pace the reports of progress.
    passes: u64,
    ticks: u64,
    output: Output<'s>,
}

impl<'s> Dispatcher<'s> {
    pub(crate) fn new(
        scenario: &'s Scenario,
        options: &Options,
        arrivals: ArrivalQueue<'s>,
        output: Output<'s>,
    ) -> Self {
        let Scenario { start, ref system, .. } = *scenario;
        let info = SystemInfo { start, nodes: system.nodes, awts_per_amp: system.awts_per_amp };
        let core = Core::new(scenario.rules.clone(), info);
        let mut exceptions = scenario.rulesets().flat_map(|rules| rules.exceptions());
        let capacity = scheduling::capacity(&core, system);
        Self {
            scenario,
            now: Nanos::ZERO,
            paused: true,
            cluster: Cluster::new(system, &capacity, options.threads, options.awt_close_up),
            capacity: Arc::new(capacity),
            core,
            deadline: Nanos::ZERO,
            network: Network::new(system),
            arrivals,
            actions: ActionQueue::new(scenario),
            sessions: HashMap::default(),
            active: SlotMap::default(),
            started: Slab::new(),
            has_new_rules: false,
            wholes: HashMap::default(),
            parsing: Timers::default(),
            off_amp_ends: Timers::default(),
            locks: LockWaits::default(),
            readings: Readings::default(),
            cpu_read: CpuRead { at: Nanos::ZERO, by_node: vec![0.0; system.nodes as usize] },
            tests_skew: exceptions.any(|exception| exception.when.cpu_skew.is_some()),
            unblock_at: None,
            arrived: 0,
            passes: 0,
            ticks: 0,
            output,
        }
    }

    pub(crate) fn run(mut self) -> Result<Totals, SimError> {
        self.output.note_limits(self.now, &self.core);
        // The nodes count what each workload does only from their first reading on.
        self.read_interval();
        self.renew_deadline();
        let mut answers = Vec::new();
        let mut ran = Nanos::ZERO;
        while let Some(first) = self.next_moment()? {
            self.count_pass()?;
            if first > MAX_TIME.into() {
                return Err(SimError::TooLong);
            }
            // Samples and actions look at the nodes, so the window ends at the next of them.
            let end = self.network.horizon(first).min(self.deadline).min(self.actions.next());
            let active = &self.active;
            ran = self.network.deliver(ran, end, &mut self.cluster, |id| {
                active.get(id)?.service_class_if_running()
            });
            self.cluster.run_through(ran, &mut answers);
            self.catch_up(ran, &mut answers)?;
        }
        self.close()
    }

    /// When the next thing happens anywhere, or `None` if the run is over or has stalled.
    fn next_moment(&mut self) -> Result<Option<Nanos>, SimError> {
        let certain = self.next_certain();
        if let Some(error) = self.arrivals.error.take() {
            return Err(error);
        }
        self.unblock_at.take_if(|_| certain != Nanos::NEVER);
        let has_nothing_left = self.active.is_empty()
            && self.arrivals.is_empty()
            && self.actions.next() == Nanos::NEVER;
        let is_over = has_nothing_left || (certain == Nanos::NEVER && !self.manager_will_unblock());
        Ok((!is_over).then(|| certain.min(self.deadline)))
    }

    /// When the next thing happens anywhere, apart from the manager's deadlines.
    #[inline]
    fn next_certain(&mut self) -> Nanos {
        let others = self.cluster.next().min(self.network.next()).min(self.next_timer());
        self.arrivals.read_through(others);
        others.min(self.arrivals.next())
    }

    /// When the dispatcher next acts, apart from arrivals and the manager's deadlines.
    #[inline]
    fn next_timer(&self) -> Nanos {
        if self.paused {
            return self.now;
        }
        let timers = self.parsing.next().min(self.off_amp_ends.next());
        timers.min(self.locks.next_search.unwrap_or(Nanos::NEVER)).min(self.actions.next())
    }

    #[inline]
    fn renew_deadline(&mut self) {
        self.deadline = self.core.next_deadline().map_or(Nanos::NEVER, |at| self.now.max(at.into()))
    }

    /// Moves on to the last moment at which a node did anything, even if it gave no answer.
    fn catch_up_with_nodes(&mut self) {
        self.now = self.cluster.nodes().map(|node| node.now).fold(self.now, Nanos::max);
    }

    /// Goes through the instants of a window that the nodes have run.
    fn catch_up(&mut self, end: Nanos, answers: &mut Vec<Answer>) -> Result<(), SimError> {
        let mut pending = &mut answers[..];
        loop {
            self.arrivals.read_through(end);
            let answered = pending.first().map_or(Nanos::NEVER, |answer| answer.at);
            let now = answered.min(self.next_timer()).min(self.arrivals.next()).min(self.deadline);
            if now > end {
                break;
            }
            self.now = now;
            let count = pending.iter().take_while(|answer| answer.at == now).count();
            let (present, later) = pending.split_at_mut(count);
            pending = later;
            self.handle_answers(present);
            self.act()?;
            if self.paused {
                break;
            }
        }
        answers.clear();
        Ok(())
    }

    /// Does all that is due now. Each pass does the one thing that comes first within an instant.
    fn act(&mut self) -> Result<(), SimError> {
        let mut ticked = false;
        loop {
            self.count_pass()?;
            self.apply_notices();
            self.update_blockers();
            if let Some(request) = self.off_amp_ends.pop_due(self.now) {
                match self.active[request].running().is_held {
                    true => self.answer(request, Outcome::Completed),
                    false => self.tasks_ended(request, 1),
                }
                continue;
            }
            self.renew_deadline();
            // With no latency, what was sent takes effect at this instant, and that comes first.
            self.paused = self.network.next() <= self.now;
            if self.paused {
                return Ok(());
            } else if !ticked && self.deadline <= self.now {
                self.count_tick()?;
                self.tick();
                ticked = true;
            } else if self.locks.search_is_due(self.now) {
                self.break_deadlocks();
            } else if let Some(command) = self.actions.pop_due(self.now) {
                self.carry_out(command);
            } else if self.admit_waiters() {
                continue;
            } else if let Some(request) = self.parsing.pop_due(self.now) {
                self.submit(request);
            } else if self.arrivals.next() <= self.now {
                self.check_room()?;
                self.arrive();
            } else {
                self.renew_deadline();
                return Ok(());
            }
        }
    }
}
