//! A multithreaded per-AMP simulation of a parallel database under Ampgate's rules.
//!
//! - A [`Scenario`] is a system, a ruleset and the work that arrives. [`mod@file`] reads one from
//!   TOML, and [`model`] has the parts for building one in code.
//! - [`simulate`] runs it. [`Options`] change what that costs, and never the result.
//! - A [`Run`] has a log record for each request, the events, and each AMP's use of worker tasks.
//! - A [`Simulation`] tells an [`Observer`] each result instead, and can take its requests from an
//!   iterator. Use it to show progress, to cancel, or to run more requests than fit in memory.
//!
//! ```
//! use std::{sync::Arc, time::Duration};
//!
//! use ampgate::{Ruleset, Source};
//! use ampgate_sim_driver::model::{Amount, Job, Request, Step, System};
//! use ampgate_sim_driver::{Options, Scenario, simulate};
//!
//! // Three requests arrive together. Each needs 40 s of CPU on four cores, and only one may run.
//! let rules = Ruleset::from_toml(r#"throttle = [{ name = "One", limit = 1 }]"#)?;
//! let step = Step { cpu: Amount::Fixed(40.0), ..Step::default() };
//! let job =
//!     Arc::new(Job::new(Arc::new(Source::user("report")), Arc::default(), vec![step.into()]));
//! let scenario = Scenario {
//!     requests: Arc::new(
//!         (1..=3).map(|id| Request::new(id, Duration::ZERO, job.clone())).collect(),
//!     ),
//!     ..Scenario::new(System::default(), Arc::new(rules))
//! };
//!
//! let run = simulate(&scenario, &Options::default())?;
//! let delays: Vec<_> = run.records.iter().map(|record| record.delay.delay_time()).collect();
//! assert_eq!(delays, [None, Some(10), Some(20)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod amp_set;
mod arrivals;
mod awt_waits;
mod cluster;
mod dispatcher;
mod draw;
mod error;
pub mod file;
mod fractions;
mod locks;
mod memory;
pub mod model;
mod network;
mod node;
mod observer;
mod protocol;
pub mod run;
mod scheduler;
mod simulation;
mod time;
mod timers;

pub use ampgate;
pub use ampgate_awt_core::{ByWorkType, Peaks, WorkType};
pub use ampgate_dbql::{Event, EventKind, Outcome, Record};

pub use arrivals::Successor;
pub use error::SimError;
pub use memory::{check_memory, check_memory_with};
pub use model::Scenario;
pub use observer::{Arrival, Observer, Progress};
pub use run::{Run, Totals};
pub use simulation::{Options, Simulation, simulate};
