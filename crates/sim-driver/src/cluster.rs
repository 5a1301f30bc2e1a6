//! All the nodes, run window by window on one thread or several.
//!
//! Nothing sent now arrives before the latency has passed, so the nodes can run that far without
//! talking. They are cut into batches, one for each thread. A batch belongs to the dispatcher,
//! which lends it to its worker for each window that has enough work to pay for the loan.

mod governor;
mod worker;

use std::num::NonZeroUsize;
use std::ops::Range;
use std::time::Instant;

use ampgate_awt_core::WorkType;

use governor::Governor;
use worker::Worker;

use crate::model::System;
use crate::node::{Batch, Node, nodes_of};
use crate::protocol::{ActiveId, Answer, Capacity, Envelope, Used};
use crate::run::Effort;
use crate::time::Nanos;

/// How many cohorts must end in a window, for each batch, to outweigh lending the batches out.
const FULL_WINDOW: u64 = 16;
/// Threads that were asked for are used for this many windows before the governor has a say.
const FORCED_WINDOWS: u32 = 256;
/// By default there are at most this many threads, and each has at least this many nodes.
const AUTO_THREADS: usize = 8;
const AUTO_NODES_PER_THREAD: usize = 4;

#[derive(Debug, Default)]
pub(crate) struct Cluster {
    /// Each batch is boxed so that lending it moves a pointer. It is `None` only while it is lent.
    batches: Vec<Option<Box<Batch>>>,
    batch_size: usize,
    amps_per_node: u32,
    /// Each batch but the first has a worker, from the first full window on.
    workers: Vec<Worker<(Box<Batch>, Nanos)>>,
    governor: Governor,
    /// How many more full windows go to the workers, whatever that costs.
    forced_windows: u32,
    /// A moving average of the cohorts that end in a window, times four.
    recent_effort: u64,
    pub effort: Effort,
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

impl Cluster {
    pub(crate) fn new(
        system: &System,
        capacity: &Capacity,
        threads: Option<NonZeroUsize>,
        close_up: bool,
    ) -> Self {
        let nodes = system.nodes as usize;
        let automatic = || cores().min(AUTO_THREADS).min(nodes / AUTO_NODES_PER_THREAD).max(1);
        let batch_size = nodes.div_ceil(threads.map_or_else(automatic, NonZeroUsize::get));
        let batches = (0..nodes).step_by(batch_size).map(|first| {
            let numbers = first..(first + batch_size).min(nodes);
            Some(Box::new(Batch::new(numbers, system, capacity, close_up)))
        });
        Self {
            batches: batches.collect(),
            batch_size,
            amps_per_node: system.amps_per_node,
            forced_windows: threads.map_or(0, |_| FORCED_WINDOWS),
            ..Self::default()
        }
    }

    /// When something next happens on any node.
    pub(crate) fn next(&self) -> Nanos {
        self.batches().map(|batch| batch.next).min().unwrap_or(Nanos::NEVER)
    }

    /// How many messages wait for an AWT anywhere.
    pub(crate) fn queued(&self) -> usize {
        self.batches().map(|batch| batch.queued).sum()
    }

    /// Hands over a message that arrives in the next window, no earlier than the previous one.
    #[inline]
    pub(crate) fn post(&mut self, envelope: Envelope) {
        let batches = self.batches_of(&envelope.to);
        let copies = std::iter::repeat_n(envelope, batches.len());
        for (batch, envelope) in self.batches[batches].iter_mut().flatten().zip(copies) {
            batch.inbox.push(envelope);
        }
    }

