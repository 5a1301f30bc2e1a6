//! What a node knows of one request: its terms, what it has used, and how it is stopped.

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::SmallVec;

use super::spool::SpoolFile;
use super::tasks::Cohort;
use super::{Node, NodeScratch};
use crate::protocol::{
    ActiveId, NodeStepId, Report, Resource, Role, ServiceClass, StepMessage, Used,
};
use crate::scheduler::{SchedulingParams, Tasks};
use crate::time::Nanos;

#[derive(Debug)]
pub(super) struct NodeRequest {
    pub request: ActiveId,
    service_class: ServiceClass,
    demoted: bool,
    /// The CPU and I/O of its finished phases.
    spent: (f64, f64),
    pub unreported: Used,
    pub parts: SmallVec<[NodeStepId; 4]>,
    pub spool: Vec<SpoolFile>,
}

impl NodeRequest {
    /// Its terms with a scheduler, given what its running tasks have used of that resource.
    #[inline]
    pub(super) fn params(&self, resource: Resource, in_progress: f64) -> SchedulingParams {
        let (class, allowance) = match (self.service_class.budget, resource) {
            (None, _) => (self.service_class.class, f64::INFINITY),
            (Some(budget), _) if self.demoted => (budget.demoted, f64::INFINITY),
            (Some(budget), Resource::Cpu) => {
                (self.service_class.class, budget.cpu - self.spent.0 - in_progress)
            }
            (Some(budget), Resource::Io) => {
                (self.service_class.class, budget.io - self.spent.1 - in_progress)
            }
        };
        SchedulingParams { class, allowance }
    }
}

/// Four running maxima, because one would make each comparison wait for the last.
#[inline]
fn largest(values: &[f64]) -> f64 {
    let larger = |a: f64, b: f64| if a > b { a } else { b };
    let (fours, rest) = values.as_chunks::<4>();
    let most =
        fours.iter().fold([0.0; 4], |most, four| std::array::from_fn(|i| larger(most[i], four[i])));
    most.iter().chain(rest).copied().fold(0.0, larger)
}

impl Node {
    /// The visit of the order's request, begun if this is its first order here.
    #[inline]
    pub(super) fn visit_for(&mut self, order: &StepMessage) -> usize {
        *self.visit_of.entry(order.request).or_insert_with(|| {
            let visit = self.visits.insert(NodeRequest {
                request: order.request,
                service_class: order.service_class,
                demoted: false,
                spent: (0.0, 0.0),
                unreported: Used::default(),
                parts: SmallVec::new(),
                spool: Vec::new(),
            });
            let row = visit * self.amps.len()..(visit + 1) * self.amps.len();
            match self.cpu_by_amp.get_mut(row.clone()) {
                Some(row) => row.fill(0.0),
                None => self.cpu_by_amp.resize(row.end, 0.0),
            }
            visit
        })
    }

    /// Adds a finished phase to its request's use.
    #[inline]
    pub(super) fn charge(&mut self, cohort: &Cohort, resource: Resource) {
        let part = &self.parts[cohort.part.0 as usize];
        let (visit, each) = (&mut self.visits[part.visit], part.work_of(cohort, resource));
        let all = each * f64::from(cohort.tasks());
        if resource == Resource::Io {
            visit.spent.1 += all;
            visit.unreported.io += all;
            return;
        }
        visit.spent.0 += all;
        visit.unreported.cpu += all;
        for cpu in &mut self.cpu_by_amp[part.visit * self.amps.len()..][cohort.amps()] {
            *cpu += each;
        }
    }

    /// Takes the visit's use to be reported, now that it has finished with `amps`.
    #[inline]
    pub(super) fn take_used(&mut self, visit: usize, amps: Range<usize>) -> Used {
        let max_amp_cpu = largest(&self.cpu_by_amp[visit * self.amps.len()..][amps]);
        Used { max_amp_cpu, ..std::mem::take(&mut self.visits[visit].unreported) }
    }

