//! The ways in which requests arrive.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use tokio::runtime::Builder;

use crate::gates::Gate;

const REQUESTS: usize = 256_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Load {
    /// One task runs alone.
    OneTask,
    /// Nobody waits for a slot, but two threads meet at every lock.
    TwoThreads,
    /// Most tasks wait. Each yields once while it has its slots. Two threads run them.
    Crowd,
}

impl Load {
    pub const ALL: [Self; 3] = [Self::OneTask, Self::TwoThreads, Self::Crowd];

    /// Returns the wall-clock nanoseconds for each request.
    pub fn time(self, gate: impl Gate) -> f64 {
        let gate = Arc::new(gate);
        let client = |number, clients| {
            let (gate, mut client) = (gate.clone(), gate.client(number));
            async move {
                for request in 0..REQUESTS / clients {
                    let _slots = gate.admit(&mut client, request).await;
                    if self == Self::Crowd {
                        tokio::task::yield_now().await;
                    }
                }
            }
        };
        let elapsed = match self {
            Self::OneTask => on_threads([client(0, 1)]),
            Self::TwoThreads => on_threads([client(0, 2), client(1, 2)]),
            Self::Crowd => {
                let mut runtime = Builder::new_multi_thread();
                let runtime =
                    runtime.worker_threads(2).on_thread_start(take_next_core).build().unwrap();
                let clients: Vec<_> = (0..64).map(|number| client(number, 64)).collect();
                let start = Instant::now();
                let tasks: Vec<_> = clients.into_iter().map(|task| runtime.spawn(task)).collect();
                tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
                start.elapsed()
            }
        };
        elapsed.as_secs_f64() * 1e9 / REQUESTS as f64
    }
}

/// Left alone, the system may keep two short-lived threads on one core, where they never meet.
fn take_next_core() {
    static TAKEN: AtomicUsize = AtomicUsize::new(0);
    if let Some(cores) = core_affinity::get_core_ids() {
        core_affinity::set_for_current(cores[TAKEN.fetch_add(1, Ordering::Relaxed) % cores.len()]);
    }
}

/// Runs each task on a thread and a runtime of its own.
fn on_threads<const N: usize>(tasks: [impl Future<Output = ()> + Send; N]) -> std::time::Duration {
    let tasks = tasks.map(|task| (Builder::new_current_thread().build().unwrap(), task));
    let start = Instant::now();
    std::thread::scope(|scope| {
        for (runtime, task) in tasks {
            // Unconstrained, so that the semaphores do not pay for yielding to the scheduler.
            let task = tokio::task::unconstrained(task);
            scope.spawn(move || {
                take_next_core();
                runtime.block_on(task);
            });
        }
    });
    start.elapsed()
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OneTask => "1 task",
            Self::TwoThreads => "2 threads",
            Self::Crowd => "64 tasks on 8 slots",
        })
    }
}
