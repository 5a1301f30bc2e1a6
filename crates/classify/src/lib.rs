//! Classifies requests: tests them against criteria and filters, and chooses their workloads.
//!
//! - A [`Source`] says who asks, and a [`Query`] what they ask.
//! - [`Criteria`] say which requests a rule applies to.
//! - A [`Classifier`] holds many rules' criteria in evaluation order. It does the work on the
//!   source once per session, so that a request costs no allocation and no scan of the rules.
//!
//! Two features are on by default:
//!
//! - `plan` adds `Plan`, which reads EXPLAIN text into steps and a [`Query`].
//! - `prover` adds `Criteria::can_meet`, which proves that a rule hides another or never meets it.
//!   `RuleOrder` does so for a long list of rules.
//!
//! ```
//! use std::time::Duration;
//! use ampgate_classify::{Bounds, Choice, Classifier, Criteria, Criterion, Query, Source};
//!
//! let short_web = Criteria::all_of([
//!     Criterion::User(vec!["web_*".into()]),
//!     Criterion::EstimatedTime(Bounds::at_most(Duration::from_secs(1))),
//! ]);
//! let classifier = Classifier::new([short_web, Criteria::everything()]);
//!
//! let source = Source::user("WEB_07");
//! let shortlist = classifier.shortlist(&source);
//! let long = Query { estimated_time: Duration::from_secs(90), ..Query::default() };
//! assert_eq!(classifier.first(&shortlist, &source, &Query::default()), Choice::Rule(0));
//! assert_eq!(classifier.first(&shortlist, &source, &long), Choice::Rule(1));
//! ```

mod band;
mod classifier;
mod criteria;
mod describe;
mod field;
mod filter;
mod index;
mod ip;
mod kinds;
mod pattern;
#[cfg(feature = "plan")]
mod plan;
#[cfg(feature = "prover")]
mod relations;
mod request;
mod target;
mod truth;
mod utility;

pub use band::{BandError, BandLevels, BandPattern, QueryBand};
pub use classifier::{Choice, Classifier, Shortlist};
pub use criteria::{Criteria, Miss};
pub use field::{Bounds, Criterion, Field, Fields};
pub use filter::{Filter, FilterAction, Filters};
pub use ip::{IpPattern, IpPatternError};
pub use kinds::{Join, LockMode, Statement, TargetKind, UnknownKind, same_word};
pub use pattern::{Case, Pattern, fold};
#[cfg(feature = "plan")]
pub use plan::{Plan, PlanError, PlanLock, PlanStep, StepAmps};
#[cfg(feature = "prover")]
pub use relations::RuleOrder;
pub use request::{Query, RequestSpec, Source};
pub use target::{Target, TargetPattern};
pub use truth::Truth;
pub use utility::{Utility, UtilityKind, Variant};
