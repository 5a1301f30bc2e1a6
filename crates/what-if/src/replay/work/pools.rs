//! Connection pools, whose sessions carry requests that have nothing to do with each other.

mod evidence;

use std::time::Duration;

use ampgate_sim_driver::model::{Pool, Requests};
use foldhash::HashMap;

use super::FoundPool;
use super::sessions::Session;
use super::ties::{Reading, Ties, Unit, links_in};
use crate::replay::settings::Chaining;
use evidence::Finding;

/// A pool counts as exhausted if, while all its connections were busy, at least this many more were
/// taken again at once than is usual for it.
const FEWEST_HANDOVERS: f64 = 10.0;

/// The sessions of one client, which gives each request to whichever of them is free.
#[derive(Debug)]
pub(super) struct ConnectionPool {
    /// The indexes of its sessions.
    pub members: Vec<usize>,
    /// Whether the log rules out that each session is a script or a person.
    pub is_certain: bool,
    /// Whether the log shows that it does not grow.
    is_fixed: bool,
    /// The longest gap after which a request continues its session's previous one, if any does.
    prompt: Option<Duration>,
    /// The most connections that were busy at once, or open at once if it was never exhausted.
    size: usize,
    /// The stretches of time in which all connections were busy, if requests waited for one.
    exhausted: Vec<(Duration, Duration)>,
}

impl ConnectionPool {
    /// Looks for a pool among the sessions of each client. Those that `is_taken` are left out.
    pub(super) fn all(
        sessions: &[Session],
        requests: &Requests,
        is_taken: impl Fn(&Session) -> bool,
        chaining: Chaining,
    ) -> Vec<Self> {
        let mut clients = HashMap::<_, Vec<usize>>::default();
        for (index, session) in sessions.iter().enumerate() {
            if session.id.is_some() && !is_taken(session) {
                let source = &session.first_job(requests).source;
                let client =
                    (source.user.clone(), source.application.clone(), source.replica.clone());
                clients.entry(client).or_default().push(index);
            }
        }
        let pools =
            clients.into_values().filter_map(|members| Self::new(members, sessions, chaining));
        let mut pools: Vec<_> = pools.collect();
        pools.sort_unstable_by_key(|pool| pool.members[0]);
        pools
    }

    fn new(members: Vec<usize>, sessions: &[Session], chaining: Chaining) -> Option<Self> {
        let own: Vec<&Session> = members.iter().map(|&index| &sessions[index]).collect();
        let (finding, prompt) = evidence::weigh(&own)?;
        let prompt = prompt.filter(|_| chaining != Chaining::Off);
        let is_prompt = |gap: Option<Duration>| gap.is_some() && gap <= prompt;
        let mut busy = Vec::new();
        let mut answers = Vec::new();
        for session in &own {
            let mut from = session.units[0].at;
            let next_gaps = session.gaps().map(|(next, gap)| (next.at, gap));
            for (unit, (next, gap)) in session.units.iter().zip(next_gaps.chain([(from, None)])) {
                answers.push((unit.end, is_prompt(gap)));
                if !is_prompt(gap) {
                    busy.push((std::mem::replace(&mut from, next), unit.end));
                }
            }
        }
        let (mut size, mut exhausted) = peak(busy);
        let count = |when_full: bool| {
            let own = answers.iter().filter(|(end, _)| covers(&exhausted, *end) == when_full);
            [own.clone().count(), own.filter(|(_, is_prompt)| *is_prompt).count()].map(|n| n as f64)
        };
        let ([when_full, prompt_when_full], [others, prompt_others]) = (count(true), count(false));
        let usual = prompt_others / others.max(1.0);
        let by_chance = 3.0 * (when_full * usual * (1.0 - usual)).sqrt();
        if prompt_when_full - when_full * usual < FEWEST_HANDOVERS.max(by_chance) {
            exhausted.clear();
            let open = own.iter().map(|it| (it.units[0].at, it.units[it.units.len() - 1].end));
            size = peak(open.collect()).0;
        }
        let is_fixed = finding == Finding::PoolOfFixedSize || !exhausted.is_empty();
        Some(Self {
            members,
            is_certain: finding != Finding::Undecided,
            is_fixed,
            prompt,
            size,
            exhausted,
        })
    }

