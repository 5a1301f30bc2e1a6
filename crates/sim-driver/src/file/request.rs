//! The `[[request]]` tables: requests that arrive at set times.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate::ConfigError;
use ampgate::file::{KeyPath, Step, Table, Under};
use ampgate_classify::Source;
use foldhash::{HashMap, HashSet};

use super::job::Jobs;
use super::keys::RequestKeys;
use super::value::{MAX_ID, Tables, refuse, time_or};
use crate::model::check::{Checked, TOO_LATE, each, invalid, reachable, require, within};
use crate::model::{Job, MAX_REQUESTS, MAX_TIME, Request, TransactionMark};

/// One table, before its copies are made.
pub(super) struct Series {
    keys: Box<RequestKeys>,
    ids: Range<u64>,
    at: Duration,
    every: Duration,
    jobs: Vec<Arc<Job>>,
}

/// Reads the tables. Their copies are made later, once all of them are known to fit in memory.
pub(super) fn compile(tables: Tables<RequestKeys>, jobs: &mut Jobs) -> Checked<Vec<Series>> {
    let mut next_id = 1;
    let mut total = 0;
    let mut all = Vec::new();
    each("request", tables.0, |Table(keys)| {
        within("id", keys.id.unwrap_or(0), 0..=MAX_ID)?;
        let count = keys.count.unwrap_or(1);
        within("count", count, 1..=MAX_REQUESTS)?;
        total += count;
        let too_many = format_args!("brings the requests past the limit of {MAX_REQUESTS}");
        require(total <= MAX_REQUESTS, "count", too_many)?;
        if count > 1 {
            crate::check_memory(total)
                .map_err(|error| invalid("count", format_args!("is too high: {error}")))?;
        }
        let at = time_or(keys.at, Duration::ZERO);
        let every = time_or(keys.every, Duration::ZERO);
        reachable("at", at)?;
        reachable("every", every)?;
        let last = at + every * (count as u32 - 1);
        require(last <= MAX_TIME, "every", format_args!("times `count` {TOO_LATE}"))?;
        let id = keys.id.unwrap_or(next_id);
        next_id = next_id.max(id + count);
        all.push(Series { keys, ids: id..id + count, at, every, jobs: Vec::new() });
        Ok(())
    })?;

    // A request inherits from the one before it in its session, so they are made in order of time.
    let mut by_time: Vec<_> = all.iter_mut().enumerate().collect();
    by_time.sort_by_key(|(_, series)| series.at);
    let mut sessions = HashMap::default();
    let mut in_transaction = HashSet::default();
    for (index, series) in by_time {
        series.make_jobs(jobs, &mut sessions).under(index).under("request")?;
        // Marks pair up table by table, even if a later table begins before the last copy arrives.
        let (Some(session), Some(mark)) = (series.keys.session, series.keys.transaction) else {
            continue;
        };
        let problem = match mark.0 {
            TransactionMark::Begin if !in_transaction.insert(session) => {
                "is already in a transaction"
            }
            TransactionMark::End if !in_transaction.remove(&session) => "has no transaction to end",
            _ => continue,
        };
        let error = ConfigError::new(format!("session {session} {problem}"));
        return Err(error.under("transaction").under(index).under("request"));
    }
    Ok(all)
}

pub(super) fn expand(all: &[Series]) -> Vec<Request> {
    let mut requests = Vec::with_capacity(all.iter().map(|series| series.count() as usize).sum());
    for series in all {
        requests.extend((0..series.count()).map(|index| series.copy(index)));
    }
    requests
}

/// Takes the error for an id that one copy repeats, and points it at the copy's table.
pub(super) fn point_at_table(all: &[Series], mut error: ConfigError) -> ConfigError {
    let [Step::Key(list), Step::Index(index), ..] = error.path.steps() else { return error };
    let ids = |(table, series): (usize, &Series)| series.ids.clone().map(move |id| (table, id));
    let copy = all.iter().enumerate().flat_map(ids).nth(*index).filter(|_| list == "request");
    let Some((table, id)) = copy else { return error };
    if let Some(copied) = all.iter().find(|series| series.count() > 1 && series.ids.contains(&id)) {
        let (first, last) = (copied.ids.start, copied.ids.end - 1);
        error.help = Some(format!("`count = {}` takes the ids {first} to {last}", copied.count()));
    }
    error.with_path(KeyPath::new("request").join(table).join("id"))
}

impl Series {
    fn count(&self) -> u64 {
        self.ids.end - self.ids.start
    }

    fn make_jobs(&mut self, jobs: &mut Jobs, sessions: &mut HashMap<u64, Arc<Source>>) -> Checked {
        let mut keys = self.keys.take_job();
        let transaction = self.keys.transaction.map(|mark| mark.0);
        if transaction.is_some() && keys.plan.is_none() {
            keys.steps.get_or_insert_default();
        }
        if let Some(session) = self.keys.session {
            refuse("users", &keys.users, "cannot go with `session`, which has one user")?;
            let is_one = keys.user.as_ref().is_none_or(|users| users.len() <= 1);
            require(is_one, "user", "cannot be a list, because a `session` has one user")?;
            self.jobs = jobs.compile(&keys, sessions.get(&session).map(Arc::as_ref))?;
            sessions.insert(session, Arc::clone(&self.jobs[0].source));
        } else {
            self.jobs = jobs.compile(&keys, None)?;
        }
        Request { transaction, ..self.copy(0) }.validate(jobs.system)
    }

    /// Makes one copy. All copies are in one transaction, which the first begins or the last ends.
    fn copy(&self, index: u64) -> Request {
        let mark = self.keys.transaction.map(|mark| mark.0);
        let marked = |mark| if mark == TransactionMark::Begin { 0 } else { self.count() - 1 };
        let job = Arc::clone(&self.jobs[index as usize % self.jobs.len()]);
        Request {
            session: self.keys.session,
            transaction: mark.filter(|&mark| marked(mark) == index),
            ..Request::new(self.ids.start + index, self.at + self.every * index as u32, job)
        }
    }
}
