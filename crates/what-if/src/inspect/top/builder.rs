//! Adds up what each workload, user, query band and request used in a period.

use std::cmp::Reverse;
use std::ops::AddAssign;

use ampgate_classify::Case;
use ampgate_dbql::export::{Log, SummaryRow};
use ampgate_dbql::{NameAndId, Origin, Record};
use foldhash::HashMap;
use itertools::Itertools;

use super::bands::largest_pairs;
use super::{Consumer, Cost, Top, TopRequest, Usage, is_runaway};
use crate::inspect::Scope;
use crate::inspect::window::{Life, SECOND, Summarized, overlap, seconds};

/// A runaway is listed if it uses at least one of this many equal parts of a period's CPU.
const RUNAWAY_PARTS: usize = 100;
/// The map of bands is emptied at this size, because a list takes less memory if they never repeat.
const MOST_MAPPED_BANDS: usize = 114_000;
/// The origins and bands of this many requests are added in short loops, in which the waits for
/// memory overlap.
const ADDED_AT_ONCE: usize = 256;

/// The sums are whole numbers, so they do not depend on the order of the rows. They sort by CPU.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sums {
    cpu_nanos: u64,
    run_micros: u64,
    wait_micros: u64,
    requests: u64,
}

impl AddAssign for Sums {
    #[inline]
    fn add_assign(&mut self, more: Self) {
        self.cpu_nanos = self.cpu_nanos.saturating_add(more.cpu_nanos);
        self.run_micros = self.run_micros.saturating_add(more.run_micros);
        self.wait_micros = self.wait_micros.saturating_add(more.wait_micros);
        self.requests = self.requests.saturating_add(more.requests);
    }
}

impl Sums {
    fn of_summary(row: &SummaryRow, scope: &Scope) -> Self {
        let (requests, [cpu, run]) = Summarized::new(row).part_in(&scope.period);
        let [cpu_nanos, run_micros] = [cpu * 1e9, run * SECOND as f64].map(|it| it.round() as u64);
        Self { cpu_nanos, run_micros, wait_micros: 0, requests }
    }

    fn usage(self, scope: &Scope) -> Usage {
        let (cpu_seconds, cpu_percent) = scope.cpu(self.cpu_nanos as f64 / 1e9, &scope.period);
        let [run_seconds, wait_seconds] = [self.run_micros, self.wait_micros].map(seconds);
        Usage { requests: self.requests, cpu_seconds, cpu_percent, run_seconds, wait_seconds }
    }
}

/// Sums by the address of a value that many records share, which spares reading its text.
struct ByAddress<'a, T: ?Sized>(HashMap<usize, (&'a T, Sums)>);

impl<'a, T: ?Sized> ByAddress<'a, T> {
    fn new() -> Self {
        Self(HashMap::default())
    }

    #[inline]
    fn add(&mut self, value: Option<&'a T>, sums: Sums) {
        if let Some(value) = value {
            let address = std::ptr::from_ref(value).addr();
            self.0.entry(address).or_insert((value, Sums::default())).1 += sums;
        }
    }

    fn by_text(self, text: impl Fn(&'a T) -> Option<&'a str>) -> HashMap<&'a str, Sums> {
        let mut all = HashMap::<_, Sums>::default();
        for (text, sums) in self.0.into_values().filter_map(|(it, sums)| Some((text(it)?, sums))) {
            *all.entry(text).or_default() += sums;
        }
        all
    }
}

