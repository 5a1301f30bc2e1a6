//! Concurrency counters that are granted together, with one delay queue.
//!
//! - A [`Throttle`] is a limit, on one counter or on one counter per key.
//! - A [`Need`] names a counter that a request must take. A request starts only when all its
//!   counters have room. A waiter holds nothing, and later waiters that fit go past it.
//! - A [`Policy`] can make the order fair. Each counter then shares its slots among the waiting
//!   [`Flow`]s, and keeps slots for a waiter that would otherwise always be passed.
//! - A [`Lease`] confines a counter to a part of its limit, so that several queues can share one.
//! - The [`DelayQueue`] keeps the counters and the waiters. It has no clock, thread or lock: time
//!   is an argument, and a [`Ticket`] names each request.
//!
//! ```
//! use std::time::Duration;
//! use ampgate_throttle::{Admission, DelayQueue, Need, Throttle};
//!
//! const SYSTEM: usize = 0;
//! const PER_USER: usize = 1;
//! let mut queue = DelayQueue::new([Throttle::delaying(2), Throttle::delaying(1)]);
//! let needs = |user| [Need::shared(SYSTEM), Need::keyed(PER_USER, user)];
//! let at = Duration::from_secs;
//!
//! // Ann's second request waits for her first, and Bob's goes past it.
//! let first = queue.submit(at(0), &needs("ann"), (), "first");
//! let second = queue.submit(at(1), &needs("ann"), (), "second");
//! let third = queue.submit(at(2), &needs("bob"), (), "third");
//! assert!(matches!(second, Admission::Delayed { throttle: PER_USER, .. }));
//! assert!(matches!(third, Admission::Started(_)));
//!
//! queue.finish(at(10), first.ticket().unwrap());
//! let started = queue.admit_next(at(10)).unwrap();
//! assert_eq!(queue.get(started), Some(&"second"));
//! assert_eq!(queue.wait(at(10), started).unwrap().total, at(9));
//! ```

mod counters;
mod fair;
mod heap;
mod lease;
mod queue;
mod ranking;
mod slab;
#[cfg(test)]
mod steps;
mod ticket_text;
mod types;
mod wait_tree;

pub use counters::Counter;
pub use lease::{Demand, LEASE_WAIT, Lease, Which};
pub use queue::DelayQueue;
pub use ticket_text::ParseTicketError;
pub use types::{
    Admission, Ended, Finished, Flow, Need, OverLimit, Policy, Precedence, Reason, Refusal,
    Throttle, Ticket, Wait,
};
