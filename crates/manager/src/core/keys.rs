//! The keys by which a rule keeps separate counters.

use std::sync::Arc;

use foldhash::HashMap;
use slotmap::SlotMap;

slotmap::new_key_type! {
    /// Identifies the user, account, profile, application or address of some session.
    pub(super) struct KeyId;
}

/// Tells the counters of one throttle apart.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// A key of the request's source, which is looked up once, at logon.
    Source(KeyId),
    /// A key that no session keeps. It has an object or a query band, which can differ from request
    /// to request, or else its counter is leased and outlives its sessions.
    Text(Arc<str>),
    /// One replica's own counter, for a key or for all.
    OfReplica(ReplicaId, Option<Arc<Key>>),
}

/// Identifies a replica whose log is being replayed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ReplicaId(pub(super) u32);

impl ReplicaId {
    /// This stands for the sessions that name no replica, and for the counters that all share.
    pub(super) const NONE: Self = Self(0);

    /// Returns the key of this replica's own counter.
    pub(super) fn own(self, key: Option<Key>) -> Option<Key> {
        if self == Self::NONE { key } else { Some(Key::OfReplica(self, key.map(Arc::new))) }
    }
}

/// The replicas that sessions have named, numbered from 1. None is ever removed.
#[derive(Debug, Clone, Default)]
pub(super) struct Replicas {
    ids: HashMap<Arc<str>, ReplicaId>,
    names: Vec<Arc<str>>,
}

impl Replicas {
    pub(super) fn add(&mut self, name: &str) -> ReplicaId {
        self.ids.get(name).copied().unwrap_or_else(|| {
            let (name, id) = (Arc::<str>::from(name), ReplicaId(self.names.len() as u32 + 1));
            self.names.push(name.clone());
            self.ids.insert(name, id);
            id
        })
    }

    pub(super) fn last(&self) -> ReplicaId {
        ReplicaId(self.names.len() as u32)
    }

    pub(super) fn name(&self, id: ReplicaId) -> &Arc<str> {
        &self.names[id.0 as usize - 1]
    }
}

/// The keys of the sessions that exist. A key is removed with the last session that has it.
#[derive(Debug, Clone, Default)]
pub(super) struct KeyInterner {
    ids: HashMap<Arc<str>, KeyId>,
    /// Each key's text and the number of its uses.
    pub(super) texts: SlotMap<KeyId, (Arc<str>, u32)>,
}

impl KeyInterner {
    pub(super) fn is_empty(&self) -> bool {
        self.ids.is_empty() && self.texts.is_empty()
    }

    pub(super) fn acquire(&mut self, text: &str) -> KeyId {
        let id = self.ids.get(text).copied().unwrap_or_else(|| {
            let text = Arc::<str>::from(text);
            let id = self.texts.insert((text.clone(), 0));
            self.ids.insert(text, id);
            id
        });
        self.texts[id].1 += 1;
        id
    }

    pub(super) fn release(&mut self, id: KeyId) {
        let (text, uses) = &mut self.texts[id];
        *uses -= 1;
        if *uses == 0 {
            self.ids.remove(text);
            self.texts.remove(id);
        }
    }
}
