//! Limits that hold for all the replicas of a service together.
//!
//! A throttle or meter with `shared = true` needs a [`Store`] that every replica can reach. Give
//! the manager one in a [`Sharing`]. The crate `ampgate-redis` has one for Redis and Valkey, and
//! tests can use a [`MemoryStore`].
//!
//! ```
//! use ampgate::sharing::{MemoryStore, Sharing};
//! use ampgate::{Manager, Query, Ruleset, Source};
//!
//! let rules = Ruleset::from_toml("throttle = { name = 'Database', limit = 50, shared = true }")?;
//! assert!(Manager::builder(rules.clone()).try_start().is_err());
//!
//! let manager = Manager::builder(rules).share(Sharing::new(MemoryStore::new(), 8)).try_start()?;
//! let session = manager.log_on(Source::user("ann"))?;
//! let permit = session.admit_blocking(Query::default())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The store decides nothing. Each replica writes there how many slots of each counter it holds,
//! and reads in the same step what the others hold. It then admits no more than it wrote, and no
//! more than the others leave. Of two replicas that ask at once, the later thus sees the earlier.

mod division;
mod memory;
mod replica;
#[cfg(all(test, feature = "toml"))]
mod simulation;
mod stake;
mod stakes;
mod store;

use std::fmt;
use std::time::Duration;

pub use memory::MemoryStore;
pub(crate) use replica::Replica;
pub use store::{CounterName, Holding, News, Store, StoreError, Update};

use crate::{ConfigError, Ruleset};

/// The default for [`Sharing::lease`].
pub const DEFAULT_LEASE: Duration = Duration::from_secs(3);

const LEASES: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(200)..=Duration::from_secs(3600);

/// A store, and the terms on which a manager leases slots from it.
#[must_use]
pub struct Sharing {
    pub(crate) store: Box<dyn Store>,
    pub(crate) terms: Terms,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Terms {
    replicas: u32,
    lease: Duration,
    /// The most holdings in one update. More would keep the store busy for too long at a time.
    batch: usize,
}

impl Sharing {
    /// Shares limits through `store`. Give as `replicas` the most that run at once: while the store
    /// is of no use, each falls back to that fraction of every shared limit.
    pub fn new(store: impl Store, replicas: u32) -> Self {
        Self { store: Box::new(store), terms: Terms { replicas, lease: DEFAULT_LEASE, batch: 500 } }
    }

    /// Sets how long the store keeps the slots of a replica that it does not hear from. This is
    /// from 200 ms to an hour. Give all replicas the same.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.terms.lease = lease;
        self
    }
}

impl fmt::Debug for Sharing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sharing").field("terms", &self.terms).finish_non_exhaustive()
    }
}

impl Terms {
    pub(crate) fn check(self) -> Result<(), ConfigError> {
        if self.replicas == 0 {
            return Err(ConfigError::new("a limit is shared by at least 1 replica"));
        }
        let is_valid = LEASES.contains(&self.lease);
        if is_valid { Ok(()) } else { Err(ConfigError::new("a lease lasts from 200ms to 1h")) }
    }
}

/// Fails if the rules have a shared limit. A manager that has no store calls this.
pub(crate) fn check_unshared(rules: &Ruleset) -> Result<(), ConfigError> {
    let throttles = rules.throttles().iter().filter(|it| it.shared).map(|it| &it.name);
    let meters = rules.meters().iter().filter(|it| it.shared).map(|it| &it.name);
    let Some(name) = throttles.chain(meters).next() else { return Ok(()) };
    Err(ConfigError::new(format!(
        "`{name}` has `shared = true`, but the manager has no store; give it one with \
         `Builder::share`"
    )))
}

/// Where a replica's part of each shared limit comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
pub enum Mode {
    /// It has no lease and is asking for one, as at its start or after a pause. It admits nothing.
    Connecting,
    /// It leases slots by demand.
    Leasing,
    /// The store has been empty within the last lease, so other replicas may hold slots that it
    /// does not know of. The replica leases no more than its fallback share.
    Settling,
    /// Its lease has ended and the store does not answer. It admits up to its fallback share.
    CutOff,
}

/// How a manager is getting on with its store.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct SharingStatus {
    /// Where its slots come from.
    pub mode: Mode,
    /// How many exchanges with the store have failed since the start.
    pub failures: u64,
    /// Why the last exchange failed, if it did.
    pub error: Option<String>,
}
