//! The limits that a log shows to have held requests.
//!
//! A limit of n leaves a mark: requests wait while exactly n are running, hardly ever while one
//! fewer is, and more than n do not run. A wait for some other rule leaves no such mark.

use std::ops::Range;
use std::time::Duration;

use ampgate_classify::Case;
use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Record};
use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;

use super::{Concurrency, HeldAt, UserLimit};
use crate::by_name::{ByName, case_of};
use crate::inspect::figures::{slot_held, sustained, time_at_levels};
use crate::inspect::window::{Life, Micros, micros};
use crate::intervals::{Intervals, Periods};
use crate::replay::SlotHolders;

/// A limit held a request if it was full for this fraction of the wait. The rest allows for the
/// moments in which a slot passes from one request to the next.
const FULL: f64 = 0.8;
/// Requests wait at least this many times as long at a limit as just below it.
const PILE_UP: u32 = 3;
/// They wait at least this many times as long as the limit is passed, as by a manual release.
const RARELY_PASSED: u32 = 10;
/// If other rules delayed requests too, fewer held requests than this could be chance.
const LEAST_HELD: u64 = 3;

/// When a request held a slot, and when it waited for one.
struct Stay<'a> {
    /// The request's place in the log.
    index: usize,
    record: &'a Record,
    workload: usize,
    slot: Option<Range<Micros>>,
    /// Whether it was moved, and so gave its workload's slot back at a time that is not logged.
    was_moved: bool,
    wait: Option<Range<Duration>>,
}

/// The requests that one limit would count.
struct Occupancy {
    /// Each period in which some of them ran, with their number.
    levels: Vec<(Range<Micros>, u32)>,
    waits: Vec<Range<Duration>>,
    /// The periods in which any of them waited.
    waiting: Periods,
}

fn durations(period: &Range<Micros>) -> Range<Duration> {
    Duration::from_micros(period.start)..Duration::from_micros(period.end)
}

/// Whether a limit that was `full` in these periods accounts for a wait.
fn is_held(wait: &Range<Duration>, full: &Periods) -> bool {
    full.time_within(wait) >= (wait.end - wait.start).mul_f64(FULL)
}

impl Occupancy {
    fn new<'a>(stays: impl Iterator<Item = &'a Stay<'a>>, is_own: impl Fn(&Stay) -> bool) -> Self {
        let (mut slots, mut queue) = (Intervals::default(), Intervals::default());
        let mut waits = Vec::new();
        for stay in stays {
            stay.slot.iter().for_each(|slot| slots.add(slot.clone(), 1));
            if let Some(wait) = stay.wait.as_ref().filter(|_| is_own(stay)) {
                queue.add(wait.clone(), 1);
                waits.push(wait.clone());
            }
        }
        let mut waiting = Periods::default();
        queue.levels().filter(|level| level.1 > 0).for_each(|(period, _)| waiting.push(period));
        Self { levels: slots.levels().collect(), waits, waiting }
    }

    fn peak(&self) -> u32 {
        sustained(&time_at_levels(self.levels.iter().cloned())) as u32
    }

    /// Returns the periods in which at least `level` requests ran.
    fn at_least(&self, level: u32) -> Periods {
        let mut periods = Periods::default();
        let reached = self.levels.iter().filter(|(_, running)| *running >= level);
        reached.for_each(|(period, _)| periods.push(durations(period)));
        periods
    }

    /// Returns the limit that held requests, if one did. The waits are `certain` if the log says
    /// that they were for this limit.
    fn limit(&self, certain: bool) -> Option<HeldAt> {
        let running = time_at_levels(self.levels.iter().cloned());
        let mut waiting = vec![Duration::ZERO; running.len() + 1];
        for (period, level) in self.levels.iter().filter(|(_, level)| *level > 0) {
            waiting[*level as usize] += self.waiting.time_within(&durations(period));
        }
        let total = self.waiting.time_within(&(Duration::ZERO..Duration::MAX));
        waiting[0] = total - waiting.iter().sum();
        let mut above = Duration::ZERO;
        let limit = (1..waiting.len()).rev().find(|&level| {
            let is_marked = waiting[level] > above * RARELY_PASSED
                && (certain || waiting[level] > waiting[level - 1] * PILE_UP);
            above += Duration::from_micros(running[level - 1]);
            is_marked
        })? as u32;
        let full = self.at_least(limit);
        let requests = self.waits.iter().filter(|wait| is_held(wait, &full)).count() as u64;
        let least = if certain { 1 } else { LEAST_HELD.min(self.waits.len() as u64) };
        (requests >= least).then_some(HeldAt { limit, requests })
    }

    /// Whether these requests waited, and never ran, while another limit seemed `full`. Both then
    /// waited for one limit that they share.
    fn is_shut_out(&self, full: &Periods) -> bool {
        let waited: Duration = self.waiting.iter().map(|period| full.time_within(&period)).sum();
        let mut ran = Duration::ZERO;
        let mut running = self.levels.iter().filter(|(_, level)| *level > 0);
        !waited.is_zero()
            && running.all(|(period, _)| {
                ran += full.time_within(&durations(period));
                ran * RARELY_PASSED.pow(2) < waited
            })
    }
}

