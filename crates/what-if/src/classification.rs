//! Where a ruleset sends requests, without simulating: one request with its reasons, a scenario's
//! requests, or a whole log against the workloads that it records.

mod reclassification;
mod routes;
mod trace;

pub use reclassification::{Filtered, LogPortion, Reclassification, Shift};
pub use routes::{Route, routes};
pub use trace::{Applied, ClassificationTrace, Counted, PassedOver};
