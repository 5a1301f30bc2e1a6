//! Sending a request's stages to the AMPs, and hearing how they went.

use std::ops::Range;

use ampgate_awt_core::WorkType;

use super::Dispatcher;
use super::active_request::{ActiveRequest, Position, SpoolSizes};
use super::ending::{self, Ending};
use crate::draw::{Draw, Purpose};
use crate::fractions::AmpFractions;
use crate::model::{Amps, Step};
use crate::protocol::{
    ActiveId, Answer, Message, NodeStepId, Report, Resource, Role, SpoolOrder, StepMessage, Work,
};
use crate::time::{Nanos, SECOND};

impl ActiveRequest<'_> {
    /// The draws of one step of a stage, which are the same each time that the stage runs.
    fn draw_of(&self, stage: usize, step: usize) -> Draw {
        self.incoming.draw.of(stage as u64).of(step as u64)
    }

    /// The AMPs of a step of a stage, on a system that has `all`.
    pub(super) fn amps_of(&self, stage: usize, step: usize, all: u32) -> Range<u32> {
        let (first, count) = match self.incoming.job.stages[stage].steps[step].amps {
            Amps::All => (0, all),
            Amps::One(amp) => (amp, 1),
            Amps::BySession => ((self.incoming.session % u64::from(all)) as u32, 1),
            Amps::None => (0, 0),
            Amps::Any(count) => {
                // Whole blocks load all AMPs alike, where any start would spare those at the ends.
                let count = count.min(all);
                let block = self.draw_of(stage, step).on(Purpose::Amps).below(all.div_ceil(count));
                ((block * count).min(all - count), count)
            }
        };
        first..first + count
    }

    /// An order with nothing to do yet.
    pub(super) fn order(&mut self, role: Role, due: Nanos) -> StepMessage {
        let (request, run) = (self.id, self.running());
        StepMessage {
            request,
            service_class: run.service_class,
            role,
            due,
            work_type: if run.expedited { WorkType::EXPEDITED } else { WorkType::NEW },
            awts: 1,
            work: Work::default(),
            fractions: AmpFractions::Equal(1.0),
            spool: None,
        }
    }
}

