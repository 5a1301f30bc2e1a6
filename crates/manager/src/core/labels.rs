//! The names and numbers that the log gives to workloads and rules.
//!
//! They outlive rulesets: a name keeps its number when another ruleset is activated, and a request
//! that started in a workload since removed is still logged under it.

use std::ops::Index;
use std::sync::Arc;

use ampgate_dbql::Named;
use foldhash::HashMap;

use crate::Priority;

/// Stands for a rule, or for a workload at one priority. It stays valid as long as its [`Core`](super::Core).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label(u32);

/// Names are unique only within a kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum RuleKind {
    Throttle,
    SessionLimit,
    Filter,
    Exception,
    TacticalException,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Labels {
    named: Vec<Arc<Named>>,
    rules: HashMap<(RuleKind, Arc<str>), Label>,
    workload_ids: HashMap<Arc<str>, u32>,
    workloads: HashMap<(u32, Arc<str>), Label>,
}

impl Labels {
    /// Rules are numbered from 1, in the order in which they are first seen.
    pub(super) fn rule(&mut self, kind: RuleKind, name: &Arc<str>) -> Label {
        let id = Some(self.rules.len() as u32 + 1);
        let add = || push(&mut self.named, Named { id, name: name.clone(), priority: None });
        *self.rules.entry((kind, name.clone())).or_insert_with(add)
    }

    /// Workloads are numbered likewise.
    pub(super) fn workload_id(&mut self, name: &Arc<str>) -> u32 {
        let next = self.workload_ids.len() as u32 + 1;
        *self.workload_ids.entry(name.clone()).or_insert(next)
    }

    pub(super) fn workload(&mut self, name: &Arc<str>, priority: Priority) -> Label {
        let (id, priority) = (self.workload_id(name), Arc::<str>::from(priority.to_string()));
        let named = Named { id: Some(id), name: name.clone(), priority: Some(priority.clone()) };
        *self.workloads.entry((id, priority)).or_insert_with(|| push(&mut self.named, named))
    }
}

fn push(all: &mut Vec<Arc<Named>>, named: Named) -> Label {
    all.push(Arc::new(named));
    Label(all.len() as u32 - 1)
}

impl Index<Label> for Labels {
    type Output = Arc<Named>;

    fn index(&self, label: Label) -> &Arc<Named> {
        &self.named[label.0 as usize]
    }
}
