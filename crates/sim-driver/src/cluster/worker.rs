//! A thread that works on whatever is lent to it, and gives it back.

use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, RecvError, Sender, TryRecvError, bounded};

/// These spins take about as long as waking a parked thread, which is longer than most windows.
const SPINS_BEFORE_PARKING: u32 = 2000;

/// Dropping a worker ends its thread and waits for it.
#[derive(Debug)]
pub(super) struct Worker<T> {
    lend: Sender<T>,
    /// The worker's end of `lend`, through which a loan is taken back.
    lent: Receiver<T>,
    returned: Receiver<T>,
    spins: u32,
    thread: Option<JoinHandle<()>>,
}

impl<T: Send + 'static> Worker<T> {
    pub(super) fn spawn(work: fn(&mut T), has_a_core: bool) -> Self {
        let spins = if has_a_core { SPINS_BEFORE_PARKING } else { 0 };
        let (lend, lent) = bounded::<T>(1);
        let (give_back, returned) = bounded(1);
        let loans = lent.clone();
        let thread = std::thread::spawn(move || {
            while let Ok(mut loan) = receive(&loans, spins) {
                work(&mut loan);
                if give_back.send(loan).is_err() {
                    break;
                }
            }
        });
        Self { lend, lent, returned, spins, thread: Some(thread) }
    }

    pub(super) fn lend(&self, loan: T) {
        self.lend.send(loan).expect("`self.lent` keeps the channel open");
    }

    /// Takes the loan back untouched, if the thread has not picked it up.
    pub(super) fn take_back(&self) -> Option<T> {
        self.lent.try_recv().ok()
    }

    /// Waits until the loan has been worked on. A panic on the thread is resumed here.
    pub(super) fn wait(&mut self) -> T {
        receive(&self.returned, self.spins).unwrap_or_else(|RecvError| {
            let panic = self.thread.take().and_then(|thread| thread.join().err());
            std::panic::resume_unwind(panic.expect("only a panic ends a thread that has a loan"))
        })
    }
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        // Closing the channel ends the thread's loop. `wait` has passed on any panic that matters.
        self.lend = bounded(0).0;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn receive<T>(channel: &Receiver<T>, spins: u32) -> Result<T, RecvError> {
    for _ in 0..spins {
        match channel.try_recv() {
            Ok(value) => return Ok(value),
            Err(TryRecvError::Empty) => std::hint::spin_loop(),
            Err(TryRecvError::Disconnected) => break,
        }
    }
    channel.recv()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "on the worker")]
    fn a_panic_reaches_the_dispatcher_instead_of_hanging_it() {
        let mut worker = Worker::spawn(|()| panic!("on the worker"), false);
        worker.lend(());
        worker.wait();
    }
}
