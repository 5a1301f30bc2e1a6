//! The workloads that a log names.

use std::cmp::Reverse;
use std::sync::Arc;

use ampgate::ruleset::{DEFAULT_WORKLOAD, MAX_RULES, Priority};
use ampgate_classify::{Case, fold};
use ampgate_dbql::{NameAndId, Record};
use foldhash::HashMap;
use itertools::Itertools;

use crate::by_name::ByName;

/// What a log says of one workload.
pub(super) struct LoggedWorkload {
    pub name: Arc<str>,
    pub id: Option<u32>,
    /// The priority that most of its requests had, if the log shows any.
    pub priority: Option<Priority>,
}

/// A log's workloads, in order of their ids and then of their names.
pub(super) struct LoggedWorkloads {
    pub all: Vec<LoggedWorkload>,
    /// How many more the log names than a ruleset can hold. They have the fewest requests.
    pub left_out: usize,
    indexes: HashMap<*const NameAndId, usize>,
}

impl LoggedWorkloads {
    pub(super) fn new(records: &[Record]) -> Self {
        let mut mentions = HashMap::<_, (&NameAndId, u64, bool)>::default();
        for record in records {
            let was_tactical = record.tactical_cpu_exceptions + record.tactical_io_exceptions > 0;
            for (own, is_first) in [(&record.workload, true), (&record.final_workload, false)] {
                if let Some(own) = own {
                    let mention = mentions.entry(Arc::as_ptr(own)).or_insert((own, 0, false));
                    mention.1 += u64::from(is_first);
                    mention.2 |= is_first && was_tactical;
                }
            }
        }
        let mut by_name = ByName::<Vec<_>>::with_least_spelling(Case::Ignored);
        for mention in mentions.into_values() {
            by_name.get_or_insert_with(&mention.0.name, Vec::new).push(mention);
        }
        let mut named = by_name.entries;
        named.sort_by_cached_key(|(name, own)| {
            (Reverse(own.iter().map(|mention| mention.1).sum::<u64>()), name.clone())
        });
        // One place is kept for the default workload.
        let left_out = named.drain(named.len().min(MAX_RULES - 1)..).count();

        let workloads = named.into_iter().map(|(name, mut own)| {
            own.sort_by_key(|&(logged, requests, _)| {
                (Reverse(requests), logged.id, &logged.priority)
            });
            let logged = own.iter().find_map(|it| it.0.priority.as_deref()?.parse().ok());
            let priority = logged.or(own.iter().any(|it| it.2).then_some(Priority::Tactical));
            (LoggedWorkload { name, id: own.iter().find_map(|it| it.0.id), priority }, own)
        });
        let (mut all, mut indexes) = (Vec::new(), HashMap::default());
        for (workload, own) in workloads.sorted_by_key(|(it, _)| (it.id, it.name.clone())) {
            indexes.extend(own.iter().map(|mention| (std::ptr::from_ref(mention.0), all.len())));
            all.push(workload);
        }
        Self { all, left_out, indexes }
    }

    /// Returns the index of the workload that a record's field names.
    pub(super) fn index(&self, field: &Option<Arc<NameAndId>>) -> Option<usize> {
        self.indexes.get(&Arc::as_ptr(field.as_ref()?)).copied()
    }

    pub(super) fn default(&self) -> Option<usize> {
        self.all.iter().position(|workload| fold(&workload.name) == fold(DEFAULT_WORKLOAD))
    }
}
