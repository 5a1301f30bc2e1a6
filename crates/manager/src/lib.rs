//! Rule-based admission control: classify, filter and throttle requests through one delay queue.
//!
//! - A [`Ruleset`] says which workload a request belongs to, what limits it meets, and what is done
//!   when it uses too much.
//! - A [`Source`] says who asks, and a [`Query`] what they ask.
//! - The [`Core`] applies the rules. It has no clock, thread or lock, so a simulation and a live
//!   service can share it.
//!
//! ```
//! use std::time::Duration;
//! use ampgate::core::{Admission, Notice, Submission};
//! use ampgate::{Core, Query, Ruleset, Site, Source};
//!
//! let rules = Ruleset::from_toml(
//!     r#"
//!     [[workload]]
//!     name = "Reports"
//!     match = { user = "report_*" }
//!     limit = 1
//!     "#,
//! )?;
//! let mut core = Core::new(rules.into(), Site::default());
//! let session = core.log_on(Source::user("report_7").into())?;
//! let at = Duration::from_secs;
//!
//! let first = core.submit(at(0), session, Query::default(), Submission::tagged(1));
//! let second = core.submit(at(2), session, Query::default(), Submission::tagged(2));
//! let (Admission::Started(first), Admission::Delayed(second)) = (first, second) else {
//!     unreachable!("the limit is 1");
//! };
//!
//! core.finish(at(10), first);
//! core.admit_waiters(at(10));
//! assert_eq!(core.poll(), Some(Notice::Started { id: second, tag: 2 }));
//! assert_eq!(core.finish(at(15), second).unwrap().delay, at(8));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod advice;
pub mod core;
pub mod file;
pub mod live;
pub mod ruleset;

pub use crate::core::{Core, Reason, Refusal, Site, Usage};
pub use ampgate_classify as classify;
pub use ampgate_classify::{Query, Source};
pub use ampgate_dbql as dbql;
pub use ampgate_throttle::Cause;
pub use file::Mistake;
pub use jiff;
pub use live::{BinaryLog, Locks, Manager, Permit, Session, Sink};
pub use ruleset::{Priority, Ruleset, RulesetFile};
