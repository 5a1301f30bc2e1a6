//! `[[request]]`: requests at set times.

use std::sync::Arc;
use std::time::Duration;

use ampgate::ConfigError;
use ampgate::file::{AnyCase, OneOrMany, Span, Spanned, TimeSpan, Word};
use ampgate_classify::Source;
use foldhash::HashMap;

use super::Tables;
use super::job::{Jobs, with_job_keys};
use super::plan::PlanChoice;
use super::quantity::{self, refuse, within_or};
use super::reader::Fault;
use super::source::Band;
use super::step::StepKeys;
use crate::model::{Job, MAX_REQUESTS, MAX_TIME, Request, TransactionMark};

with_job_keys! {
    /// A request, or several alike, at a set time.
    struct RequestKeys {
        /// Its QueryID. Default: one above the highest before it in the file.
        id: Option<Spanned<u64>>,
        /// When it arrives, unless its session is still busy. Default: "0s".
        at: Option<Spanned<TimeSpan>>,
        /// Makes this many copies, with ids counting up. Default: 1.
        count: Option<Spanned<u64>>,
        /// The time between copies. Default: "0s".
        every: Option<Spanned<TimeSpan>>,
        /// Requests with the same number run in turn. Default: a session of its own.
        session: Option<u64>,
        /// The session's transaction stays open from "begin" through the request marked "end".
        transaction: Option<Spanned<AnyCase<TransactionMark>>>,
    }
}

impl Word for TransactionMark {
    const WHAT: &'static str = "transaction mark";
    const WORDS: &'static [(&'static str, Self)] = &[("begin", Self::Begin), ("end", Self::End)];
}

/// The highest `QueryID`: the 18 digits of a log's column.
pub(super) const MAX_ID: u64 = 999_999_999_999_999_999;

/// One table, before its copies are made.
struct Series {
    keys: Box<RequestKeys>,
    span: Span,
    id: u64,
    count: u64,
    at: Duration,
    every: Duration,
    jobs: Vec<Arc<Job>>,
}

/// What is known of a session from its earlier requests.
#[derive(Default)]
struct SessionSoFar {
    source: Option<Arc<Source>>,
    in_transaction: bool,
}

pub(super) fn compile(tables: Tables<RequestKeys>, jobs: &mut Jobs) -> Result<Vec<Request>, Fault> {
    let mut all = number(tables)?;
    check_ids(&all)?;
    let mut by_time: Vec<_> = all.iter_mut().collect();
    by_time.sort_by_key(|series| series.at);
    let mut sessions = HashMap::default();
    for series in by_time {
        series.compile(jobs, &mut sessions)?;
    }
    let mut requests = Vec::with_capacity(all.iter().map(|series| series.count as usize).sum());
    requests.extend(all.iter().flat_map(Series::requests));
    Ok(requests)
}

/// Gives each table its ids and times. Nothing is allocated for the copies until all is known to fit.
fn number(tables: Tables<RequestKeys>) -> Result<Vec<Series>, ConfigError> {
    let (mut all, mut next_id, mut total) = (Vec::new(), 1, 0);
    for table in tables {
        let (span, keys) = (table.span(), table.value.0);
        let id = within_or("id", &keys.id, 0..=MAX_ID, next_id)?;
        let count = within_or("count", &keys.count, 1..=MAX_REQUESTS, 1)?;
        let (at, every) = (
            quantity::time("at", keys.at.as_ref())?,
            quantity::time("every", keys.every.as_ref())?,
        );
        (next_id, total) = (next_id.max(id + count), total + count);
        if total > MAX_REQUESTS {
            let message = format!("`count` brings the requests past the limit of {MAX_REQUESTS}");
            return Err(
                ConfigError::new(message).at(keys.count.as_ref().map_or(span, Spanned::span))
            );
        }
        if let Some(copies) = &keys.count {
            crate::check_memory(total)
                .map_err(|error| copies.error(format!("`count`: {error}")))?;
        }
        if at + every.saturating_mul(count as u32 - 1) > MAX_TIME {
            refuse("every", &keys.every, &format!("times {}", quantity::too_late("count")))?;
        }
        all.push(Series { keys, span, id, count, at, every, jobs: Vec::new() });
    }
    Ok(all)
}

fn check_ids(all: &[Series]) -> Result<(), ConfigError> {
    let mut by_id: Vec<_> = all.iter().collect();
    by_id.sort_by_key(|series| series.id);
    let Some([first, second]) =
        by_id.array_windows().find(|[first, second]| first.id + first.count > second.id)
    else {
        return Ok(());
    };
    let later = if first.span.start > second.span.start { first } else { second };
    let span = later.keys.id.as_ref().map_or(later.span.clone(), Spanned::span);
    let error = ConfigError::new(format!("two requests have the `id` {}", second.id)).at(span);
    Err(match first.count {
        1 => error,
        count => error.with_help(format!(
            "`count = {count}` takes the ids {} to {}",
            first.id,
            first.id + count - 1
        )),
    })
}

impl Series {
    fn compile(
        &mut self,
        jobs: &mut Jobs,
        sessions: &mut HashMap<u64, SessionSoFar>,
    ) -> Result<(), Fault> {
        let mut keys = self.keys.take_job();
        let mark = &self.keys.transaction;
        if mark.is_some() && keys.plan.is_none() {
            keys.steps.get_or_insert_default();
        }
        let Some(number) = self.keys.session else {
            refuse("transaction", mark, "needs a `session` that its other requests share")?;
            self.jobs = jobs.compile(&keys, self.span.clone(), None)?;
            return Ok(());
        };
        let one_user = "cannot go with `session`, which has one user";
        refuse("users", &keys.users, one_user)?;
        if keys.user.as_ref().is_some_and(|users| users.len() > 1) {
            refuse("user", &keys.user, &format!("as a list {one_user}"))?;
        }
        let session = sessions.entry(number).or_default();
        self.jobs = jobs.compile(&keys, self.span.clone(), session.source.as_deref())?;
        session.source = Some(Arc::clone(&self.jobs[0].source));

        let Some(mark) = mark else { return Ok(()) };
        let begins = mark.0 == TransactionMark::Begin;
        let problem = match std::mem::replace(&mut session.in_transaction, begins) {
            true if begins => "is already in a transaction",
            false if !begins => "has no transaction to end",
            _ => return Ok(()),
        };
        Err(mark.error(format!("session {number} {problem}")).into())
    }

    /// Copies are in one transaction, which the first begins or the last ends.
    fn mark_of(&self, copy: u64) -> Option<TransactionMark> {
        let mark = self.keys.transaction.as_ref()?.0;
        (copy == if mark == TransactionMark::Begin { 0 } else { self.count - 1 }).then_some(mark)
    }

    fn requests(&self) -> impl Iterator<Item = Request> {
        (0..self.count).zip(self.jobs.iter().cycle()).map(|(copy, job)| Request {
            session: self.keys.session,
            transaction: self.mark_of(copy),
            ..Request::new(self.id + copy, self.at + self.every * copy as u32, Arc::clone(job))
        })
    }
}
