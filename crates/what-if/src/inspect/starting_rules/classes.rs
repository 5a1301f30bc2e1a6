//! A log's requests, gathered into classes that no rule can tell apart.

use std::iter::Sum;
use std::ops::{AddAssign, Sub};
use std::sync::Arc;

use ampgate::record::RecordDecoder;
use ampgate_classify::Fields;
use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Record};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;

use super::TACTICAL_CPU;
use super::attributes::{Attribute, Attributes, AttributesBuilder, ValueId};
use crate::by_name::case_of;

/// Costs below this many seconds count as equal, since a log may round them to zero.
const LEAST_COST: f64 = 0.001;

/// Requests that have the same logged workload and the same value for every attribute.
#[derive(Debug)]
pub(super) struct Class {
    /// The index of the logged workload.
    pub workload: Option<usize>,
    /// Whether the requests use only the parsing engine, and so run in their session's workload.
    pub is_parser_only: bool,
    /// The values, in rising order.
    pub values: Box<[ValueId]>,
    pub load: Load,
}

impl Class {
    /// Returns the class's values of one attribute.
    #[inline]
    pub(super) fn values_of(&self, attribute: &Attribute) -> impl Iterator<Item = ValueId> {
        let values = self.values.iter().copied().skip_while(|&it| it < attribute.values.start);
        values.take_while(|&it| it < attribute.values.end)
    }
}

/// What some requests cost. A cost is in seconds of CPU or, if the log has none, of run time.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Load {
    pub requests: u64,
    /// How many of them have a cost, because they ran and had steps.
    pub ran: u64,
    /// How many cost more than tactical work may.
    pub costly: u64,
    pub cost: f64,
    /// The sum of the logarithms of the costs.
    log_cost: f64,
}

impl Load {
    fn new(record: &Record, has_cpu: bool, is_parser_only: bool) -> Self {
        let cost =
            if has_cpu { record.run_start().and(record.cpu.get()) } else { record.run_time() };
        let Some(cost) = cost.filter(|_| !is_parser_only) else {
            return Self { requests: 1, ..Self::default() };
        };
        let (costly, cost) = (u64::from(cost > TACTICAL_CPU), cost.as_secs_f64());
        Self { requests: 1, ran: 1, costly, cost, log_cost: cost.max(LEAST_COST).ln() }
    }

    /// Returns the geometric mean of the costs, which a few huge requests hardly move.
    pub(super) fn typical_cost(&self) -> Option<f64> {
        (self.ran > 0).then(|| (self.log_cost / self.ran as f64).exp())
    }

    /// Returns the greater of this load's fractions of the requests and of the cost of `whole`.
    pub(super) fn fraction_of(&self, whole: &Self) -> f64 {
        (self.requests as f64 / whole.requests.max(1) as f64).max(self.cost / whole.cost)
    }
}

impl AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.ran += other.ran;
        self.costly += other.costly;
        self.cost += other.cost;
        self.log_cost += other.log_cost;
    }
}

impl Sub for Load {
    type Output = Self;

    fn sub(self, part: Self) -> Self {
        Self {
            requests: self.requests - part.requests,
            ran: self.ran - part.ran,
            costly: self.costly - part.costly,
            cost: (self.cost - part.cost).max(0.0),
            log_cost: self.log_cost - part.log_cost,
        }
    }
}

impl Sum for Load {
    fn sum<I: Iterator<Item = Self>>(loads: I) -> Self {
        let mut all = Self::default();
        loads.for_each(|load| all += load);
        all
    }
}

/// Returns a log's attributes and classes. `workloads` gives each record's logged workload.
pub(super) fn gather(log: &Log, workloads: &[Option<usize>]) -> (Attributes, Vec<Class>) {
    let has_cpu = log.columns.contains(Column::AMPCPUTime);
    let mut decoder = RecordDecoder::new(log);
    let mut builder = AttributesBuilder::new(case_of(log.is_of_service()));
    // The decoder keeps every source alive, so no two have the same address.
    let mut by_source = HashMap::<_, Box<[u32]>>::default();
    let mut loads = IndexMap::<_, Load, RandomState>::default();
    let mut banned = Fields::default();
    let mut key = (None, false, Vec::new());
    for (record, &workload) in log.records.iter().zip(workloads) {
        let (source, query) = decoder.decode(record);
        (key.0, key.1) = (workload, query.is_parser_only());
        let ids = &mut key.2;
        ids.clear();
        match by_source.get(&Arc::as_ptr(&source)) {
            _ if !query.band.is_empty() => builder.add_source(&source, &query, ids),
            Some(known) => ids.extend_from_slice(known),
            None => {
                builder.add_source(&source, &query, ids);
                by_source.insert(Arc::as_ptr(&source), ids[..].into());
            }
        }
        builder.add_query(&query, ids);
        if workload.is_none() {
            // A replay refuses a rule that is undecided for a request with no logged workload.
            banned = banned | source.unknown | query.unknown;
        }
        let load = Load::new(record, has_cpu, key.1);
        match loads.get_mut(&key) {
            Some(sum) => *sum += load,
            None => drop(loads.insert(key.clone(), load)),
        }
    }

    let mut requests = vec![0; builder.count()];
    for ((.., ids), load) in &loads {
        ids.iter().for_each(|&id| requests[id as usize] += load.requests);
    }
    let (attributes, finals) = builder.finish(&requests, banned);
    let classes = loads.into_iter().map(|((workload, is_parser_only, ids), load)| {
        let values = ids.iter().flat_map(|&id| &finals[id as usize]).copied();
        Class { workload, is_parser_only, values: values.sorted_unstable().dedup().collect(), load }
    });
    (attributes, classes.collect())
}
