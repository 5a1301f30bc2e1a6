//! More or less of the same load.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::model::{Arrivals, MAX_REQUESTS, Request, Stream, TransactionMark};
use foldhash::HashMap;

use super::ReplayError;

/// The largest factor that [`scale`] takes.
pub const MAX_SCALE: f64 = 1000.0;

/// A copy arrives among this many of its original's neighbours on either side, so that a burst stays a burst...
const NEIGHBOURS: usize = 8;
/// ...and no further than this from its original, so that a nightly job stays in its hour.
const FURTHEST_SHIFT: Duration = Duration::from_secs(60);

/// The multiples of an irrational number cover the unit interval evenly, however few are taken.
const GOLDEN: f64 = 0.618_033_988_749_895;
const SILVER: f64 = 0.414_213_562_373_095;

/// The same kinds of work, `factor` times as much of it, in the same time.
///
/// Each user of each workload gets `factor` times as many requests, small and large alike: some are copied or left
/// out, chain by chain, and a transaction is never split. A copy has a new id and a session of its own. A larger
/// factor keeps all that a smaller one has. Streams get a higher rate or more sessions.
pub fn scale(scenario: &Scenario, factor: f64) -> Result<Scenario, ReplayError> {
    if !(factor > 0.0 && factor <= MAX_SCALE) {
        return Err(ReplayError::Scale(factor));
    }
    if factor == 1.0 {
        return Ok(scenario.clone());
    }
    if scenario.requests.len() as f64 * factor > MAX_REQUESTS as f64 {
        return Err(ReplayError::ScaledTooFar(factor));
    }
    ampgate_sim_driver::check_memory((scenario.requests.len() as f64 * factor) as u64)?;
    Ok(Scenario {
        requests: Arc::new(
            scale_requests(&scenario.requests, factor).ok_or(ReplayError::NoIdsLeft)?,
        ),
        streams: scenario.streams.iter().map(|stream| scale_stream(stream, factor)).collect(),
        ..scenario.clone()
    })
}

fn scale_stream(stream: &Stream, factor: f64) -> Stream {
    let times = |count: f64| (count * factor).round().max(1.0);
    let arrivals = match stream.arrivals {
        Arrivals::Poisson { per_second } => Arrivals::Poisson { per_second: per_second * factor },
        Arrivals::Sessions { count, think, retry } => {
            Arrivals::Sessions { count: times(count.into()) as u32, think, retry }
        }
    };
    Stream {
        arrivals,
        requests: stream.requests.map(|cap| times(cap as f64) as u64),
        first_id: None,
        ..stream.clone()
    }
}

/// The places of requests that one session sends without a pause, in their order.
type Chain = Vec<usize>;

/// `None` if the ids or the session numbers run out.
fn scale_requests(requests: &[Request], factor: f64) -> Option<Vec<Request>> {
    let last_id = requests.iter().map(|request| request.id).max().unwrap_or(0);
    let last_session = requests.iter().filter_map(|request| request.session).max().unwrap_or(0);
    let (mut kept, mut copies) = (vec![false; requests.len()], Vec::new());
    for (number, kind) in chains_by_kind(requests).iter().enumerate() {
        let total = kind.iter().map(Vec::len).sum::<usize>() as f64;
        // Of the requests of a kind, in this order, the first 30% get a second copy at a factor of 1.3.
        let mut ahead = evenly(number, SILVER);
        for index in sampling_order(requests, kind, number) {
            let chain = &kind[index];
            for transaction in transactions(requests, chain) {
                let versions = (factor - ahead / total).ceil() as usize;
                ahead += transaction.len() as f64;
                transaction.iter().for_each(|&index| kept[index] = versions > 0);
                for copy in 1..versions {
                    let serial = |index: usize| ((copy - 1) * requests.len() + index + 1) as u64;
                    let first = &requests[chain[0]];
                    let start = start_of_copy(
                        requests,
                        kind,
                        index,
                        evenly(serial(chain[0]) as usize, SILVER),
                    );
                    let session = last_session.checked_add(serial(chain[0]))?;
                    for &index in transaction {
                        let request = &requests[index];
                        copies.push(Request {
                            id: last_id.checked_add(serial(index))?,
                            at: start + (request.at - first.at),
                            session: request.session.and(Some(session)),
                            ..request.clone()
                        });
                    }
                }
            }
        }
    }
    let originals =
        requests.iter().zip(kept).filter(|(_, kept)| *kept).map(|(request, _)| request.clone());
    Some(originals.chain(copies).collect())
}

