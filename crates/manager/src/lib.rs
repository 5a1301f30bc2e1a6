//! Rule-based admission control: classify, filter and throttle requests through one delay queue.
//!
//! - A [`Ruleset`] says which workload a request belongs to, what limits it meets, and what is done
//!   when it uses too much.
//! - A [`Source`] says who asks, and a [`Query`] what they ask.
//! - A [`Manager`] applies the rules in a running service. Its [`Session`]s admit requests. Each
//!   request holds its slots until its [`Permit`] is dropped.
//!
//! ```
//! use ampgate::{Manager, Query, Ruleset, Source};
//!
//! let manager = Manager::new(Ruleset::from_toml(
//!     r#"
//!     [[workload]]
//!     name = "Reports"
//!     match = { user = "report_*" }
//!     limit = 1
//!     "#,
//! )?);
//! let session = manager.log_on(Source::user("report_7"))?;
//!
//! let permit = session.admit_blocking(Query::default())?; // Or `admit(..).await`.
//! let refusal = session.try_admit(Query::default()).unwrap_err();
//! assert_eq!(refusal.to_string(), "rejected: throttle Reports is full");
//!
//! drop(permit);
//! assert!(session.try_admit(Query::default()).is_ok());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The decisions are the [`Core`]'s. It has no clock, thread or lock, so the simulation shares it.
//! The features `tower` and `tracing` add middleware and events.

pub mod core;
pub mod live;
pub mod record;

pub use crate::core::{Core, Reason, Refusal, SystemInfo, Usage};
pub use ampgate_classify as classify;
pub use ampgate_classify::{Query, Source};
pub use ampgate_dbql as dbql;
pub use ampgate_rules::{advice, file, route, ruleset};
pub use file::ConfigError;
pub use jiff;
pub use live::{BinaryLog, Locks, Manager, Permit, Session, Sink};
pub use ruleset::{Priority, Ruleset, RulesetFile};

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;
