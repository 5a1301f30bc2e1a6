//! Answers questions about a workload with Ampgate's simulation.
//!
//! - [`Summary`] gives a run's figures for each workload. [`folder`] stores a run, and a
//!   [`reader::RunReader`] reads one from memory or from its folder.
//! - [`replay::Replay`] turns a query log into a scenario. [`inspect`] and [`classification`]
//!   describe what a log contains.
//! - [`explain::Explanation`] shows where one request's time went, and [`compare::Comparison`]
//!   shows who gains and who pays between two runs.
//! - [`sweep::Plan`] runs every combination of some settings, and [`tune::Search`] finds changes
//!   that meet the goals.
//!
//! ```
//! use ampgate_sim_driver::file::{self, Overrides};
//! use ampgate_what_if::sweep::{Axis, Plan, RulesText, Subject};
//!
//! let text = r#"
//!     rules.workload = [
//!       { name = "Batch", match = { user = "etl" }, goal = { response = "25s", percent = 100 } },
//!     ]
//!     request = [{ user = "etl", count = 6, steps = [{ hold = "10s" }] }]
//! "#;
//! let scenario = file::load("six.toml".as_ref(), text, &file::read_text, &Overrides::default())?;
//! let subject = Subject { scenario, rules: RulesText::of_scenario(text)?, caveats: Vec::new() };
//!
//! let sweep = Plan::new(&subject, vec![Axis::limit("Batch=1..3")?], None)?.run(&subject, || {})?;
//! // The present configuration, which has no limit, is always run too.
//! let met = "Every goal is met in 2 of 4 configurations: Batch=3; Batch=unlimited.";
//! assert_eq!(sweep.findings, [met]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod by_name;
pub mod classification;
pub mod compare;
mod environment;
pub mod explain;
pub mod fidelity;
pub mod folder;
pub mod growth;
pub mod inspect;
mod intervals;
mod packed;
pub mod reader;
pub mod replay;
pub mod scale;
mod serde_as;
pub mod summary;
pub mod sweep;
pub mod timeline;
pub mod tune;
mod workload_ids;

pub use summary::Summary;
