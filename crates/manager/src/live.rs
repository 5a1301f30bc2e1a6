//! The manager in a running service: a clock, threads and one lock around a [`Core`](crate::Core).
//!
//! A [`Manager`] opens [`Session`]s, and a session admits requests. The answer is a [`Permit`],
//! which holds the request's slots until it is dropped, or a [`Refusal`](crate::Refusal).
//!
//! Every operation takes the lock once, lets the core decide, and notes the outcomes in a table of
//! requests. Wakers, sinks, recorders of metrics and `tracing` subscribers run only after the lock
//! is released, so they may call the manager. A slot passes under the lock from the request that
//! ends to the next waiter, so no arrival can take it while that waiter's task is being woken.
//! While there is room to spare, the core hears of a request only once something depends on it.

mod backlog;
#[cfg(feature = "log")]
mod binary_log;
mod builder;
mod clock;
mod draft;
mod drain;
mod entry;
mod express;
mod hold;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "tower")]
mod layer;
mod leasing;
mod logger;
mod manager;
#[cfg(feature = "metrics")]
mod measure;
#[cfg(all(test, feature = "toml"))]
mod models;
mod parking;
mod permit;
mod recording;
#[cfg(feature = "toml")]
mod reload;
#[cfg(feature = "log")]
mod rotation;
mod running;
mod session;
mod shared;
mod sink;
mod snapshot;
mod state;
#[cfg_attr(test, path = "live/models/sync.rs")]
mod sync;
mod threads;
mod timer;
#[cfg(feature = "tokio")]
mod tokio_clock;
#[cfg(feature = "tracing")]
mod trace;
mod warning;

pub use ampgate_dbql::{Event, EventKind};
pub use backlog::{LogError, LogStatus};
#[cfg(feature = "log")]
pub use binary_log::BinaryLog;
pub use builder::{Builder, DEFAULT_BACKLOG, DEFAULT_BACKLOG_BYTES};
pub use clock::Clock;
pub use drain::{Drain, DrainError};
pub use hold::Hold;
#[cfg(feature = "tower")]
pub use layer::{AdmissionLayer, AdmissionService};
pub use manager::Manager;
pub use permit::Permit;
#[cfg(feature = "log")]
pub use rotation::Rotation;
pub use session::{Admit, Locks, Session};
pub use sink::Sink;
pub use snapshot::{RequestStatus, Snapshot};
#[cfg(feature = "tokio")]
pub use tokio_clock::TokioClock;

#[cfg(feature = "http")]
pub use self::http::{AdmittedBody, HttpLayer, HttpService};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct Guide;

#[cfg(all(doctest, feature = "http", feature = "tokio"))]
#[doc = include_str!("../../../docs/service.md")]
struct ServiceGuide;