    /// Runs every node through `end`, and adds their answers in order of time and node.
    pub(crate) fn run_through(&mut self, end: Nanos, answers: &mut Vec<Answer>) {
        self.effort.windows += 1;
        let full = self.batches.len() > 1
            && self.recent_effort >= 4 * FULL_WINDOW * self.batches.len() as u64;
        let forced = full && self.forced_windows > 0;
        self.forced_windows -= u32::from(forced);
        let began = (full && !forced).then(Instant::now);
        if forced || (full && self.governor.wants_threads()) {
            self.run_on_workers(end, forced);
        } else {
            for batch in self.batches.iter_mut().flatten() {
                batch.run(end);
            }
        }

        let mut effort = 0;
        for batch in self.batches.iter_mut().flatten() {
            effort += batch.take_answers(answers);
        }
        answers.sort_by_key(|answer| (answer.at, answer.node));
        self.recent_effort = self.recent_effort * 3 / 4 + effort;
        if let Some(began) = began {
            self.governor.record(effort, began.elapsed());
        }
    }

    fn run_on_workers(&mut self, end: Nanos, forced: bool) {
        let [own, others @ ..] = &mut self.batches[..] else { return };
        if self.workers.is_empty() {
            let each_has_a_core = others.len() < cores();
            let run = |(batch, end): &mut (Box<Batch>, Nanos)| batch.run(*end);
            self.workers.resize_with(others.len(), || Worker::spawn(run, each_has_a_core));
        }
        for (worker, batch) in self.workers.iter().zip(&mut *others) {
            worker.lend((batch.take().expect("no batch is lent between windows"), end));
        }
        own.as_mut().expect("the first batch is never lent").run(end);
        for (worker, batch) in self.workers.iter_mut().zip(others) {
            // A worker that has not even begun has no core, so it is faster to do its work here.
            if !forced && let Some((untouched, _)) = worker.take_back() {
                batch.insert(untouched).run(end);
            } else {
                *batch = Some(worker.wait().0);
                self.effort.worker_batches += 1;
            }
        }
    }

    /// Returns the first of `amps` that is in flow control for this type.
    pub(crate) fn refusing(&self, amps: &Range<u32>, work_type: WorkType) -> Option<u32> {
        nodes_of(amps, self.amps_per_node).find_map(|number| {
            let node =
                &self.batches[number / self.batch_size].as_ref()?.nodes[number % self.batch_size];
            let amp = node.awts.refusing(node.local(amps), work_type)?;
            Some(number as u32 * self.amps_per_node + amp as u32)
        })
    }

    /// Returns what a request's finished phases have used. `amps` covers those that it has reached.
    ///
    /// The nodes may be ahead of the dispatcher, which changes nothing for a request with no tasks.
    pub(crate) fn used(&self, request: ActiveId, amps: &Range<u32>) -> Used {
        let mut used = Used::default();
        for batch in self.batches[self.batches_of(amps)].iter().flatten() {
            batch.add_used(request, &mut used);
        }
        used
    }

    /// Returns the CPU of a request's busiest AMP. The arguments are those of [`Self::used`].
    pub(crate) fn max_amp_cpu(&self, request: ActiveId, amps: &Range<u32>) -> f64 {
        let batches = self.batches[self.batches_of(amps)].iter().flatten();
        batches.map(|batch| batch.max_amp_cpu(request)).fold(0.0, f64::max)
    }

    /// Returns the CPU that each node has handed out up to `now`. Nothing may be due before then.
    pub(crate) fn cpu_handed_out(&mut self, now: Nanos) -> Vec<f64> {
        self.batches_mut().flat_map(|batch| batch.cpu_handed_out(now)).collect()
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.batches().flat_map(|batch| &batch.nodes)
    }

    pub(crate) fn nodes_mut(&mut self) -> impl Iterator<Item = &mut Node> {
        self.batches_mut().flat_map(|batch| &mut batch.nodes)
    }

    fn batches_of(&self, amps: &Range<u32>) -> Range<usize> {
        nodes_of(amps, self.amps_per_node * self.batch_size as u32)
    }

    pub(crate) fn batches_mut(&mut self) -> impl Iterator<Item = &mut Batch> {
        self.batches.iter_mut().flatten().map(|batch| &mut **batch)
    }

    pub(crate) fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.batches.iter().flatten().map(|batch| &**batch)
    }
}