/// Returns the concurrency of each of `count` workloads, and any limit on each of their users.
/// `workloads` gives each record's workload, and `are_logged` says whether the log itself did.
pub(super) fn find(
    log: &Log,
    workloads: &[Option<usize>],
    count: usize,
    (are_logged, log_end): (bool, Micros),
) -> (Vec<Concurrency>, Option<UserLimit>) {
    let holders = SlotHolders::new(log);
    let stays = log.records.par_iter().zip(workloads).enumerate();
    let stays = stays.filter_map(|(index, (record, &workload))| {
        let life =
            Life::new(record, log.columns.contains(Column::FirstRespTime).then_some(log_end));
        let was_moved = record
            .final_workload_name()
            .is_some_and(|last| record.workload_name().is_some_and(|first| first != last));
        let slot = slot_held(record, &life, log.columns, &holders);
        let wait = (life.wait.start + micros(record.defer()))..life.wait.end;
        let wait = (!wait.is_empty()).then(|| durations(&wait));
        Some(Stay { index, record, workload: workload?, slot, was_moved, wait })
    });
    let stays: Vec<_> = stays.collect();
    let mut by_workload = vec![Vec::new(); count];
    let unmoved = stays.iter().filter(|stay| !stay.was_moved);
    unmoved.for_each(|stay| by_workload[stay.workload].push(stay));

    let certain = are_logged && log.columns.contains(Column::WDDelayTime);
    let is_own = |stay: &Stay| !certain || stay.record.workload_delay.waited();
    let mut found = concurrencies(&by_workload, certain, is_own);
    let users = users(&stays, case_of(log.is_of_service()));
    let user_limit = user_limit(&users, &found);
    // When every user's counter is full, their workload seems to be at a limit of its own too.
    if let Some(UserLimit { held, workloads, .. }) = user_limit.as_ref().filter(|_| !certain) {
        let at_limit = users.iter().flat_map(|(stays, occupancy)| {
            let full = occupancy.at_least(held.limit);
            stays.iter().filter(move |it| it.wait.as_ref().is_some_and(|wait| is_held(wait, &full)))
        });
        let at_limit = at_limit.filter(|stay| workloads.contains(&stay.workload));
        let explained: HashSet<_> = at_limit.map(|stay| stay.index).collect();
        found = concurrencies(&by_workload, certain, |stay| !explained.contains(&stay.index));
    }
    (found, user_limit)
}

/// Returns each workload's concurrency. Only the waits that may be its own can show a limit.
fn concurrencies(
    by_workload: &[Vec<&Stay<'_>>],
    certain: bool,
    is_own: impl Fn(&Stay) -> bool + Sync,
) -> Vec<Concurrency> {
    let occupancy = |own: &Vec<&Stay>| Occupancy::new(own.iter().copied(), &is_own);
    let occupancies: Vec<_> = by_workload.par_iter().map(occupancy).collect();
    let concurrency = |(index, own): (usize, &Occupancy)| {
        let is_shared = |held: &HeldAt| {
            let full = own.at_least(held.limit);
            let mut others = occupancies.iter().enumerate().filter(|(other, _)| *other != index);
            others.any(|(_, other)| other.is_shut_out(&full))
        };
        let held = own.limit(certain).filter(|held| certain || !is_shared(held));
        Concurrency { peak: own.peak(), held }
    };
    occupancies.par_iter().enumerate().map(concurrency).collect()
}

/// One user's requests.
type User<'a> = (Vec<&'a Stay<'a>>, Occupancy);

fn users<'a>(stays: &'a [Stay<'a>], case: Case) -> Vec<User<'a>> {
    let mut users = ByName::<Vec<&Stay>>::new(case);
    for (stay, user) in stays.iter().filter_map(|stay| Some((stay, stay.record.user()?))) {
        users.get_or_insert_with(user, Vec::new).push(stay);
    }
    let users = users.entries.into_par_iter().map(|(_, stays)| {
        let occupancy = Occupancy::new(stays.iter().copied(), |_| true);
        (stays, occupancy)
    });
    users.collect()
}

/// Returns the limit that held the requests of two or more users, each on a counter of their own.
fn user_limit(users: &[User<'_>], concurrencies: &[Concurrency]) -> Option<UserLimit> {
    let users = users.par_iter().map(|(stays, occupancy)| {
        let workloads = stays.iter().map(|stay| stay.workload).dedup().unique().collect_vec();
        // A user who fills a workload's own limit shows nothing more.
        let is_workload_s = |held: &HeldAt| {
            let mut own = workloads.iter().filter_map(|&workload| concurrencies[workload].held);
            own.any(|own| own.limit == held.limit)
        };
        let held = occupancy.limit(false).filter(|held| !is_workload_s(held));
        (held, occupancy.peak(), workloads)
    });
    let users: Vec<_> = users.collect();
    let limits = users.iter().filter_map(|(held, ..)| Some(held.as_ref()?.limit)).counts();
    let (limit, count) = limits.into_iter().max_by_key(|&(limit, count)| (count, limit))?;
    let held = users.iter().filter(|(held, ..)| held.is_some_and(|held| held.limit == limit));
    let requests = held.clone().filter_map(|(held, ..)| Some(held.as_ref()?.requests)).sum();
    let workloads = held.flat_map(|(.., own)| own.iter().copied()).sorted().dedup().collect_vec();
    let is_passed = users.iter().any(|(held, peak, own)| {
        held.map_or(*peak, |held| held.limit) > limit && own.iter().any(|it| workloads.contains(it))
    });
    let held = HeldAt { limit, requests };
    (count > 1 && !is_passed).then_some(UserLimit { held, users: count as u64, workloads })
}
