//! The jobs that a scheduler starts when their predecessors end.

mod inference;
mod runs;

use ampgate_classify::Source;
use ampgate_dbql::export::Dependency;
use ampgate_dbql::{Column, Columns};
use ampgate_sim_driver::model::Requests;
use foldhash::{HashMap, HashSet};

use super::Rebuilt;
use super::sessions::Session;
use super::ties::{Reading, Ties, Unit};
use crate::by_name::ByName;
use crate::replay::error::{ReplayError, Result};
use crate::replay::settings::{Chaining, Settings};
use inference::Family;
use runs::JobRun;

/// What is known of the scheduler's jobs.
#[derive(Debug, Clone, Default)]
pub struct Jobs {
    /// The name in the query band whose value is a request's job.
    pub band: String,
    /// Which jobs each job waits for. With `None`, that is inferred from the log.
    pub dependencies: Option<Vec<Dependency>>,
}

/// The runs of the named jobs, and the families of jobs or sessions whose order is inferred.
#[derive(Debug, Default)]
pub(super) struct Schedule {
    runs: Vec<JobRun>,
    /// The first rows of the units of all `runs`.
    named: HashSet<u32>,
    families: Vec<Family>,
}

impl Schedule {
    /// Finds the runs of the jobs that the query band names, and applies the given dependencies.
    pub(super) fn named(
        sessions: &[Session],
        requests: &Requests,
        columns: Columns,
        settings: &Settings,
        rebuilt: &mut Rebuilt,
    ) -> Result<Self> {
        let Some(Jobs { band, dependencies }) = &settings.jobs else { return Ok(Self::default()) };
        let mut units: Vec<Unit> =
            sessions.iter().flat_map(|it| it.units.iter().copied()).collect();
        units.sort_unstable_by_key(|unit| unit.first);
        let mut jobs = ByName::<Vec<Unit>>::default();
        let mut named = HashSet::default();
        for unit in units {
            let job = requests.job(unit.first as usize);
            let bands = [&job.query.band, &job.source.session_band, &job.source.profile_band];
            let Some(name) = bands.into_iter().find_map(|level| level.get(band)) else { continue };
            named.insert(unit.first);
            jobs.get_or_insert_with(name, Vec::new).push(unit);
        }
        if named.is_empty() {
            let has_column = columns.contains(Column::QueryBand);
            return Err(ReplayError::NoJobs { band: band.clone(), has_column });
        }
        let runs = runs::find(jobs, dependencies.as_deref().unwrap_or_default(), rebuilt);
        Ok(Self { runs, named, families: Vec::new() })
    }

    pub(super) fn has_named_job_in(&self, session: &Session) -> bool {
        session.units.iter().any(|unit| self.named.contains(&unit.first))
    }

    /// Looks for a scheduler behind the sessions of each family, and behind the named jobs if no
    /// dependencies are given. Returns how many of them it likely started.
    pub(super) fn infer(
        &mut self,
        sessions: &[Session],
        requests: &Requests,
        settings: &Settings,
    ) -> u64 {
        if settings.chaining == Chaining::Off {
            return 0;
        }
        let mut families = HashMap::<_, Vec<Unit>>::default();
        for session in sessions.iter().filter(|it| !it.is_pooled && !self.has_named_job_in(it)) {
            let (first, last) = (session.units[0], session.units[session.units.len() - 1]);
            let job = session.first_job(requests);
            // A session that was turned away on arrival ends among those that arrived with it, and
            // would seem to have started them.
            if last.end == first.at && job.stages.is_empty() {
                continue;
            }
            let family = family_of(&job.source).to_owned();
            families.entry(family).or_default().push(Unit {
                last: last.last,
                end: last.end,
                ..first
            });
        }
        let are_unknown = settings.jobs.as_ref().is_some_and(|jobs| jobs.dependencies.is_none());
        let named = are_unknown.then(|| self.runs.iter().map(|run| run.span).collect());
        self.families = families.into_values().chain(named).filter_map(Family::new).collect();
        self.families.iter().map(Family::likely_started).sum()
    }

    pub(super) fn tie(&self, ties: &mut Ties, reading: Reading) {
        for run in &self.runs {
            run.tie(ties);
        }
        for family in &self.families {
            family.tie(ties, reading);
        }
    }
}

/// Returns the name that the sessions of one scheduler are likely to share: their profile, or else
/// their user's name without a number at its end.
fn family_of(source: &Source) -> &str {
    source.profile.as_deref().unwrap_or_else(|| source.user.trim_end_matches(char::is_numeric))
}
