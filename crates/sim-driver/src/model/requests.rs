//! The list of a scenario's scheduled requests.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::{Job, Request, Scheduled};

type ByIndex<T> = Arc<dyn Fn(usize) -> T + Send + Sync>;

/// The scheduled requests of a scenario. Collect them from an iterator, or convert a `Vec`.
///
/// A list can also [make each request on demand](Self::from_fn), so that millions of different jobs
/// need not be in memory at once. Making a job is the costly part, so ask only for the
/// [`schedule`](Self::schedule) where that is enough.
#[derive(Clone)]
pub struct Requests {
    len: usize,
    scheduled: ByIndex<Scheduled>,
    job: ByIndex<Arc<Job>>,
}

impl Requests {
    /// Returns a list that calls these functions with an index whenever it needs that request.
    /// Each must give the same value every time.
    pub fn from_fn(
        len: usize,
        scheduled: impl Fn(usize) -> Scheduled + Send + Sync + 'static,
        job: impl Fn(usize) -> Arc<Job> + Send + Sync + 'static,
    ) -> Self {
        Self { len, scheduled: Arc::new(scheduled), job: Arc::new(job) }
    }

    /// Returns the same requests with other jobs, and copies none of them. `change` is called with
    /// a request's index and its present job whenever that job is needed.
    #[must_use]
    pub fn with_jobs(&self, change: impl Fn(usize, &mut Arc<Job>) + Send + Sync + 'static) -> Self {
        let present = self.job.clone();
        let job = move |index| {
            let mut job = present(index);
            change(index, &mut job);
            job
        };
        Self { job: Arc::new(job), ..self.clone() }
    }

    /// Returns the same jobs on another schedule, which `scheduled` gives by their indexes.
    #[must_use]
    pub fn with_schedule(
        &self,
        scheduled: impl Fn(usize) -> Scheduled + Send + Sync + 'static,
    ) -> Self {
        Self { scheduled: Arc::new(scheduled), ..self.clone() }
    }

    /// Returns the number of requests.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns whether there is no request.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns the request at an index, without its job.
    ///
    /// # Panics
    /// May panic if the index is past the end.
    pub fn scheduled(&self, index: usize) -> Scheduled {
        (self.scheduled)(index)
    }

    /// Returns the job of the request at an index.
    ///
    /// # Panics
    /// May panic if the index is past the end.
    pub fn job(&self, index: usize) -> Arc<Job> {
        (self.job)(index)
    }

    /// Iterates over the requests, without their jobs.
    pub fn schedule(&self) -> impl DoubleEndedIterator<Item = Scheduled> + Clone {
        (0..self.len).map(|index| self.scheduled(index))
    }

    /// Iterates over the jobs, with one for each request.
    pub fn jobs(&self) -> impl Iterator<Item = Arc<Job>> + Clone {
        (0..self.len).map(|index| self.job(index))
    }

    /// Iterates over the whole requests.
    pub fn iter(&self) -> impl Iterator<Item = Request> + Clone {
        self.schedule().zip(self.jobs()).map(|(request, job)| request.with_job(job))
    }
}

impl From<Vec<Request>> for Requests {
    fn from(requests: Vec<Request>) -> Self {
        let requests = Arc::new(requests);
        let jobs = requests.clone();
        Self::from_fn(
            requests.len(),
            move |index| requests[index].with_job(()),
            move |index| jobs[index].job.clone(),
        )
    }
}

impl FromIterator<Request> for Requests {
    fn from_iter<I: IntoIterator<Item = Request>>(requests: I) -> Self {
        Vec::from_iter(requests).into()
    }
}

// The functions give the same values every time, so a panic leaves nothing half changed.
impl UnwindSafe for Requests {}
impl RefUnwindSafe for Requests {}

impl Default for Requests {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl fmt::Debug for Requests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
