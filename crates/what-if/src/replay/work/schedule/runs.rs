//! Dividing each named job's rows into runs, and finding the runs that each of them waited for.

use std::collections::BTreeSet;
use std::time::Duration;

use ampgate_dbql::export::Dependency;
use foldhash::HashSet;

use crate::by_name::ByName;
use crate::replay::work::Rebuilt;
use crate::replay::work::sessions::{SCRIPT_PAUSE, regular_interval};
use crate::replay::work::ties::{Ends, Ties, Unit};

/// A job's rows that come after a longer pause than this are another run of it.
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);
/// A run that nothing else started goes on from the job's previous run, if that ended this lately.
const LONGEST_WAIT: Duration = Duration::from_secs(2 * 3600);

/// One run of a job that the query band names.
#[derive(Debug)]
pub(super) struct JobRun {
    /// Its units in order of arrival, each with the one of them that it followed.
    units: Vec<(Unit, Option<Unit>)>,
    /// The run from its first arrival to its last answer.
    pub span: Unit,
    /// The units that its first ones wait for.
    after: Vec<Unit>,
}

impl JobRun {
    fn new(units: &[Unit]) -> Self {
        let mut ends = Ends::default();
        let mut span = units[0];
        let follow = |unit: &Unit| {
            let earlier = ends.last_before(unit);
            ends.add(*unit);
            if unit.end >= span.end {
                (span.last, span.end) = (unit.last, unit.end);
            }
            (*unit, earlier)
        };
        Self { units: units.iter().map(follow).collect(), span, after: Vec::new() }
    }

    /// Returns the units that no other follows. The run has ended once all of them have.
    fn last_units(&self) -> Vec<Unit> {
        let followed: HashSet<u32> = self.units.iter().filter_map(|it| Some(it.1?.first)).collect();
        self.units
            .iter()
            .map(|&(unit, _)| unit)
            .filter(|it| !followed.contains(&it.first))
            .collect()
    }

    pub(super) fn tie(&self, ties: &mut Ties) {
        for (unit, earlier) in &self.units {
            ties.follow(unit, if earlier.is_some() { earlier.as_slice() } else { &self.after });
        }
    }
}

/// Takes each job's units in order of arrival, and returns all their runs.
pub(super) fn find(
    mut jobs: ByName<Vec<Unit>>,
    dependencies: &[Dependency],
    rebuilt: &mut Rebuilt,
) -> Vec<JobRun> {
    let predecessors = predecessors(&mut jobs, dependencies);
    let mut successors = vec![Vec::new(); predecessors.len()];
    for (job, own) in predecessors.iter().enumerate() {
        own.iter().for_each(|&earlier| successors[earlier].push(job));
    }
    let missing = jobs.entries.iter().filter(|(_, units)| units.is_empty());
    rebuilt.missing_jobs = missing.map(|(name, _)| name.to_string()).collect();
    rebuilt.missing_jobs.sort_unstable();

    let units: Vec<Vec<Unit>> = jobs.entries.into_iter().map(|(_, units)| units).collect();
    let began = |others: &[usize], from: Duration, until: Duration| {
        others.iter().map(|&other| &units[other]).any(|units| {
            units.get(units.partition_point(|it| it.at < from)).is_some_and(|it| it.at < until)
        })
    };
    let divide = |job: usize| {
        let neighbours = [&predecessors[job][..], &successors[job]].concat();
        divide(&units[job], |from, until| began(&neighbours, from, until))
    };
    let mut runs: Vec<Vec<JobRun>> = (0..units.len()).map(divide).collect();
    for (job, own) in predecessors.iter().enumerate() {
        for &earlier in own {
            let [runs, earlier] =
                runs.get_disjoint_mut([job, earlier]).expect("no job waits for itself");
            rebuilt.broken_dependencies += follow(runs, earlier);
        }
        let own = &mut runs[job];
        rebuilt.given_jobs += own.iter().filter(|run| !run.after.is_empty()).count() as u64;
        // A run that nothing started is the previous one going on, unless that had been consumed.
        let is_timed = regular_interval(own.iter().map(|run| run.span.at)).is_some();
        for index in (1..own.len()).filter(|_| !is_timed) {
            let (from, until) = (own[index - 1].span.end, own[index].span.at);
            if own[index].after.is_empty()
                && until - from <= LONGEST_WAIT
                && !began(&successors[job], from, until)
            {
                own[index].after = own[index - 1].last_units();
            }
        }
    }
    runs.into_iter().flatten().collect()
}

/// Returns the indexes of the jobs that each job waits for, and adds those that only the
/// dependencies name. Such a job sends no SQL, so whoever waits for it waits for its predecessors.
fn predecessors(jobs: &mut ByName<Vec<Unit>>, dependencies: &[Dependency]) -> Vec<Vec<usize>> {
    let mut index = |name: &str| jobs.index(name, Vec::new);
    let pairs = dependencies.iter().map(|it| (index(&it.job), it.after.as_deref().map(&mut index)));
    let pairs: Vec<_> = pairs.collect();
    let mut direct = vec![Vec::new(); jobs.entries.len()];
    for (job, after) in pairs {
        direct[job].extend(after);
    }
    let is_logged = |job: usize| !jobs.entries[job].1.is_empty();
    let through_missing = |job: usize| {
        let mut seen = BTreeSet::from([job]);
        let mut open = Vec::from_iter(is_logged(job).then_some(job));
        while let Some(next) = open.pop() {
            open.extend(direct[next].iter().filter(|&&it| seen.insert(it) && !is_logged(it)));
        }
        seen.into_iter().filter(|&other| other != job && is_logged(other)).collect()
    };
    (0..direct.len()).map(through_missing).collect()
}

/// Divides a job's units into runs. A pause ends a run if it is long, if a timer brings such
/// pauses, or if a predecessor or a successor of the job began during it.
fn divide(units: &[Unit], neighbour_began: impl Fn(Duration, Duration) -> bool) -> Vec<JobRun> {
    let mut end = Duration::ZERO;
    let mut pauses = Vec::new();
    for (index, unit) in units.iter().enumerate() {
        pauses.extend(
            (index == 0 || unit.at.saturating_sub(end) > SCRIPT_PAUSE).then_some((index, end)),
        );
        end = end.max(unit.end);
    }
    if regular_interval(pauses.iter().map(|&(index, _)| units[index].at)).is_none() {
        pauses.retain(|&(index, since)| {
            let until = units[index].at;
            index == 0 || until - since > LONGEST_PAUSE || neighbour_began(since, until)
        });
    }
    let starts: Vec<usize> = pauses.iter().map(|&(index, _)| index).chain([units.len()]).collect();
    starts.array_windows().map(|&[from, to]| JobRun::new(&units[from..to])).collect()
}

/// Makes each run wait for the last of the `earlier` ones that ended since its own previous run.
/// Returns how many runs began too early to have waited.
fn follow(runs: &mut [JobRun], earlier: &[JobRun]) -> u64 {
    let (mut used, mut broken) = (0, 0);
    for run in runs {
        let begun = earlier.partition_point(|it| it.span.first < run.span.first);
        let ended = earlier[..begun].partition_point(|it| run.span.gap_after(&it.span).is_some());
        if ended > used {
            run.after.extend(earlier[ended - 1].last_units());
            used = ended;
        } else if used < earlier.len() && (begun > used || used == 0) {
            broken += 1;
        }
    }
    broken
}
