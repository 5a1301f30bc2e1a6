//! The manager as a state machine, with no clock, thread or lock.

// These modules have data and decisions, and know nothing of `Core`.
mod active_rules;
mod average;
mod checks;
mod events;
mod keys;
mod meters;
mod names;
mod outcome;
mod request;
mod sample;
mod sessions;
mod skew;
mod states;
mod timer;
mod watch_list;
mod window;
mod workloads;

// `machine` defines `Core`. The others add methods to it, sorted by who calls them.
mod closing;
mod commands;
mod completion;
#[cfg(feature = "http")]
mod congestion;
mod express;
mod flex;
mod forecast;
mod inspect;
mod leasing;
mod machine;
mod metering;
mod readings;
mod simulation;
mod time;
mod waiting;
mod watch;

pub(crate) use active_rules::Role;
pub use active_rules::SystemInfo;
pub use ampgate_rules::route::Counted;
pub use ampgate_throttle::{ParseTicketError as ParseRequestIdError, Ticket as RequestId};
pub use checks::Usage;
pub use commands::CommandError;
#[cfg(feature = "http")]
pub(crate) use congestion::Congestion;
pub use inspect::{Allocation, Claim, CounterStatus, Demotion, ServiceClass, WorkloadStatus};
pub(crate) use leasing::SharedCounter;
pub use machine::Core;
pub use names::NameId;
pub(crate) use names::NameTable;
pub use outcome::{Notice, Reason, Refusal, RequestOutcome};
pub use readings::{AmpReading, Readings, WorkloadReading};
pub use request::{Admission, Submission};
pub use sessions::SessionId;
