//! Giving any scenario more or less of the same load.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ampgate_sim_driver::model::{
    Arrivals, Links, MAX_REQUESTS, Milestone, Request, Requests, Scheduled, Stream, TransactionMark,
};
use ampgate_sim_driver::{Scenario, SimError};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::packed::{Packed, with_jobs_of};

/// The largest factor that [`scale`] takes.
pub const MAX_SCALE: f64 = 1000.0;

/// A copy arrives among this many neighbours on either side of its original, so bursts stay bursts.
const NEIGHBOURS: usize = 8;
/// A copy arrives at most this far from its original, so that a nightly job stays in its hour.
const FURTHEST_SHIFT: Duration = Duration::from_secs(60);

/// The multiples of an irrational number cover the unit interval evenly, however few are taken.
pub(crate) const GOLDEN: f64 = 0.618_033_988_749_895;
const SILVER: f64 = 0.414_213_562_373_095;

/// Why a scenario's load cannot be scaled.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum ScaleError {
    #[error("the load's factor must be above 0 and at most {MAX_SCALE}, not {0}")]
    OutOfRange(f64),
    #[error("{0} times the load would pass the limit of {MAX_REQUESTS} requests")]
    TooManyRequests(f64),
    #[error("copied requests need new ids, and the largest QueryID or SessionID leaves none")]
    NoIdsLeft,
    #[error(transparent)]
    Memory(#[from] SimError),
}

/// Returns a scenario with `factor` times as much of the same kinds of work, in the same time.
///
/// Each user of each workload gets `factor` times as many requests, small and large alike. They are
/// copied or left out chain by chain, and a transaction, a call or a load job is never split. A
/// copy has a new id and a session of its own, and waits for what its original waits for. A larger
/// factor keeps all the requests that a smaller one has. Streams get a higher rate or more
/// sessions.
///
/// # Errors
/// Fails if `factor` is out of range, or if the requests would be too many to number or to store.
pub fn scale(scenario: &Scenario, factor: f64) -> Result<Scenario, ScaleError> {
    if !(factor > 0.0 && factor <= MAX_SCALE) {
        return Err(ScaleError::OutOfRange(factor));
    }
    if factor == 1.0 {
        return Ok(scenario.clone());
    }
    let count = scenario.requests.len() as f64 * factor;
    if count > MAX_REQUESTS as f64 {
        return Err(ScaleError::TooManyRequests(factor));
    }
    ampgate_sim_driver::check_memory(count as u64)?;
    let requests = scale_requests(&scenario.requests, factor).ok_or(ScaleError::NoIdsLeft)?;
    let streams = scenario.streams.iter().map(|stream| scale_stream(stream, factor)).collect();
    Ok(Scenario { requests: Arc::new(requests), streams, ..scenario.clone() })
}

fn scale_stream(stream: &Stream, factor: f64) -> Stream {
    let times = |count: f64| (count * factor).round().max(1.0);
    let arrivals = match stream.arrivals {
        Arrivals::Poisson { per_second } => Arrivals::Poisson { per_second: per_second * factor },
        Arrivals::Sessions { count, think, retry } => {
            Arrivals::Sessions { count: times(count.into()) as u32, think, retry }
        }
    };
    let requests = stream.requests.map(|cap| times(cap as f64) as u64);
    Stream { arrivals, requests, first_id: None, ..stream.clone() }
}

/// The indexes of the requests that each wait for the one before, in order.
type Chain = Vec<usize>;

/// Returns `None` if the ids or the session numbers run out.
fn scale_requests(all: &Requests, factor: f64) -> Option<Requests> {
    let requests = &all.schedule().collect_vec();
    let last_id = requests.iter().map(|request| request.id).max().unwrap_or(0);
    let last_session = requests.iter().filter_map(|request| request.session).max().unwrap_or(0);
    let mut kept = vec![false; requests.len()];
    let mut copies = Packed::default();
    let parts = Parts::new(requests);
    for (number, kind) in chains_by_kind(all, requests).iter().enumerate() {
        let total = kind.iter().map(Vec::len).sum::<usize>() as f64;
        // At a factor of 1.3, the first 30% of a kind's requests in this order get a copy.
        let mut ahead = evenly(number, SILVER);
        for position in sampling_order(all, kind, number) {
            let chain = &kind[position];
            // The indexes of the chain's requests so far, by id. Each has at least as many copies.
            let mut members = HashMap::default();
            for transaction in transactions(requests, chain) {
                let versions = (factor - ahead / total).ceil() as usize;
                ahead += transaction.len() as f64;
                let transaction = parts.add_to(transaction, requests);
                for &index in &transaction {
                    kept[index] = versions > 0;
                    members.insert(requests[index].id, index);
                }
                for copy in 1..versions {
                    let serial = |index: usize| (copy - 1) * requests.len() + index + 1;
                    let fraction = evenly(serial(chain[0]), SILVER);
                    let start = start_of_copy(requests, kind, position, fraction);
                    let session = last_session.checked_add(serial(chain[0]) as u64)?;
                    last_id.checked_add(serial(requests.len()) as u64 - 1)?;
                    let new_id =
                        |id| members.get(&id).map_or(id, |&index| last_id + serial(index) as u64);
                    for &index in &transaction {
                        let request = &requests[index];
                        copies.push(&Request {
                            id: new_id(request.id),
                            at: start + request.at.saturating_sub(requests[chain[0]].at),
                            session: request.session.and(Some(session)),
                            links: request.links.as_ref().map(|links| among_copies(links, new_id)),
                            ..request.with_job(index)
                        });
                    }
                }
            }
        }
    }
    let originals = (0..requests.len()).filter(|&index| kept[index]);
    let originals = originals.map(|index| requests[index].with_job(index));
    Some(with_jobs_of(all, originals.chain(copies.iter()).collect()))
}

