//! The names and numbers that the log gives to workloads and rules.
//!
//! Names outlive rulesets. A name keeps its number when another ruleset is activated, and a request
//! that started in a workload which has since been removed is still logged under that workload.

use std::ops::Index;
use std::sync::Arc;

use ampgate_dbql::NameAndId;
use ampgate_rules::ruleset::{Priority, RuleKind};
use foldhash::HashMap;

/// Identifies a rule, or a workload at one priority, for the life of its [`Core`](crate::Core).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct NameId(u32);

/// Numbers the rules from 1 in the order in which they are first seen, and the workloads likewise.
#[derive(Debug, Clone, Default)]
pub(super) struct NameInterner {
    pub(super) table: NameTable,
    rules: HashMap<(RuleKind, Arc<str>), NameId>,
    workload_numbers: HashMap<Arc<str>, u32>,
    workloads: HashMap<(u32, Arc<str>), NameId>,
}

impl NameInterner {
    pub(super) fn rule(&mut self, kind: RuleKind, name: &Arc<str>) -> NameId {
        let id = Some(self.rules.len() as u32 + 1);
        let add = || self.table.push(NameAndId { id, name: name.clone(), priority: None });
        *self.rules.entry((kind, name.clone())).or_insert_with(add)
    }

    /// Returns the workload's `WDID`, and the id of its name at this priority.
    pub(super) fn workload(&mut self, name: &Arc<str>, priority: Priority) -> (u32, NameId) {
        let next = self.workload_numbers.len() as u32 + 1;
        let number = *self.workload_numbers.entry(name.clone()).or_insert(next);
        let priority = Arc::<str>::from(priority.to_string());
        let entry = self.workloads.entry((number, priority.clone()));
        let named = NameAndId { id: Some(number), name: name.clone(), priority: Some(priority) };
        (number, *entry.or_insert_with(|| self.table.push(named)))
    }
}

/// The names behind the ids given out so far. A cheap clone lets another thread write records.
#[derive(Debug, Clone, Default)]
pub(crate) struct NameTable(Arc<Vec<Arc<NameAndId>>>);

impl NameTable {
    fn push(&mut self, named: NameAndId) -> NameId {
        Arc::make_mut(&mut self.0).push(Arc::new(named));
        NameId(self.0.len() as u32 - 1)
    }
}

impl Index<NameId> for NameTable {
    type Output = Arc<NameAndId>;

    fn index(&self, id: NameId) -> &Arc<NameAndId> {
        &self.0[id.0 as usize]
    }
}
