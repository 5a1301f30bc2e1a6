//! Where a ruleset sends requests, without simulating: one request with its reasons, a scenario's
//! requests, or a whole log against the workloads that it records.

mod reasons;
mod routes;
mod shifts;

pub use reasons::{Applied, Counted, PassedOver, Reasons};
pub use routes::{Route, routes};
pub use shifts::{Filtered, Share, Shift, Shifts};
