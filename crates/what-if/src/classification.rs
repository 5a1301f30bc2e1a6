//! Where a ruleset sends requests, found without simulating.
//!
//! [`ClassificationTrace`] explains one request, [`routes`] lists a scenario's work by workload,
//! and [`Reclassification`] compares a whole log with the workloads that it records.

mod reclassification;
mod routes;
mod trace;

pub use reclassification::{Filtered, LogPortion, Reclassification, Shift};
pub use routes::{Route, routes};
pub use trace::{AppliedFilter, AppliedLimit, ClassificationTrace, Reason};
