//! The keys that tell a rule's counters apart.

use std::sync::Arc;

use foldhash::HashMap;
use slotmap::SlotMap;

slotmap::new_key_type! {
    /// Identifies the user, account, profile, application or address of some session.
    pub(super) struct KeyId;
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// A key of the request's source, which is looked up once, at logon.
    Source(KeyId),
    Object(Arc<str>),
}

/// The keys of the sessions that exist. A key is removed with the last session that has it.
#[derive(Debug, Clone, Default)]
pub(super) struct KeyInterner {
    ids: HashMap<Arc<str>, KeyId>,
    /// Each key's text and the number of its uses.
    keys: SlotMap<KeyId, (Arc<str>, u32)>,
}

impl KeyInterner {
    pub(super) fn acquire(&mut self, text: &str) -> KeyId {
        let id = self.ids.get(text).copied().unwrap_or_else(|| {
            let text = Arc::<str>::from(text);
            let id = self.keys.insert((text.clone(), 0));
            self.ids.insert(text, id);
            id
        });
        self.keys[id].1 += 1;
        id
    }

    pub(super) fn release(&mut self, id: KeyId) {
        let (text, uses) = &mut self.keys[id];
        *uses -= 1;
        if *uses == 0 {
            self.ids.remove(text);
            self.keys.remove(id);
        }
    }

    pub(super) fn text<'a>(&'a self, key: &'a Key) -> &'a Arc<str> {
        match key {
            Key::Source(id) => &self.keys[*id].0,
            Key::Object(name) => name,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.ids.is_empty() && self.keys.is_empty()
    }
}
