//! What tells a throttle's counters apart.

use std::sync::Arc;

use ampgate_classify::{Source, fold};
use foldhash::HashMap;
use slotmap::SlotMap;

use crate::ruleset::Per;

slotmap::new_key_type! {
    /// A user, account, profile, application or address of some session.
    pub(super) struct KeyId;
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// Looked up once, at logon.
    Name(KeyId),
    Object(Arc<str>),
}

/// The names that sessions are counted by. Each goes away with its last session.
#[derive(Debug, Clone, Default)]
pub(super) struct SessionNames {
    ids: HashMap<Arc<str>, KeyId>,
    /// Each with the number of its uses.
    names: SlotMap<KeyId, (Arc<str>, u32)>,
}

impl SessionNames {
    /// `None` if the source has no such field. All those then share a counter.
    pub(super) fn acquire(&mut self, per: Per, source: &Source) -> Option<KeyId> {
        let name = match per {
            Per::Ip => source.ip?.to_canonical().to_string().into(),
            _ => fold(source.name(per.field())?),
        };
        let id = self.ids.get(&*name).copied().unwrap_or_else(|| {
            let name = Arc::<str>::from(name);
            let id = self.names.insert((name.clone(), 0));
            self.ids.insert(name, id);
            id
        });
        self.names[id].1 += 1;
        Some(id)
    }

    pub(super) fn release(&mut self, id: KeyId) {
        let (name, uses) = &mut self.names[id];
        *uses -= 1;
        if *uses == 0 {
            self.ids.remove(name);
            self.names.remove(id);
        }
    }

    pub(super) fn text<'a>(&'a self, key: &'a Key) -> &'a Arc<str> {
        match key {
            Key::Name(id) => &self.names[*id].0,
            Key::Object(name) => name,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.ids.is_empty() && self.names.is_empty()
    }
}
