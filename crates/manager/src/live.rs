//! The manager in a running service: one lock around the [`Core`](crate::Core), a clock, and threads.
//!
//! A [`Manager`] opens [`Session`]s, and a session admits requests. The answer is a [`Permit`], which
//! holds the request's slots until it is dropped, or a [`Refusal`](crate::Refusal) that names the rule.
//!
//! Every operation takes the lock once, lets the core decide, and notes the outcomes in a table of
//! requests. Wakers, sinks and `tracing` subscribers run only after the lock is released, so they may
//! call the manager. A slot passes straight from the request that ends to the first waiter that fits,
//! under the lock: no arrival can take it while that waiter's task is being woken.

mod clock;
#[cfg(feature = "tower")]
mod layer;
mod log;
mod manager;
#[cfg(test)]
mod models;
mod permit;
mod session;
mod shared;
mod sink;
mod snapshot;
mod state;
mod sync;
mod timer;
#[cfg(feature = "tracing")]
mod trace;

pub use ampgate_dbql::{Event, EventKind};
#[cfg(feature = "tower")]
pub use layer::{AdmissionLayer, AdmissionService};
pub use log::{LogError, LogStatus};
pub use manager::{Builder, DEFAULT_BACKLOG, Manager};
pub use permit::Permit;
pub use session::{Admit, Locks, Session};
pub use sink::{BinaryLog, Sink};
pub use snapshot::{RequestStatus, Snapshot};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct Guide;