impl Dispatcher<'_> {
    /// Starts the stage at the request's position, or ends the request if it has none left.
    pub(super) fn begin_stage(&mut self, id: ActiveId) {
        let request = &mut self.active[id];
        let stage = request.running().position.stage;
        let job = &request.incoming.job;
        if stage == job.stages.len() {
            return self.end(id, Ending::Finished);
        }
        if let Some(ticket) = request.ticket.filter(|_| stage > 0 && job.query.utility.is_some()) {
            self.core.set_utility_phase(self.now.into(), ticket, stage);
            self.output.note_claims(self.now, request, &self.core);
        }
        self.lock_and_send(id, None);
    }

    /// Sends the present stage's steps. The first that runs on `blocked_on` takes over the AWT that waited there.
    pub(super) fn send_stage(&mut self, id: ActiveId, mut blocked_on: Option<u32>) {
        let request = &mut self.active[id];
        let job = request.incoming.job.clone();
        let position = request.running().position;
        let steps = &job.stages[position.stage].steps;
        if steps.is_empty() {
            self.wait_off_amps(id, Nanos::ZERO);
        }
        for (index, step) in steps.iter().enumerate() {
            let request = &self.active[id];
            let amps = request.amps_of(position.stage, index, self.scenario.system.amps());
            let draw = request.draw_of(position.stage, index).of(position.repeat.into());
            if amps.is_empty() {
                self.wait_off_amps(
                    id,
                    Nanos::round(draw.amount(Purpose::FixedTime, step.fixed_time) * SECOND),
                );
                continue;
            }
            let unblocks = blocked_on.take_if(|amp| amps.contains(amp)).is_some();
            let order = self.order_for(id, step, amps.clone(), draw, unblocks);
            self.send_order(amps, order);
        }
        if let Some(amp) = blocked_on {
            self.network.send(self.now, amp..amp + 1, Message::Unblock(id));
        }
    }

    fn order_for(
        &mut self,
        id: ActiveId,
        step: &Step,
        amps: Range<u32>,
        draw: Draw,
        unblocks: bool,
    ) -> StepMessage {
        let request = &mut self.active[id];
        let job = request.incoming.job.clone();
        let position = request.running().position;
        let locks = job.stages[position.stage].steps.iter().any(|step| step.lock.is_some());
        let phase_awts = job
            .query
            .utility
            .and_then(|kind| self.core.rules().settings().utility_awts(kind, position.stage));
        let spool = step.spool.as_deref().map(|spool| {
            let bytes = draw.amount(Purpose::Spool, spool.bytes);
            let planned = &mut request.running().spool.planned;
            *planned = (planned.0 + if spool.keep { bytes } else { 0.0 }, planned.1 + bytes);
            let stage = if spool.keep { u64::MAX } else { position.serial };
            SpoolOrder {
                bytes,
                writes: spool.writes,
                stage,
                quota: self.actions.spool_quota(&job.source.user),
            }
        });
        StepMessage {
            awts: phase_awts
                .map_or(1 + u8::from(step.redistribute), |awts| awts.try_into().unwrap_or(u8::MAX)),
            work: Work {
                cpu: draw.amount(Purpose::Cpu, step.cpu) * SECOND,
                io: self.scenario.system.io_work(draw.amount(Purpose::Io, step.io)),
                fixed_time: Nanos::round(draw.amount(Purpose::FixedTime, step.fixed_time) * SECOND),
            },
            fractions: AmpFractions::new(&step.split, amps, request.incoming.draw, draw),
            spool,
            ..request.order(
                Role::Step { fallback: step.fallback, locks, unblocks },
                self.now + self.network.latency(),
            )
        }
    }

    fn send_order(&mut self, amps: Range<u32>, order: StepMessage) {
        let run = self.active[order.request].running();
        run.outstanding += amps.len() as u32;
        run.active.insert(amps.clone());
        run.contacted.insert(amps.clone());
        self.cluster.effort.amp_tasks += amps.len() as u64;
        self.network.send(self.now, amps, Message::Start(order.into()));
    }

    fn wait_off_amps(&mut self, id: ActiveId, fixed_time: Nanos) {
        self.active[id].running().outstanding += 1;
        self.off_amp_ends.set(self.now + fixed_time, self.active[id].index, id);
    }

    /// Sends a message to every node that has heard of a request, and says how many those are.
    pub(super) fn tell_its_nodes(&mut self, id: ActiveId, message: Message) -> usize {
        let amps_per_node = self.scenario.system.amps_per_node;
        let mut amps_told = 0;
        for amps in self.active[id].running().contacted.whole_nodes(amps_per_node) {
            amps_told += amps.len();
            self.network.send(self.now, amps, message.clone());
        }
        amps_told / amps_per_node as usize
    }

    /// Takes in the answers of one instant, request by request in order of arrival.
    #[inline]
    pub(super) fn handle_answers(&mut self, answers: &mut [Answer]) {
        answers.sort_by_key(|Answer { report, .. }| {
            let request = report.request().and_then(|id| self.active.get(id));
            // As everywhere in an instant, what ends comes before what begins.
            (request.map(|request| request.index), matches!(report, Report::Spawn { .. }))
        });
        for answer in answers {
            self.handle_answer(&answer.report);
        }
    }

    fn handle_answer(&mut self, report: &Report) {
        match *report {
            Report::Done { request, waited, used, .. }
            | Report::Stopped { request, waited, used } => {
                let run = self.active[request].running();
                run.used.add(used);
                run.stage_awt_wait = run.stage_awt_wait.max(waited);
                match *report {
                    Report::Done { tasks, .. } => self.tasks_ended(request, tasks),
                    _ => self.node_stopped(request),
                }
            }
            Report::Spawn { request, primary, ref amps, work_type, work } => {
                self.send_copies(request, primary, amps.clone(), work_type, work);
            }
            Report::Copied { request, primary, ref amps } => {
                if self.active[request].service_class_if_running().is_some() {
                    self.network.send(self.now, amps.clone(), Message::Copied(primary));
                }
            }
            Report::Demoted { request, resource } => {
                let run = self.active[request].running();
                match resource {
                    Resource::Cpu => run.cpu_demotions += 1,
                    Resource::Io => run.io_demotions += 1,
                }
            }
            Report::OutOfSpool { request, amp } => {
                if let Some(active) = self.active.get(request) {
                    self.abort(
                        request,
                        Some(ending::out_of_spool(&active.incoming.job.source.user, amp)),
                    );
                }
            }
            Report::Reopened { amp, work_type } => self.network.reopened(self.now, amp, work_type),
        }
    }

    /// The fallback AMP has the same position on the next node, or with one node is the next AMP.
    fn send_copies(
        &mut self,
        id: ActiveId,
        primary: NodeStepId,
        amps: Range<u32>,
        work_type: WorkType,
        work: Work,
    ) {
        if self.active.get(id).and_then(ActiveRequest::service_class_if_running).is_none() {
            return;
        }
        let system = &self.scenario.system;
        let (all, step) = (system.amps(), if system.nodes > 1 { system.amps_per_node } else { 1 });
        let wrap = (all - step).clamp(amps.start, amps.end);
        for (from, offset) in
            [(amps.start..wrap, step as i32), (wrap..amps.end, step as i32 - all as i32)]
        {
            if !from.is_empty() {
                let order = self.active[id]
                    .order(Role::Copy { primary, offset }, self.now + self.network.latency());
                let to =
                    from.start.wrapping_add_signed(offset)..from.end.wrapping_add_signed(offset);
                self.send_order(to, StepMessage { work_type, work, ..order });
            }
        }
    }

    #[inline]
    pub(super) fn tasks_ended(&mut self, id: ActiveId, tasks: u32) {
        let run = self.active[id].running();
        run.outstanding -= tasks;
        if run.outstanding == 0 && run.abort.is_none() {
            self.stage_ended(id);
        }
    }

    fn stage_ended(&mut self, id: ActiveId) {
        let run = self.active[id].running();
        run.awt_wait = run.awt_wait + std::mem::take(&mut run.stage_awt_wait);
        self.check_at_step_end(id);
        let Some(request) =
            self.active.get_mut(id).filter(|request| request.service_class_if_running().is_some())
        else {
            return;
        };
        let job = request.incoming.job.clone();
        let stages = &job.stages;
        let run = request.running();
        let Position { stage, repeat, serial, .. } = run.position;
        let (stage, repeat) =
            if repeat + 1 < stages[stage].times { (stage, repeat + 1) } else { (stage + 1, 0) };
        run.position = Position { stage, repeat, serial: serial + 1, locked: 0 };
        if run.spool.end_stage(run.used.spool) && stage < stages.len() {
            self.tell_its_nodes(id, Message::FreeSpool { request: id, before_stage: serial });
        }
        self.begin_stage(id);
    }
}

impl SpoolSizes {
    /// Frees the spool whose last use was the stage that has ended, and says whether there was any.
    fn end_stage(&mut self, written: f64) -> bool {
        let (kept, planned) = std::mem::take(&mut self.planned);
        let passing = if planned > 0.0 {
            (written - self.written_before) * (1.0 - kept / planned)
        } else {
            0.0
        };
        let freed = std::mem::replace(&mut self.last_used, passing);
        self.peak = self.peak.max(written - self.freed);
        self.freed += freed;
        self.written_before = written;
        freed > 0.0
    }
}