/// Every chain, in order of its start.
fn chains(requests: &[Request]) -> Vec<Chain> {
    let mut order: Vec<usize> = (0..requests.len()).collect();
    order.sort_by_key(|&index| requests[index].at);
    let mut chains: Vec<Chain> = Vec::new();
    // By session: its latest chain, its latest request's time, and whether a transaction is open.
    let mut latest: HashMap<u64, (usize, Duration, bool)> = HashMap::default();
    for index in order {
        let request = &requests[index];
        let before = request.session.and_then(|session| latest.get(&session).copied());
        let (chain, open) = match before {
            Some((chain, at, open)) if open || request.follows.is_some() || request.at == at => {
                (chain, open)
            }
            _ => {
                chains.push(Chain::new());
                (chains.len() - 1, false)
            }
        };
        chains[chain].push(index);
        latest.extend(
            request
                .session
                .map(|session| (session, (chain, request.at, stays_open(open, request)))),
        );
    }
    chains
}

fn stays_open(open: bool, request: &Request) -> bool {
    request.transaction.map_or(open, |mark| mark == TransactionMark::Begin)
}

/// A chain's transactions. A lone request is one.
fn transactions<'a>(
    requests: &'a [Request],
    chain: &'a Chain,
) -> impl Iterator<Item = &'a [usize]> {
    let mut open = false;
    chain.split_inclusive(move |&index| {
        open = stays_open(open, &requests[index]);
        !open
    })
}

/// The chains of each user in each logged workload, in order of their starts.
fn chains_by_kind(requests: &[Request]) -> Vec<Vec<Chain>> {
    let mut kinds: BTreeMap<_, Vec<Chain>> = BTreeMap::new();
    for chain in chains(requests) {
        let job = &requests[chain[0]].job;
        kinds.entry((job.logged_workload.as_deref(), &job.source.user)).or_default().push(chain);
    }
    kinds.into_values().collect()
}

/// An order of `chains` in which every beginning has its due part of the light and the heavy ones.
fn sampling_order(requests: &[Request], chains: &[Chain], kind: usize) -> Vec<usize> {
    let work = |index: &usize| requests[*index].job.seconds_of_work();
    let mut order: Vec<(f64, usize)> =
        chains.iter().map(|chain| chain.iter().map(work).sum()).zip(0..).collect();
    order.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (rank, (key, _)) in order.iter_mut().enumerate() {
        *key = evenly(kind + rank, GOLDEN);
    }
    order.sort_by(|a, b| a.0.total_cmp(&b.0));
    order.into_iter().map(|(_, index)| index).collect()
}

/// A time near the start of `chains[index]`. Were it the same instant, every copy would collide with its original.
fn start_of_copy(requests: &[Request], chains: &[Chain], index: usize, fraction: f64) -> Duration {
    let start = |index: usize| requests[chains[index.min(chains.len() - 1)][0]].at;
    let earliest =
        start(index.saturating_sub(NEIGHBOURS)).max(start(index).saturating_sub(FURTHEST_SHIFT));
    let latest = start(index + NEIGHBOURS).min(start(index) + FURTHEST_SHIFT);
    earliest + (latest - earliest).mul_f64(fraction)
}

/// The nth of a sequence that fills the interval from 0 to 1.
fn evenly(n: usize, irrational: f64) -> f64 {
    (0.5 + n as f64 * irrational).fract()
}
