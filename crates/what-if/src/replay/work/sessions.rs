//! Sessions, and which of their requests waited for the previous answer.

use std::sync::Arc;
use std::time::Duration;

use ampgate_sim_driver::model::{Job, Requests};
use foldhash::HashMap;

use super::ties::{Reading, Ties, Unit};
use crate::packed::Packed;
use crate::replay::row::Row;
use crate::replay::settings::Chaining;

/// A script sends its next request within this time of an answer.
pub(super) const SCRIPT_PAUSE: Duration = Duration::from_secs(5);
/// A person who pauses for longer than this has left, and returns at a time of their own.
const LONGEST_THOUGHT: Duration = Duration::from_secs(30 * 60);
/// A user whose sessions have at least this many longer pauses than a script's is a person.
const FEWEST_THOUGHTS: usize = 3;
/// A timer's intervals typically differ from the usual one by at most this fraction of it.
const TIMER_JITTER: f64 = 0.01;

/// The units that were sent in turn over one connection.
#[derive(Debug)]
pub(super) struct Session {
    /// The `SessionID`. A unit that has none, or that overlaps another, is a session of its own.
    pub id: Option<u64>,
    pub units: Vec<Unit>,
    /// Whether the session is surely a pool's connection.
    pub is_pooled: bool,
    /// Whether its user often pauses between requests, as a person does who thinks.
    is_person: bool,
}

impl Session {
    /// Groups the rows into sessions, which are in order of their first units. `in_jobs` has the
    /// unit that replaces each row of a load job, if any does.
    pub(super) fn all(rows: &Packed<Row>, in_jobs: &HashMap<usize, Option<Unit>>) -> Vec<Self> {
        let mut sessions = Vec::new();
        let mut indexes = HashMap::default();
        for (index, row) in rows.iter().enumerate() {
            let own = Some(Unit::new(index, &row));
            let Some(unit) = in_jobs.get(&index).copied().unwrap_or(own) else { continue };
            let id = row.session.get();
            let next = sessions.len();
            match id.map_or(next, |id| *indexes.entry(id).or_insert(next)) {
                index if index == next => sessions.push(Self::new(id, unit)),
                index => sessions[index].units.push(unit),
            }
        }
        sessions
    }

    fn new(id: Option<u64>, unit: Unit) -> Self {
        Self { id, units: vec![unit], is_pooled: false, is_person: false }
    }

    pub(super) fn first_job(&self, requests: &Requests) -> Arc<Job> {
        requests.job(self.units[0].first as usize)
    }

    /// Takes out each unit that began before its session's previous answer, and counts them.
    pub(super) fn split_overlaps(sessions: &mut Vec<Self>) -> u64 {
        let mut own = Vec::new();
        for session in sessions.iter_mut() {
            session.units.dedup_by(|unit, previous| {
                let overlaps = previous.end != Duration::MAX && unit.gap_after(previous).is_none();
                own.extend(overlaps.then(|| Self::new(None, *unit)));
                overlaps
            });
        }
        let count = own.len() as u64;
        sessions.append(&mut own);
        count
    }

    /// Marks the sessions of the users who think between their requests.
    pub(super) fn find_people(sessions: &mut [Self], requests: &Requests) {
        let user = |session: &Self| session.first_job(requests).source.user.clone();
        let is_thought = |gap: Duration| SCRIPT_PAUSE < gap && gap <= LONGEST_THOUGHT;
        let mut thoughts = HashMap::<_, usize>::default();
        for session in sessions.iter().filter(|it| !it.is_pooled && it.units.len() > 1) {
            let own = session.gaps().filter(|(_, gap)| gap.is_some_and(is_thought)).count();
            *thoughts.entry(user(session)).or_default() +=
                if session.is_on_timer() { 0 } else { own };
        }
        for session in sessions.iter_mut().filter(|session| session.units.len() > 1) {
            session.is_person = thoughts.get(&user(session)) >= Some(&FEWEST_THOUGHTS);
        }
    }

    /// Lists each unit but the first, with its gap after the previous answer if there was one.
    pub(super) fn gaps(&self) -> impl Iterator<Item = (&Unit, Option<Duration>)> + Clone {
        self.units.array_windows().map(|[previous, unit]| (unit, unit.gap_after(previous)))
    }

    /// Chains the units that waited for the previous answer, so that they keep their gaps.
    pub(super) fn tie(&self, ties: &mut Ties, reading: Reading, chaining: Chaining) {
        ties.of(&self.units[0]).session = self.id;
        let longest = match (chaining, reading) {
            (Chaining::Off, _) => return,
            (Chaining::Within(longest), _) => longest,
            _ if self.is_on_timer() => return,
            (Chaining::ByEvidence, Reading::Tight) => LONGEST_THOUGHT,
            (Chaining::ByEvidence, Reading::Likely) if self.is_person => LONGEST_THOUGHT,
            (Chaining::ByEvidence, _) => SCRIPT_PAUSE,
        };
        for (unit, gap) in self.gaps() {
            ties.of(unit).follows = gap.filter(|&gap| gap <= longest);
        }
    }

    /// Whether the requests come at regular times, however long each of them takes.
    fn is_on_timer(&self) -> bool {
        let Some(interval) = regular_interval(self.units.iter().map(|unit| unit.at)) else {
            return false;
        };
        let gaps = Spread::new(self.gaps().filter_map(|(_, gap)| gap));
        // With equal run times a loop is as regular as a timer, and only its short pause tells.
        gaps.is_some_and(|gaps| {
            gaps.deviation > 2 * interval.deviation || gaps.median > SCRIPT_PAUSE
        })
    }
}

/// Returns the spread of the intervals between some times, if a timer could have set them.
pub(super) fn regular_interval(times: impl Iterator<Item = Duration> + Clone) -> Option<Spread> {
    let intervals = times.clone().zip(times.skip(1)).map(|(from, to)| to.saturating_sub(from));
    Spread::new(intervals)
        .filter(|it| !it.median.is_zero() && it.deviation <= it.median.mul_f64(TIMER_JITTER))
}

/// The median of some times, and the distance from it within which three in four of them lie.
#[derive(Debug, Clone, Copy)]
pub(super) struct Spread {
    pub median: Duration,
    pub deviation: Duration,
}

impl Spread {
    /// Returns `None` for fewer than three times.
    pub(super) fn new(times: impl Iterator<Item = Duration>) -> Option<Self> {
        let mut times: Vec<Duration> = times.collect();
        let count = Some(times.len()).filter(|&count| count >= 3)?;
        let median = *times.select_nth_unstable(count / 2).1;
        let (_, far, _) = times.select_nth_unstable_by_key(count * 3 / 4, |it| it.abs_diff(median));
        Some(Self { median, deviation: far.abs_diff(median) })
    }
}
