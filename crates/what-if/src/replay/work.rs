//! Rebuilding the work from a log's rows: which rows belong together, and what each waited for.
//!
//! The rows of a [`LoadJob`] or a [`Call`] become one [`Unit`], as does each other row. Units make
//! up each [`Session`]. Some sessions form a [`ConnectionPool`], and a [`Schedule`] starts others.
//! A log does not prove all of this, so the work can be tied together under each [`Reading`].

mod calls;
mod coverage;
mod load_jobs;
mod pools;
mod schedule;
mod sessions;
mod slots;
mod stand_ins;
mod summaries;
mod ties;

use ampgate_sim_driver::model::{Pool, Requests, Scheduled};
use serde::Serialize;

pub(super) use calls::may_call;
pub use coverage::Coverage;
pub use schedule::Jobs;
pub(crate) use slots::SlotHolders;
pub(super) use slots::SlotRules;
pub(super) use stand_ins::{OTHER_DRAWS, give_demand};
pub(super) use summaries::add_summarized;

use super::error::Result;
use super::ranges::Alternative;
use super::requests::LoggedRequests;
use super::settings::Settings;
use crate::packed::{Packed, PackedRequests};
use calls::Call;
pub(super) use load_jobs::LoadJob;
use pools::ConnectionPool;
use schedule::Schedule;
use sessions::Session;
use ties::{Reading, Ties};

/// What was found in a log's rows.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rebuilt {
    /// How many load jobs have several rows.
    pub load_jobs: u64,
    /// How many procedure calls span the rows of their statements.
    pub calls: u64,
    /// How many requests take no slot, because they use no AMP.
    pub without_slot: u64,
    /// The connection pools.
    pub pools: Vec<FoundPool>,
    /// How many jobs follow their predecessors in the given dependencies.
    pub given_jobs: u64,
    /// How many jobs or sessions are inferred to start when others end.
    pub inferred_jobs: u64,
    /// How many of the given dependencies the log contradicts, as the job began too early.
    pub broken_dependencies: u64,
    /// The jobs that the given dependencies name and the log lacks.
    pub missing_jobs: Vec<String>,
    /// How many requests began before their session's previous answer, outside any call.
    #[serde(skip)]
    pub overlapping: u64,
}

/// A connection pool that was found in a log.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FoundPool {
    /// The user of its sessions.
    pub user: String,
    /// How many connections it had, if the log shows that it has a fixed size. Otherwise the pool
    /// is assumed to open as many as are needed.
    pub size: Option<u64>,
}

/// The structure of a log's work.
pub(super) struct Work {
    sessions: Vec<Session>,
    pools: Vec<ConnectionPool>,
    schedule: Schedule,
}

impl Work {
    /// Finds the structure, and ties the rows of each load job and call together.
    pub(super) fn new(
        all: &mut LoggedRequests,
        load_jobs: &[LoadJob],
        settings: &Settings,
    ) -> Result<Self> {
        let LoggedRequests { requests, rows, assumptions, .. } = all;
        let rebuilt = &mut assumptions.rebuilt;
        rebuilt.load_jobs = load_jobs.len() as u64;
        let in_jobs = load_jobs.iter().flat_map(|job| job.tie(requests, rows)).collect();
        let mut sessions = Session::all(rows, &in_jobs);
        for session in &mut sessions {
            for call in Call::take_from(&mut session.units) {
                call.tie(requests, rows);
                rebuilt.calls += 1;
            }
        }
        rebuilt.overlapping = Session::split_overlaps(&mut sessions);
        assumptions.overlapping = rebuilt.overlapping;

        let requests = &requests.list();
        let mut schedule =
            Schedule::named(&sessions, requests, assumptions.columns, settings, rebuilt)?;
        let is_named = |session: &Session| schedule.has_named_job_in(session);
        let pools = ConnectionPool::all(&sessions, requests, is_named, settings.chaining);
        for pool in pools.iter().filter(|pool| pool.is_certain) {
            rebuilt.pools.push(pool.facts(&sessions, requests));
            for &member in &pool.members {
                sessions[member].is_pooled = true;
            }
        }
        Session::find_people(&mut sessions, requests);
        rebuilt.inferred_jobs = schedule.infer(&sessions, requests, settings);
        Ok(Self { sessions, pools, schedule })
    }

    /// Ties the requests together by the likely reading of the log. Returns its pools, and the
    /// readings that differ from it.
    pub(super) fn tie(
        self,
        requests: &mut PackedRequests,
        settings: &Settings,
    ) -> (Vec<Pool>, Vec<Alternative>) {
        let logged = requests.list();
        let (likely, likely_pools) = self.ties(&logged, Reading::Likely, settings);
        let likely = Packed::from_iter(likely);
        let others = [Reading::Loose, Reading::Tight].into_iter().filter_map(|reading| {
            let (own, pools) = self.ties(&logged, reading, settings);
            let changed = |(own, likely)| Some(own).filter(|own| *own != likely);
            let changes = Packed::from_iter(own.into_iter().zip(likely.iter()).map(changed));
            (pools != likely_pools || changes.iter().any(|change| change.is_some()))
                .then(|| Alternative::Reading { changes: changes.into(), pools })
        });
        let others = others.collect();
        requests.set_schedule(likely);
        (likely_pools, others)
    }

    fn ties(
        &self,
        requests: &Requests,
        reading: Reading,
        settings: &Settings,
    ) -> (Vec<Scheduled>, Vec<Pool>) {
        let mut ties = Ties::new(requests);
        for session in &self.sessions {
            session.tie(&mut ties, reading, settings.chaining);
        }
        let pools = self.pools.iter().zip(0..);
        let pools = pools.map(|(pool, index)| pool.tie(index, &self.sessions, &mut ties, reading));
        let pools = pools.collect();
        self.schedule.tie(&mut ties, reading);
        (ties.all, pools)
    }
}
