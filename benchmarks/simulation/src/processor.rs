//! One node's cores, for the NeXosim peer: equal shares per request, and at most one core for a
//! task.

use serde::{Deserialize, Serialize};

/// Events fall on whole nanoseconds, so a task this near its end is done.
const DONE: f64 = 1e-9;

/// A request's tasks all advance at one rate, so only its next task to end is kept up to date.
#[derive(Serialize, Deserialize)]
pub struct Processor {
    cores: f64,
    /// The cores of each request that has enough tasks to use them.
    share: f64,
    /// How many requests have each number of tasks, which gives `share` without sorting.
    with_tasks: Vec<u32>,
    // One entry for each request, in separate arrays so that the two passes over them are
    // vectorized.
    /// The CPU time that its next task still needs.
    left: Vec<f64>,
    tasks: Vec<f64>,
    /// Its session, and its tasks' demands, longest first.
    requests: Vec<(usize, Vec<f64>)>,
}

impl Processor {
    pub fn new(cores: u32, amps: usize) -> Self {
        let with_tasks = vec![0; amps + 1];
        Self {
            cores: cores.into(),
            share: 0.0,
            with_tasks,
            left: Vec::new(),
            tasks: Vec::new(),
            requests: Vec::new(),
        }
    }

    /// Starts a task for each of `demands`.
    pub fn start(&mut self, session: usize, mut demands: Vec<f64>) {
        demands.sort_unstable_by(|a, b| b.total_cmp(a));
        self.with_tasks[demands.len()] += 1;
        self.left.push(demands[demands.len() - 1]);
        self.tasks.push(demands.len() as f64);
        self.requests.push((session, demands));
    }

    /// Runs for `seconds`, and adds to `ended` the sessions whose last task ended.
    pub fn advance(&mut self, seconds: f64, ended: &mut Vec<usize>) {
        for (left, tasks) in self.left.iter_mut().zip(&self.tasks) {
            *left -= seconds * (self.share / tasks).min(1.0);
        }
        for index in (0..self.left.len()).rev() {
            if self.left[index] <= DONE {
                self.end_tasks(index, ended);
            }
        }
    }

    fn end_tasks(&mut self, index: usize, ended: &mut Vec<usize>) {
        let demands = &mut self.requests[index].1;
        let served = demands[demands.len() - 1] - self.left[index];
        self.with_tasks[demands.len()] -= 1;
        demands.pop();
        while demands.pop_if(|demand| *demand - served <= DONE).is_some() {}
        if let Some(next) = demands.last() {
            self.with_tasks[demands.len()] += 1;
            self.left[index] = next - served;
            self.tasks[index] = demands.len() as f64;
        } else {
            self.left.swap_remove(index);
            self.tasks.swap_remove(index);
            ended.push(self.requests.swap_remove(index).0);
        }
    }

    /// Divides the cores anew, and gives the seconds until the next task ends.
    pub fn reschedule(&mut self) -> Option<f64> {
        if self.left.is_empty() {
            return None;
        }
        // A request with fewer tasks than its share leaves the rest to the others.
        let (mut cores, mut requests) = (self.cores, self.left.len() as f64);
        for (tasks, &count) in self.with_tasks.iter().enumerate().skip(1) {
            if requests == 0.0 || tasks as f64 * requests > cores {
                break;
            }
            cores -= tasks as f64 * f64::from(count);
            requests -= f64::from(count);
        }
        self.share = if requests > 0.0 { cores / requests } else { self.cores };
        let per_share = self.share.recip();
        let ends = self
            .left
            .iter()
            .zip(&self.tasks)
            .map(|(left, tasks)| left * (tasks * per_share).max(1.0));
        Some(ends.fold(f64::INFINITY, |soonest, end| if end < soonest { end } else { soonest }))
    }
}
