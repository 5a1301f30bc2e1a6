//! The names and numbers that the log gives to workloads and rules.
//!
//! They outlive rulesets: a name keeps its number when another ruleset is activated, and a request
//! that started in a workload since removed is still logged under it.

use std::ops::Index;
use std::sync::Arc;

use ampgate_dbql::NameAndId;
use foldhash::HashMap;

use super::{Reason, Refusal, RequestOutcome};
use crate::Priority;

/// Stands for a rule, or for a workload at one priority. It stays valid as long as its [`Core`](super::Core).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct NameId(u32);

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
pub(super) struct NameInterner {
    pub(super) names: NameTable,
    rules: HashMap<(RuleKind, Arc<str>), NameId>,
    workload_ids: HashMap<Arc<str>, u32>,
    workloads: HashMap<(u32, Arc<str>), NameId>,
}

impl NameInterner {
    /// Rules are numbered from 1, in the order in which they are first seen.
    pub(super) fn rule(&mut self, kind: RuleKind, name: &Arc<str>) -> NameId {
        let id = Some(self.rules.len() as u32 + 1);
        let add = || self.names.push(NameAndId { id, name: name.clone(), priority: None });
        *self.rules.entry((kind, name.clone())).or_insert_with(add)
    }

    /// Workloads are numbered likewise.
    pub(super) fn workload_id(&mut self, name: &Arc<str>) -> u32 {
        let next = self.workload_ids.len() as u32 + 1;
        *self.workload_ids.entry(name.clone()).or_insert(next)
    }

    pub(super) fn workload(&mut self, name: &Arc<str>, priority: Priority) -> NameId {
        let (id, priority) = (self.workload_id(name), Arc::<str>::from(priority.to_string()));
        let named =
            NameAndId { id: Some(id), name: name.clone(), priority: Some(priority.clone()) };
        *self.workloads.entry((id, priority)).or_insert_with(|| self.names.push(named))
    }
}

/// What the labels so far stand for. A copy is cheap, and lets another thread write records.
#[derive(Debug, Clone, Default)]
pub(crate) struct NameTable(Arc<Vec<Arc<NameAndId>>>);

impl NameTable {
    fn push(&mut self, named: NameAndId) -> NameId {
        Arc::make_mut(&mut self.0).push(Arc::new(named));
        NameId(self.0.len() as u32 - 1)
    }

    pub(super) fn refusal(&self, outcome: &RequestOutcome) -> Option<Refusal> {
        outcome.stopped.map(|reason| self.refusal_by(reason, outcome.rule))
    }

    pub(super) fn refusal_by(&self, reason: Reason, rule: Option<NameId>) -> Refusal {
        let rule = rule.filter(|_| !matches!(reason, Reason::Blocker | Reason::Administrator));
        Refusal { reason, rule: rule.map(|rule| self[rule].name.clone()) }
    }
}

impl Index<NameId> for NameTable {
    type Output = Arc<NameAndId>;

    fn index(&self, label: NameId) -> &Arc<NameAndId> {
        &self.0[label.0 as usize]
    }
}

impl Index<NameId> for NameInterner {
    type Output = Arc<NameAndId>;

    fn index(&self, label: NameId) -> &Arc<NameAndId> {
        &self.names[label]
    }
}
