//! The names and numbers that the log gives to workloads and rules.
//!
//! They outlive rulesets: a name keeps its number when another ruleset is activated, and a request
//! that started in a workload since removed is still logged under it.

use std::ops::Index;
use std::sync::Arc;

use ampgate_dbql::Named;
use foldhash::HashMap;

use super::{Account, Reason, Refusal};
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
    pub(super) names: Names,
    rules: HashMap<(RuleKind, Arc<str>), Label>,
    workload_ids: HashMap<Arc<str>, u32>,
    workloads: HashMap<(u32, Arc<str>), Label>,
}

impl Labels {
    /// Rules are numbered from 1, in the order in which they are first seen.
    pub(super) fn rule(&mut self, kind: RuleKind, name: &Arc<str>) -> Label {
        let id = Some(self.rules.len() as u32 + 1);
        let add = || self.names.push(Named { id, name: name.clone(), priority: None });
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
        *self.workloads.entry((id, priority)).or_insert_with(|| self.names.push(named))
    }
}

/// What the labels so far stand for. A copy is cheap, and lets another thread write records.
#[derive(Debug, Clone, Default)]
pub(crate) struct Names(Arc<Vec<Arc<Named>>>);

impl Names {
    fn push(&mut self, named: Named) -> Label {
        Arc::make_mut(&mut self.0).push(Arc::new(named));
        Label(self.0.len() as u32 - 1)
    }

    pub(super) fn refusal(&self, account: &Account) -> Option<Refusal> {
        account.stopped.map(|reason| self.refusal_by(reason, account.rule))
    }

    pub(super) fn refusal_by(&self, reason: Reason, rule: Option<Label>) -> Refusal {
        let rule = rule.filter(|_| !matches!(reason, Reason::Blocker | Reason::Administrator));
        Refusal { reason, rule: rule.map(|rule| self[rule].name.clone()) }
    }
}

impl Index<Label> for Names {
    type Output = Arc<Named>;

    fn index(&self, label: Label) -> &Arc<Named> {
        &self.0[label.0 as usize]
    }
}

impl Index<Label> for Labels {
    type Output = Arc<Named>;

    fn index(&self, label: Label) -> &Arc<Named> {
        &self.names[label]
    }
}
