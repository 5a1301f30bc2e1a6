//! Packed requests, from which a simulation makes each job when its request arrives.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::{LockMode, Query, Source};
use ampgate_dbql::Record;
use ampgate_sim_driver::model::{
    Amount, Amps, Counted, Job, Links, Lock, Request, Requests, Scheduled, Split, Spool, Stage,
    Step, TransactionMark,
};
use smallvec::SmallVec;

use super::fields::{pack_cases, pack_lists, pack_shared};
use super::{Pack, Packed, Packer, Unpacker, pack_fields};

/// Requests that each have a job of their own, as those of a log do.
///
/// A change copies all of them while a [`list`](Self::list) is alive, so drop that first.
#[derive(Default)]
pub(crate) struct PackedRequests {
    schedule: Arc<Packed<Scheduled>>,
    /// The estimates differ from request to request, so they are kept out of the shared queries.
    jobs: Arc<Packed<(Job, Option<Estimates>)>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Estimates {
    time: Duration,
    final_rows: u64,
    step_rows: u64,
}

impl Estimates {
    /// Takes the estimates out of a record, so that it decodes to a query that others share.
    pub(crate) fn take_from(record: &mut Record) -> Self {
        Self {
            time: take(&mut record.estimated_time).or_zero(),
            final_rows: take(&mut record.estimated_final_rows).or_zero(),
            step_rows: take(&mut record.estimated_step_rows).or_zero(),
        }
    }

    /// Returns a query with these estimates.
    pub(crate) fn given_to(self, query: &Query) -> Query {
        let Self { time: estimated_time, final_rows, step_rows } = self;
        Query { estimated_time, final_rows, step_rows, ..query.clone() }
    }
}

impl PackedRequests {
    /// Adds a request whose query is to have these estimates in place of its own.
    pub(crate) fn push(&mut self, request: &Scheduled, job: Job, estimates: Estimates) {
        let estimates = Some(estimates).filter(|it| *it != Estimates::default());
        Arc::make_mut(&mut self.schedule).push(request);
        Arc::make_mut(&mut self.jobs).push(&(job, estimates));
    }

    pub(crate) fn list(&self) -> Requests {
        let (schedule, jobs) = (self.schedule.clone(), self.jobs.clone());
        let job = move |index| {
            let (mut job, estimates) = jobs.get(index);
            if let Some(estimates) = estimates {
                job.query = Arc::new(estimates.given_to(&job.query));
            }
            Arc::new(job)
        };
        Requests::from_fn(schedule.len(), move |index| schedule.get(index), job)
    }

    pub(crate) fn id(&self, index: usize) -> u64 {
        self.schedule.get(index).id
    }

    pub(crate) fn set_schedule(&mut self, schedule: Packed<Scheduled>) {
        self.schedule = Arc::new(schedule);
    }

    pub(crate) fn change_schedule(&mut self, index: usize, change: impl FnOnce(&mut Scheduled)) {
        Arc::make_mut(&mut self.schedule).change(index, change);
    }

    /// Changes one job. Its query is shown without the estimates, which stay as they are.
    pub(crate) fn change_job(&mut self, index: usize, change: impl FnOnce(&mut Job)) {
        Arc::make_mut(&mut self.jobs).change(index, |(job, _)| change(job));
    }

    /// Changes every job as [`Self::change_job`] does, given its index.
    pub(crate) fn change_jobs(&mut self, mut change: impl FnMut(usize, &mut Job)) {
        Arc::make_mut(&mut self.jobs).change_all(|index, (job, _)| change(index, job));
    }
}

/// Returns a list of requests that each name their job by its index in `all`.
pub(crate) fn with_jobs_of(all: &Requests, requests: Packed<Request<usize>>) -> Requests {
    let (all, requests) = (all.clone(), Arc::new(requests));
    let schedule = requests.clone();
    Requests::from_fn(
        requests.len(),
        move |index| schedule.get(index).with_job(()),
        move |index| all.job(requests.get(index).job),
    )
}

pack_shared!(Source, Query, Links, [f64]);
pack_lists!(Vec<Stage>, SmallVec<[Step; 1]>);
pack_cases!(TransactionMark { 0 => Begin, 1 => End });
pack_cases!(Counted { 0 => Everywhere, 1 => ByProcedure, 2 => Nowhere });
pack_fields!(<J> Request { id, at, session, follows, transaction, links, job });
pack_fields!(Job {
    source,
    query,
    logged_workload,
    parse,
    counted,
    stages,
    first_phase,
    hot_amp,
    failure
});
pack_fields!(Estimates { time, final_rows, step_rows });
pack_fields!(Stage { steps, times });
pack_fields!(Step {
    amps,
    cpu,
    io,
    fixed_time,
    divided_time,
    split,
    redistribute,
    fallback,
    lock,
    spool
});
pack_fields!(Spool { bytes, writes, keep });
pack_fields!(Lock { table, mode, row });
pack_cases!(LockMode { 0 => Access, 1 => Read, 2 => Write, 3 => Exclusive });
pack_cases!(Amps { 0 => All, 1 => One(amp), 2 => Any(count), 3 => BySession, 4 => None });
pack_cases!(Split { 0 => Even, 1 => Uneven { skew, spread }, 2 => Listed { fractions, spread } });
pack_cases!(Amount {
    0 => Fixed(value), 1 => Exponential { mean }, 2 => Uniform { min, max },
    3 => LogNormal { mean, sigma }
});
