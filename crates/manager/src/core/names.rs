//! The names and numbers that the log gives to workloads and rules.
//!
//! Names outlive rulesets. A name keeps its number when another ruleset is activated, and a request
//! that started in a workload which has since been removed is still logged under that workload.

use std::borrow::Cow;
use std::ops::Index;
use std::sync::Arc;

use ampgate_classify::fold;
use ampgate_dbql::NameAndId;
use ampgate_rules::ruleset::{Id, IdVec, Priority, RuleKind, Ruleset, Workload};
use foldhash::{HashMap, HashSet};

/// Identifies a rule, or a workload at one priority, for the life of its [`Core`](crate::Core).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct NameId(u32);

/// Numbers the rules from 1 in the order in which they are first seen, and the workloads likewise.
#[derive(Debug, Clone, Default)]
pub(super) struct NameInterner {
    pub(super) table: NameTable,
    rules: HashMap<(RuleKind, Arc<str>), NameId>,
    workload_numbers: HashMap<Arc<str>, u32>,
    /// The `WDID` of each workload's name. No two are the same.
    workload_ids: HashMap<Arc<str>, u32>,
    workloads: HashMap<NameAndId, NameId>,
}

impl NameInterner {
    pub(super) fn rule(&mut self, kind: RuleKind, name: &Arc<str>) -> NameId {
        let id = Some(self.rules.len() as u32 + 1);
        let add = || self.table.push(NameAndId { id, name: name.clone(), priority: None });
        *self.rules.entry((kind, name.clone())).or_insert_with(add)
    }

    /// Gives each workload of a ruleset a number and a `WDID`. The `WDID` is its `id`, or else the
    /// one that it had if that is still free, or else the least that is free.
    pub(super) fn add_workloads(&mut self, rules: &Ruleset) {
        let given = || rules.workloads().iter().filter_map(|it| Some((it.name.clone(), it.id?)));
        let given_ids: HashSet<u32> = given().map(|(_, id)| id).collect();
        self.workload_ids.retain(|_, id| !given_ids.contains(id));
        self.workload_ids.extend(given());
        let taken: HashSet<u32> = self.workload_ids.values().copied().collect();
        let mut free = (1..).filter(|id| !taken.contains(id));
        for Workload { name, .. } in rules.workloads() {
            let next = self.workload_numbers.len() as u32 + 1;
            self.workload_numbers.entry(name.clone()).or_insert(next);
            self.workload_ids.entry(name.clone()).or_insert_with(|| free.next().unwrap_or(0));
        }
    }

    /// Returns the number of a workload that has been added, and the id of its name at a priority.
    pub(super) fn workload(&mut self, name: &Arc<str>, priority: Priority) -> (u32, NameId) {
        let priority = Some(priority.to_string().into());
        let named = NameAndId { id: Some(self.workload_ids[name]), name: name.clone(), priority };
        let entry = self.workloads.entry(named);
        let id = *entry.or_insert_with_key(|named| self.table.push(named.clone()));
        (self.workload_numbers[name], id)
    }
}

/// Returns the ids of rules by their folded names, for finding an earlier ruleset's rules.
pub(super) fn by_name<I: Id, T>(
    rules: &IdVec<I, T>,
    name: fn(&T) -> &str,
) -> HashMap<Cow<'_, str>, I> {
    rules.entries().map(|(id, rule)| (fold(name(rule)), id)).collect()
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