/// The indexes of the parts of each call or load job, by its id.
struct Parts(HashMap<u64, Vec<usize>>);

impl Parts {
    fn new(requests: &[Scheduled]) -> Self {
        let mut parts = HashMap::<_, Vec<_>>::default();
        for (index, request) in requests.iter().enumerate() {
            if let Some(whole) = request.part_of() {
                parts.entry(whole).or_default().push(index);
            }
        }
        Self(parts)
    }

    /// Returns some requests' indexes, followed by those of their parts and of the parts' parts.
    fn add_to(&self, indexes: &[usize], requests: &[Scheduled]) -> Vec<usize> {
        let mut all = indexes.to_vec();
        let mut next = 0;
        while let Some(&index) = all.get(next) {
            all.extend(self.0.get(&requests[index].id).into_iter().flatten());
            next += 1;
        }
        all
    }
}

/// Points links at the copies of the requests that were copied along.
fn among_copies(links: &Links, new_id: impl Fn(u64) -> u64) -> Arc<Links> {
    let mut links = links.clone();
    for id in links.after.iter_mut().map(Milestone::request_mut).chain(&mut links.part_of) {
        *id = new_id(*id);
    }
    Arc::new(links)
}

/// Returns every chain, in order of its start. The parts of calls and load jobs are in none.
fn chains(requests: &[Scheduled]) -> Vec<Chain> {
    let mut chains: Vec<Chain> = Vec::new();
    // By session: its latest chain, its latest request's time, and whether a transaction is open.
    let mut latest: HashMap<u64, (usize, Duration, bool)> = HashMap::default();
    // The chain of each request that another waits for and none has followed yet, by its id.
    let mut tails: HashMap<u64, usize> = HashMap::default();
    let whole_of: HashMap<_, _> =
        requests.iter().filter_map(|it| Some((it.id, it.part_of()?))).collect();
    let awaited = requests.iter().filter_map(|it| it.links.as_deref()).flat_map(|it| &it.after);
    let whole =
        |milestone: &Milestone| *whole_of.get(&milestone.request()).unwrap_or(&milestone.request());
    let awaited: HashSet<u64> = awaited.map(whole).collect();
    let wholes = (0..requests.len()).filter(|&index| requests[index].part_of().is_none());
    for index in wholes.sorted_by_key(|&index| requests[index].at) {
        let request = &requests[index];
        let before = request.session.and_then(|session| latest.get(&session).copied());
        let (chain, open) = match before {
            Some((chain, at, open)) if open || request.follows.is_some() || request.at == at => {
                (chain, open)
            }
            _ => {
                let only = request.links.as_ref().and_then(|it| it.after.iter().exactly_one().ok());
                let followed = only.and_then(|milestone| tails.remove(&whole(milestone)));
                chains.extend(followed.is_none().then(Chain::new));
                (followed.unwrap_or(chains.len() - 1), false)
            }
        };
        tails.extend(awaited.contains(&request.id).then_some((request.id, chain)));
        chains[chain].push(index);
        if let Some(session) = request.session {
            latest.insert(session, (chain, request.at, stays_open(open, request)));
        }
    }
    chains
}

fn stays_open(open: bool, request: &Scheduled) -> bool {
    request.transaction.map_or(open, |mark| mark == TransactionMark::Begin)
}

/// Splits a chain into its transactions. A request outside any transaction counts as one.
fn transactions<'a>(requests: &[Scheduled], chain: &'a Chain) -> impl Iterator<Item = &'a [usize]> {
    let mut open = false;
    chain.split_inclusive(move |&index| {
        open = stays_open(open, &requests[index]);
        !open
    })
}

/// Groups the chains by logged workload and user. Each group is in order of its chains' starts.
fn chains_by_kind(all: &Requests, requests: &[Scheduled]) -> Vec<Vec<Chain>> {
    let mut kinds: BTreeMap<_, Vec<Chain>> = BTreeMap::new();
    for chain in chains(requests) {
        let job = all.job(chain[0]);
        let kind = (job.logged_workload.clone(), job.source.user.clone());
        kinds.entry(kind).or_default().push(chain);
    }
    kinds.into_values().collect()
}

/// Orders `chains` so that any prefix has a fair mix of the light and the heavy ones.
fn sampling_order(requests: &Requests, chains: &[Chain], kind: usize) -> Vec<usize> {
    let work = |index: &usize| requests.job(*index).seconds_of_work();
    let weights: Vec<f64> = chains.iter().map(|chain| chain.iter().map(work).sum()).collect();
    let by_weight = (0..chains.len()).sorted_by(|&a, &b| weights[a].total_cmp(&weights[b]));
    let keyed = (kind..).map(|rank| evenly(rank, GOLDEN)).zip(by_weight);
    keyed.sorted_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, index)| index).collect()
}

/// Picks a time near the start of `chains[index]`, so that a copy does not always collide with it.
fn start_of_copy(
    requests: &[Scheduled],
    chains: &[Chain],
    index: usize,
    fraction: f64,
) -> Duration {
    let start = |index: usize| requests[chains[index.min(chains.len() - 1)][0]].at;
    let earliest =
        start(index.saturating_sub(NEIGHBOURS)).max(start(index).saturating_sub(FURTHEST_SHIFT));
    let latest = start(index + NEIGHBOURS).min(start(index) + FURTHEST_SHIFT);
    earliest + (latest - earliest).mul_f64(fraction)
}

/// Returns the nth number of a sequence that fills the interval from 0 to 1 evenly.
pub(crate) fn evenly(n: usize, irrational: f64) -> f64 {
    (0.5 + n as f64 * irrational).fract()
}