    /// The visit's unreported use, with that of its running tasks so far.
    pub(super) fn used_with_progress(&self, visit: usize) -> Used {
        let mut used = self.visits[visit].unreported;
        let mut by_amp: SmallVec<[f64; 64]> =
            self.cpu_by_amp[visit * self.amps.len()..][..self.amps.len()].into();
        for (cohort, done) in self.progress(visit, Resource::Cpu) {
            used.cpu += done * f64::from(cohort.tasks());
            by_amp[cohort.amps()].iter_mut().for_each(|cpu| *cpu += done);
        }
        used.max_amp_cpu = largest(&by_amp);
        used.io += self.in_progress(visit, Resource::Io);
        used
    }

    /// The visit's cohorts in one scheduler, each with what one of its tasks has had.
    fn progress(&self, visit: usize, resource: Resource) -> impl Iterator<Item = (&Cohort, f64)> {
        let scheduler = if resource == Resource::Cpu { &self.cpu } else { &self.io };
        scheduler.remaining(visit).map(move |(cohort, left)| {
            (cohort, (self.parts[cohort.part.0 as usize].work_of(cohort, resource) - left).max(0.0))
        })
    }

    fn in_progress(&self, visit: usize, resource: Resource) -> f64 {
        self.progress(visit, resource).map(|(cohort, done)| done * f64::from(cohort.tasks())).sum()
    }

    /// Takes a tactical request that passed its budget out of the tactical tier, on this node only.
    pub(super) fn demote(&mut self, visit: usize, resource: Resource, scratch: &mut NodeScratch) {
        self.visits[visit].demoted = true;
        self.renew_terms(visit);
        self.answer(Report::Demoted { request: self.visits[visit].request, resource }, scratch);
    }

    pub(super) fn set_service_class(&mut self, request: ActiveId, service_class: ServiceClass) {
        if let Some(&visit) = self.visit_of.get(&request) {
            self.visits[visit].service_class = service_class;
            self.renew_terms(visit);
        }
    }

    fn renew_terms(&mut self, visit: usize) {
        let params =
            |resource| self.visits[visit].params(resource, self.in_progress(visit, resource));
        let (cpu, io) = (params(Resource::Cpu), params(Resource::Io));
        self.cpu.reclassify(visit, cpu);
        self.io.reclassify(visit, io);
    }

    /// Gives back the AWT that waited for the request's lock, or takes its message out of the queue.
    pub(super) fn unblock(&mut self, request: ActiveId, scratch: &mut NodeScratch) {
        let Some(&visit) = self.visit_of.get(&request) else { return };
        let parts = &self.visits[visit].parts;
        if let Some(&part) =
            parts.iter().find(|part| self.parts[part.0 as usize].order.role == Role::Blocked)
        {
            self.drop_part(part, scratch);
        }
    }

    pub(super) fn abort(&mut self, request: ActiveId, scratch: &mut NodeScratch) {
        let (mut used, mut waited) = (Used::default(), Nanos::ZERO);
        if let Some(&visit) = self.visit_of.get(&request) {
            used = self.used_with_progress(visit);
            let running = self.cpu.remaining(visit).chain(self.io.remaining(visit));
            let mut running: Vec<Cohort> = running.map(|(cohort, _)| *cohort).collect();
            self.cpu.remove(visit);
            self.io.remove(visit);
            self.fixed_times.retain(|Reverse(fixed_time)| {
                let ours = self.parts[fixed_time.cohort.part.0 as usize].visit == visit;
                running.extend(ours.then_some(fixed_time.cohort));
                !ours
            });
            for cohort in running {
                let order = &self.parts[cohort.part.0 as usize].order;
                self.awts.release(cohort.amps(), order, order.awts);
            }
            while let Some(&part) = self.visits[visit].parts.last() {
                waited = waited.max(self.drop_part(part, scratch));
            }
            self.forget(request);
        }
        self.answer(Report::Stopped { request, waited, used }, scratch);
    }

    /// Ends the visit of a request that has no tasks here.
    #[inline]
    pub(super) fn forget(&mut self, request: ActiveId) {
        if let Some(visit) = self.visit_of.remove(&request) {
            for file in self.visits.remove(visit).spool {
                self.spool.free(&file);
            }
        }
    }
}
