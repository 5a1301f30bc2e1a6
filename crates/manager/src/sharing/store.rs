//! What replicas tell each other through a store.

use std::sync::Arc;
use std::time::Duration;

/// Why an exchange failed. Its text reaches logs, so it must have no secret.
pub type StoreError = Box<dyn std::error::Error + Send + Sync>;

/// A table of what each replica holds of each counter, which all replicas can reach.
///
/// [`MemoryStore`](super::MemoryStore) is the model of what an implementation must do.
pub trait Store: Send + 'static {
    /// Applies an update and reads the news, in one atomic step. The manager calls this from a
    /// thread of its own, and stops waiting after [`Update::patience`].
    ///
    /// # Errors
    /// Fails if the store gave no answer. The update may have been applied all the same.
    fn exchange(&mut self, update: &Update) -> Result<News, StoreError>;
}

/// The name by which all replicas know a counter.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CounterName {
    /// The rule's kind and its name, with its letter case folded, as in `throttle database`.
    pub rule: Arc<str>,
    /// The tenant or other key, if the rule keeps a counter for each.
    pub key: Option<Arc<str>>,
}

/// What one replica holds and asks of one counter. A store only keeps it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Holding {
    /// The slots that the replica uses or may use. No other replica takes them.
    pub slots: u32,
    /// The fewest slots with which its heaviest waiter could start.
    pub least: u32,
    /// The slots that its requests could use now.
    pub need: u32,
    /// The slots that it would like to have in advance, counting those that it needs.
    pub want: u32,
    /// Its place in the line for turns: a time on the store's clock, in microseconds.
    pub since: u64,
}

/// What a replica tells the store.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Update {
    /// A random number that no other replica has.
    pub replica: u64,
    /// This counts the replica's updates from 1. One that a later update has overtaken is ignored.
    pub number: u64,
    /// The number of its last update that was answered, if its lease has not ended since. A store
    /// that does not have that update has lost data.
    pub confirmed: Option<u64>,
    /// How long the store keeps all the replica's holdings from now on. Zero gives them up.
    pub lease: Duration,
    /// Whether `holdings` replaces all that the replica had. Otherwise those that it omits remain.
    pub is_whole: bool,
    /// The holdings, to be applied in order. `None` removes one.
    pub holdings: Vec<(CounterName, Option<Holding>)>,
    /// How long the replica waits for the answer.
    pub patience: Duration,
}

/// What the store tells a replica.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct News {
    /// The store's clock.
    pub now: Duration,
    /// The time since the store last had no replica, or found that it had lost data.
    pub age: Duration,
    /// Whether the store had the [confirmed](Update::confirmed) update.
    pub is_intact: bool,
    /// What the other replicas hold, by their numbers. This lists the replica's counters that are
    /// in the update, and those in which another's holding has changed since its last update.
    pub counters: Vec<(CounterName, Vec<(u64, Holding)>)>,
}
