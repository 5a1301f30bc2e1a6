//! Rule-based admission control: classify, filter and throttle requests through one delay queue.
//!
//! - A [`Ruleset`] says which workload a request belongs to, which limits it meets, and what
//!   happens when it uses too much. It is read from TOML or compiled from a [`RulesetSpec`].
//! - A [`Source`] says who asks, and a [`Query`] says what they ask.
//! - A [`Manager`] applies the rules in a running service. Its [`Session`]s admit requests. Each
//!   request holds its slots until its [`Permit`] is dropped.
//!
//! ```
//! use ampgate::{Manager, Query, Ruleset, Source};
//!
//! let rules = r#"workload = [{ name = "Reports", match.user = "report_*", limit = 1 }]"#;
//! let manager = Manager::new(Ruleset::from_toml(rules)?);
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
//! The [`Core`] makes the decisions. It has no clock, thread or lock, so the simulation shares it.
//! With [`sharing`], a limit holds for all the replicas of a service together.
//!
//! The default features are `toml`, `log` (the binary log) and `advice`. The others are `serde`,
//! `schema`, `plan`, `decode`, `tower`, `http`, `metrics`, `tokio` and `tracing`.

pub mod core;
pub mod live;
pub mod record;
#[cfg(feature = "serde")]
mod serialize;
pub mod sharing;

pub use crate::core::{
    CommandError, Core, CounterStatus, Readings, Reason, Refusal, RequestId, SessionId, SystemInfo,
    Usage,
};
pub use ampgate_awt_core as awt;
pub use ampgate_classify::{self as classify, Query, Source};
pub use ampgate_dbql as dbql;
#[cfg(feature = "advice")]
pub use ampgate_rules::advice;
pub use ampgate_rules::{ConfigError, Ruleset, RulesetSpec, file, route, ruleset};
pub use jiff;
#[cfg(feature = "log")]
pub use live::BinaryLog;
pub use live::{Locks, Manager, Permit, Session, Sink};
pub use ruleset::Priority;

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/ruleset.md")]
struct RulesetPage;