    pub(super) fn facts(&self, sessions: &[Session], requests: &Requests) -> FoundPool {
        let user = sessions[self.members[0]].first_job(requests).source.user.clone();
        let size = self.is_fixed.then_some(self.size as u64);
        FoundPool { user, size }
    }

    /// Lets each unit take any free connection, unless it continues its session's previous unit.
    pub(super) fn tie(
        &self,
        index: u32,
        sessions: &[Session],
        ties: &mut Ties,
        reading: Reading,
    ) -> Pool {
        let members = || self.members.iter().map(|&member| &sessions[member]);
        let ids = members().filter_map(|session| session.id).take(self.size.max(1));
        let grows = match reading {
            Reading::Loose => self.exhausted.is_empty(),
            Reading::Likely => !self.is_fixed,
            Reading::Tight => !self.is_fixed && !self.is_certain,
        };
        let pool = Pool { sessions: ids.collect(), grows };
        if !self.is_certain && reading != Reading::Loose {
            return pool;
        }
        let mut shared_links = None;
        links_in(&mut shared_links).pool = Some(index);
        // Each unit that takes a connection, and whether it had been waiting for one.
        let mut takers: Vec<(&Unit, bool)> = Vec::new();
        for session in members() {
            let mut taker = &session.units[0];
            for (unit, gap) in [(taker, None)].into_iter().chain(session.gaps()) {
                let gap = gap.filter(|&gap| Some(gap) <= self.prompt);
                let waited = gap.is_some_and(|gap| covers(&self.exhausted, unit.at - gap));
                if gap.is_some() && !waited {
                    let own = ties.of(taker).session.unwrap_or_else(|| ties.new_session());
                    ties.of(taker).session = Some(own);
                    (ties.of(unit).session, ties.of(unit).follows) = (Some(own), gap);
                    continue;
                }
                taker = unit;
                takers.push((unit, waited));
                let tie = ties.of(unit);
                (tie.session, tie.follows) = (None, None);
                match &mut tie.links {
                    None => tie.links.clone_from(&shared_links),
                    own => links_in(own).pool = Some(index),
                }
            }
        }
        backdate(takers, ties, reading);
        pool
    }
}

/// Moves the arrival of each request that waited for a connection back to when it asked for one.
///
/// The log shows only when such a request got its connection. It asked before that, but not before
/// the last request that did not wait. The likely reading takes the middle.
fn backdate(mut takers: Vec<(&Unit, bool)>, ties: &mut Ties, reading: Reading) {
    let fraction = match reading {
        Reading::Loose => 0.0,
        Reading::Likely => 0.5,
        Reading::Tight => 1.0,
    };
    takers.sort_unstable_by_key(|(unit, _)| unit.first);
    let mut since = takers.first().map_or(Duration::ZERO, |(unit, _)| unit.at);
    for (unit, waited) in takers {
        if waited {
            ties.of(unit).at = unit.at.saturating_sub((unit.at - since).mul_f64(fraction));
        } else {
            since = unit.at;
        }
    }
}

/// Returns the most of some stretches that overlap, and the stretches in which that many do.
fn peak(stretches: Vec<(Duration, Duration)>) -> (usize, Vec<(Duration, Duration)>) {
    let edges = stretches.into_iter().flat_map(|(from, to)| [(from, 1), (to.max(from), -1)]);
    let mut edges: Vec<(Duration, isize)> = edges.collect();
    edges.sort_unstable();
    let (mut count, mut most, mut at_most) = (0, 0, Vec::new());
    for &[(from, change), (to, _)] in edges.array_windows() {
        count += change;
        if count > most {
            most = count;
            at_most.clear();
        }
        if count == most {
            at_most.push((from, to));
        }
    }
    (most as usize, at_most)
}

/// Whether a moment lies within one of some sorted stretches, after its start.
fn covers(stretches: &[(Duration, Duration)], moment: Duration) -> bool {
    let next = stretches.partition_point(|&(_, to)| to < moment);
    stretches.get(next).is_some_and(|&(from, _)| from < moment)
}