/// Adds up some of the requests of a period.
pub(in crate::inspect) struct TopBuilder<'a> {
    scope: &'a Scope,
    total: Sums,
    workloads: ByAddress<'a, NameAndId>,
    origins: ByAddress<'a, Origin>,
    bands: ByAddress<'a, str>,
    /// The requests that are not in those two maps yet.
    waiting: Vec<(&'a Record, Sums)>,
    listed_bands: Vec<(&'a str, Sums)>,
    requests: Vec<(Sums, &'a Record)>,
    /// A request with less than this is known not to be among the largest.
    least: Sums,
}

impl<'a> TopBuilder<'a> {
    pub(in crate::inspect) fn new(scope: &'a Scope) -> Self {
        let (workloads, origins, bands) = (ByAddress::new(), ByAddress::new(), ByAddress::new());
        let (total, waiting, listed_bands, requests, least) = Default::default();
        Self { scope, total, workloads, origins, bands, waiting, listed_bands, requests, least }
    }

    /// Counts a request whose `life` touches the period.
    #[inline]
    pub(in crate::inspect) fn add(&mut self, record: &'a Record, life: &Life) {
        let period = &self.scope.period;
        let cpu = record.cpu.or_zero().as_secs_f64() * life.fraction_in(period);
        let sums = Sums {
            cpu_nanos: (cpu * 1e9 + 0.5) as u64,
            run_micros: life.run_in(period),
            wait_micros: overlap(&life.wait, period),
            requests: 1,
        };
        self.total += sums;
        self.workloads.add(record.workload.as_deref(), sums);
        self.waiting.push((record, sums));
        if self.waiting.len() == ADDED_AT_ONCE {
            self.add_waiting();
        }
        if sums >= self.least {
            self.requests.push((sums, record));
            let kept = self.scope.most.max(RUNAWAY_PARTS);
            if self.requests.len() / 2 > kept {
                self.least = self.requests.select_nth_unstable_by_key(kept, largest_first).1.0;
                self.requests.truncate(kept);
            }
        }
    }

    fn add_waiting(&mut self) {
        for &(record, sums) in &self.waiting {
            self.origins.add(Some(&record.origin), sums);
        }
        for (record, sums) in self.waiting.drain(..) {
            self.bands.add(record.query_band.as_deref(), sums);
        }
        if self.bands.0.len() >= MOST_MAPPED_BANDS {
            self.listed_bands.extend(self.bands.0.drain().map(|(_, band)| band));
        }
    }

    fn of_summaries(rows: &'a [SummaryRow], scope: &'a Scope) -> Self {
        let mut all = Self::new(scope);
        for row in rows {
            let sums = Sums::of_summary(row, scope);
            all.total += sums;
            all.origins.add(Some(&*row.origin).filter(|_| sums != Sums::default()), sums);
        }
        all
    }

    /// Returns what the requests of a log's summary rows used in the period, if there were any.
    pub(in crate::inspect) fn summarized(log: &'a Log, scope: &'a Scope) -> Option<Usage> {
        let total = Self::of_summaries(&log.summaries, scope).total;
        (total != Sums::default()).then(|| total.usage(scope))
    }

    pub(in crate::inspect) fn finish(
        mut parts: Vec<Self>,
        summaries: &'a [SummaryRow],
        scope: &'a Scope,
    ) -> Top {
        parts.push(Self::of_summaries(summaries, scope));
        let mut total = Sums::default();
        parts.iter().for_each(|part| total += part.total);
        let requests = parts.iter().flat_map(|part| part.requests.iter().copied());
        let requests = requests.sorted_by_key(largest_first).collect_vec();
        let (mut workloads, mut users, mut bands) = (Vec::new(), Vec::new(), Vec::new());
        let mut mapped_bands = HashMap::<_, Sums>::default();
        for mut part in parts {
            part.add_waiting();
            workloads.extend(part.workloads.by_text(|workload| Some(&*workload.name)));
            users.extend(part.origins.by_text(|origin| origin.user.as_deref()));
            bands.extend(part.listed_bands);
            for (band, sums) in part.bands.0.into_values() {
                *mapped_bands.entry(band).or_default() += sums;
            }
        }
        bands.extend(mapped_bands);
        let workloads = consumers(workloads, Case::Ignored, scope);
        let [users, query_bands] = [users, largest_pairs(&bands, scope.case, scope.most)]
            .map(|spellings| consumers(spellings, scope.case, scope));

        let describe = |&(sums, record): &(Sums, &Record)| TopRequest {
            query_id: record.query_id,
            text_id: record.text_id.as_deref().cloned(),
            user: record.origin.user.clone(),
            workload: record.workload_name().map(Into::into),
            arrived: record.start,
            usage: sums.usage(scope),
            cost: Cost::new(record),
            is_runaway: is_runaway(record),
        };
        let much = total.cpu_nanos.div_ceil(RUNAWAY_PARTS as u64).max(1);
        let large = requests.iter().take_while(|(sums, _)| sums.cpu_nanos >= much);
        let runaways = large.filter(|(_, it)| is_runaway(it)).map(describe).collect();
        let requests = requests.iter().take(scope.most).map(describe).collect();
        Top { total: total.usage(scope), workloads, users, query_bands, requests, runaways }
    }
}

fn largest_first(&(sums, record): &(Sums, &Record)) -> (Reverse<Sums>, u64) {
    (Reverse(sums), record.query_id)
}

/// Joins the spellings of each name under the least of them, and keeps the largest.
fn consumers(spellings: Vec<(&str, Sums)>, case: Case, scope: &Scope) -> Vec<Consumer> {
    let mut by_name = HashMap::default();
    for (spelling, more) in spellings {
        let (name, sums) = by_name.entry(case.key(spelling)).or_insert((spelling, Sums::default()));
        *name = spelling.min(name);
        *sums += more;
    }
    let most = scope.most.min(by_name.len());
    let largest = by_name.into_values().k_smallest_by_key(most, |&(name, it)| (Reverse(it), name));
    largest.map(|(name, sums)| Consumer { name: name.into(), usage: sums.usage(scope) }).collect()
}
