//! Sending a request's stages to the AMPs, and handling their answers.

use std::ops::Range;

use ampgate_awt_core::WorkType;
use ampgate_dbql::codes;

use super::Dispatcher;
use super::active_request::{ActiveRequest, Position};
use super::ending::{Ending, failure};
use crate::draw::{Draw, Purpose};
use crate::fractions::AmpFractions;
use crate::model::{Amps, Step};
use crate::protocol::{
    ActiveId, Answer, Message, Report, Resource, Role, SpoolWrite, StepId, StepMessage, Work,
    shifted,
};
use crate::time::{Nanos, SECOND};

impl ActiveRequest<'_> {
    /// Returns the draws of one step of a stage, which are the same each time that the stage runs.
    fn draw_of(&self, stage: usize, step: usize) -> Draw {
        self.incoming.draw.child(stage as u64).child(step as u64)
    }

    pub(super) fn hot_amp(&self, all: u32) -> Option<u32> {
        self.incoming.job.hot_amp.map(|amp| u32::from(amp) % all)
    }

    /// Returns the AMPs of one step of a stage, on a system that has `all` AMPs.
    pub(super) fn amps_of(&self, stage: usize, step: usize, all: u32) -> Range<u32> {
        let (first, count) = match self.incoming.job.stages[stage].steps[step].amps {
            Amps::All => (0, all),
            Amps::One(amp) => (amp, 1),
            Amps::BySession => ((self.incoming.session % u64::from(all)) as u32, 1),
            Amps::None => (0, 0),
            Amps::Any(count) => {
                // Whole blocks load all AMPs alike, while a random start would spare the outermost.
                let count = count.min(all);
                let draw = self.draw_of(stage, step).on(Purpose::Amps);
                let block =
                    self.hot_amp(all).map_or(draw.below(all.div_ceil(count)), |hot| hot / count);
                ((block * count).min(all - count), count)
            }
        };
        first..first + count
    }

    /// Makes a step's message, to which the caller adds the work.
    pub(super) fn message(&mut self, role: Role, due: Nanos) -> StepMessage {
        let request = self.id;
        let run = self.running();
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

fn fixed_time(step: &Step, amps: usize, draw: Draw) -> Nanos {
    let own_part = step.divided_time / amps.max(1) as f64;
    Nanos::round((draw.amount(Purpose::FixedTime, step.fixed_time) + own_part) * SECOND)
}

impl Dispatcher<'_> {
    /// Starts the stage at the request's position, or ends the request if it has none left.
    pub(super) fn begin_stage(&mut self, id: ActiveId) {
        let stage = self.active[id].running().position.stage;
        if self.waits_for_parts(id, stage) {
            return;
        }
        let request = &self.active[id];
        let job = &request.incoming.job;
        if stage == job.stages.len() {
            return self.end(id, Ending::Finished);
        }
        let phase = usize::from(job.first_phase) + stage;
        if let Some(ticket) = request.ticket.filter(|_| phase > 0 && job.query.utility.is_some()) {
            self.core.set_utility_phase(self.now.into(), ticket, phase);
            self.output.note_claims(self.now, request, &self.core);
        }
        self.lock_and_send(id, None);
    }

    /// Sends the present stage's steps. The first to use AMP `blocked_on` gets the AWT there.
    pub(super) fn send_stage(&mut self, id: ActiveId, mut blocked_on: Option<u32>) {
        let request = &mut self.active[id];
        let job = request.incoming.job.clone();
        let position = request.running().position;
        let steps = &job.stages[position.stage].steps;
        let locks = steps.iter().any(|step| step.lock.is_some());
        if steps.is_empty() {
            self.wait_off_amps(id, Nanos::ZERO);
        }
        for (index, step) in steps.iter().enumerate() {
            let request = &self.active[id];
            let amps = request.amps_of(position.stage, index, self.scenario.system.amps());
            let draw = request.draw_of(position.stage, index).child(position.repeat.into());
            if amps.is_empty() {
                self.wait_off_amps(id, fixed_time(step, amps.len(), draw));
                continue;
            }
            let unblocks = blocked_on.take_if(|amp| amps.contains(amp)).is_some();
            let role = Role::Step { fallback: step.fallback, locks, unblocks };
            self.send_work(id, step, amps, draw, role);
        }
        if let Some(amp) = blocked_on {
            self.network.send(self.now, amp..amp + 1, Message::Unblock(id));
        }
    }

    fn send_work(&mut self, id: ActiveId, step: &Step, amps: Range<u32>, draw: Draw, role: Role) {
        let request = &mut self.active[id];
        let job = request.incoming.job.clone();
        let mut message = request.message(role, self.now + self.network.latency);
        let hot_amp = || {
            let given = request.hot_amp(self.scenario.system.amps()).filter(|it| amps.contains(it));
            let draw = request.incoming.draw.on(Purpose::HotAmp);
            given.unwrap_or_else(|| amps.start + draw.below(amps.len() as u32))
        };
        message.fractions = AmpFractions::new(&step.split, amps.clone(), hot_amp, draw);
        message.work = Work {
            cpu: draw.amount(Purpose::Cpu, step.cpu) * SECOND,
            io: self.scenario.system.io_work(draw.amount(Purpose::Io, step.io)),
            fixed_time: fixed_time(step, amps.len(), draw),
        };
        let run = request.running();
        let settings = self.core.rules().settings();
        let phase = usize::from(job.first_phase) + run.position.stage;
        message.awts = match job.query.utility.and_then(|kind| settings.utility_awts(kind, phase)) {
            Some(awts) => awts.try_into().unwrap_or(u8::MAX),
            None => 1 + u8::from(step.redistribute),
        };
        if let Some(spool) = &step.spool {
            let bytes = draw.amount(Purpose::Spool, spool.bytes);
            run.spool.expect(bytes, spool.keep);
            let stage = if spool.keep { u64::MAX } else { run.position.serial };
            let quota = self.actions.spool_quota(&job.source.user);
            message.spool = Some(SpoolWrite { bytes, writes: spool.writes, stage, quota });
        }
        self.send_step(amps, message);
    }

    fn send_step(&mut self, amps: Range<u32>, message: StepMessage) {
        let run = self.active[message.request].running();
        run.outstanding += amps.len() as u32;
        run.active.insert(amps.clone());
        run.contact(&amps);
        self.cluster.effort.amp_tasks += amps.len() as u64;
        self.network.send(self.now, amps, Message::Start(message.into()));
    }

    fn wait_off_amps(&mut self, id: ActiveId, fixed_time: Nanos) {
        self.active[id].running().outstanding += 1;
        self.off_amp_ends.set(self.now + fixed_time, self.active[id].index as u64, id);
    }

    /// Sends a message to the nodes that have heard of a request, and says to how many AMPs.
    pub(super) fn tell_its_nodes(&mut self, id: ActiveId, message: Message) -> u32 {
        let amps = self.active[id].running().contacted.clone();
        if !amps.is_empty() {
            self.network.send(self.now, amps.clone(), message);
        }
        amps.len() as u32
    }

    /// Brings the use of a request that has no tasks up to date.
    pub(super) fn read_used(&mut self, id: ActiveId) {
        let run = self.active[id].running();
        run.used = self.cluster.used(id, &run.contacted);
    }

    /// Takes in the answers of one instant, request by request in order of arrival.
    #[inline]
    pub(super) fn handle_answers(&mut self, answers: &mut [Answer]) {
        answers.sort_by_key(|Answer { request, report, .. }| {
            let index = self.active.get(*request).map(|request| request.index);
            // A batch answers for its nodes together, so this order must not go by the node. As
            // everywhere in an instant, what ends comes before what begins.
            let turn = match report {
                Report::Done { .. } => 1,
                Report::Stopped { .. } => 2,
                Report::Spawn { .. } => 3,
                _ => 0,
            };
            (index, turn)
        });
        for answer in answers {
            self.handle_report(answer.request, &answer.report);
        }
    }

    fn handle_report(&mut self, id: ActiveId, report: &Report) {
        match *report {
            Report::Done { tasks, waited } => {
                self.active[id].running().note_awt_wait(waited);
                self.tasks_ended(id, tasks);
            }
            Report::Stopped { amps, waited } => {
                self.active[id].running().note_awt_wait(waited);
                self.await_amps(id, |left| left - amps);
            }
            Report::Spawn { primary, ref amps, work_type, work } => {
                self.send_copies(id, primary, amps.clone(), work_type, work);
            }
            Report::Copied { primary, ref amps } => {
                if self.active[id].service_class_if_running().is_some() {
                    self.network.send(self.now, amps.clone(), Message::Copied(primary));
                }
            }
            Report::Demoted(Resource::Cpu) => self.active[id].running().cpu_demotions += 1,
            Report::Demoted(Resource::Io) => self.active[id].running().io_demotions += 1,
            Report::Decayed(resource, level) => {
                // A change of class can reach an idle node after the request has ended.
                let Some(request) = self.active.get_mut(id) else { return };
                let worst = &mut request.running().decay[resource as usize];
                *worst = level.max(*worst);
            }
            Report::OutOfSpool { amp } => {
                let Some(request) = self.active.get(id) else { return };
                let user = &request.incoming.job.source.user;
                let text = format!("aborted: {user} is out of spool on AMP {amp}");
                self.abort(id, Some(failure(codes::OUT_OF_SPOOL, text)));
            }
            Report::Reopened { amp, work_type } => {
                self.network.retries.reopened(self.now, (amp, work_type))
            }
        }
    }

    /// An AMP's fallback is its counterpart on the next node, or the next AMP if there is one node.
    fn send_copies(
        &mut self,
        id: ActiveId,
        primary: StepId,
        amps: Range<u32>,
        work_type: WorkType,
        work: Work,
    ) {
        if self.active.get(id).and_then(ActiveRequest::service_class_if_running).is_none() {
            return;
        }
        let system = &self.scenario.system;
        let all = system.amps();
        let next = if system.nodes > 1 { system.amps_per_node } else { 1 };
        let wrap = (all - next).clamp(amps.start, amps.end);
        let parts = [(amps.start..wrap, next as i32), (wrap..amps.end, next as i32 - all as i32)];
        for (from, offset) in parts.into_iter().filter(|(from, _)| !from.is_empty()) {
            let due = self.now + self.network.latency;
            let message = self.active[id].message(Role::Copy { primary, offset }, due);
            self.send_step(shifted(from, offset), StepMessage { work_type, work, ..message });
        }
    }

    /// Counts tasks that have ended, and goes on to the next stage after the last of them.
    pub(super) fn tasks_ended(&mut self, id: ActiveId, tasks: u32) {
        let run = self.active[id].running();
        run.outstanding -= tasks;
        if run.outstanding > 0 || run.abort.is_some() {
            return;
        }
        run.awt_wait = run.awt_wait + std::mem::take(&mut run.stage_awt_wait);
        self.read_used(id);
        self.check_at_step_end(id);
        let Some(request) = self.active.get_mut(id) else { return };
        if request.service_class_if_running().is_none() {
            return;
        }
        let job = request.incoming.job.clone();
        let stages = &job.stages;
        let run = request.running();
        let Position { stage, repeat, serial, .. } = run.position;
        let (stage, repeat) =
            if repeat + 1 < stages[stage].times { (stage, repeat + 1) } else { (stage + 1, 0) };
        run.position = Position { stage, repeat, serial: serial + 1, locked: 0 };
        if run.spool.end_stage(run.used.spool) && stage < stages.len() {
            self.tell_its_nodes(id, Message::FreeSpool(id, serial));
        }
        self.begin_stage(id);
    }
}
