//! The response to a refusal: its status, and when the client should try again.

use std::time::Duration;

use foldhash::HashMap;
use http::header::RETRY_AFTER;
use http::{Response, StatusCode};

use crate::core::{Congestion, NameId};
use crate::live::state::State;
use crate::{Permit, Query, Reason, Refusal, Session};

/// The range of `Retry-After`, in seconds. No meter has a longer unit than an hour.
const LEAST_SECONDS: u64 = 1;
const MOST_SECONDS: u64 = 3600;

/// Each run time moves a mean this part of the way towards itself.
const SMOOTHING: u32 = 8;

/// How long requests have lately held their slots, for each throttle and, under `None`, over all.
#[derive(Default)]
pub(in crate::live) struct RunTimes(HashMap<Option<NameId>, Duration>);

impl Permit<'_> {
    /// Counts the time for which the request has run, as it is about to end.
    pub(super) fn note_run_time(&self) {
        self.logon.shared.change(|state, now| {
            let entry = &state.entries[self.entry];
            let Some(outcome) = state.core.outcome(now, entry.id()) else { return };
            let started = entry.arrived + outcome.defer + outcome.delay;
            let time = now.saturating_sub(started);
            for rule in state.core.throttles_of(entry.id()).map(Some).chain([None]) {
                let mean = state.run_times.0.entry(rule).or_insert(time);
                *mean = (*mean * (SMOOTHING - 1) + time) / SMOOTHING;
            }
        });
    }
}

/// `asked` is what the client asked to have admitted, unless its logon was refused or it has run.
pub(super) fn respond<B: Default>(
    refusal: Refusal,
    asked: Option<(&Session, &Query)>,
) -> Response<B> {
    let (congestion, wait) = asked.map_or_else(Default::default, |(session, query)| {
        session.0.shared.change(|state, _| estimate(state, session, query, &refusal))
    });
    let busy = |is_own_doing| match is_own_doing {
        true => (StatusCode::TOO_MANY_REQUESTS, Some(wait)),
        false => (StatusCode::SERVICE_UNAVAILABLE, Some(wait)),
    };
    let (status, wait) = match refusal.reason {
        Reason::Meter | Reason::SessionLimit | Reason::Shed => busy(true),
        Reason::Throttle | Reason::MaxQueued => busy(congestion.is_keyed),
        // A rule's `max_wait` also ends a wait that another throttle has caused.
        Reason::MaxWait => busy(congestion.is_keyed && congestion.is_full),
        Reason::QueueFull | Reason::Closed => busy(false),
        // No wait would help these.
        Reason::Filter => (StatusCode::FORBIDDEN, None),
        Reason::TooCostly => (StatusCode::PAYLOAD_TOO_LARGE, None),
        Reason::Exception | Reason::Blocker | Reason::Administrator => {
            (StatusCode::SERVICE_UNAVAILABLE, None)
        }
    };
    let mut response = Response::new(B::default());
    *response.status_mut() = status;
    if let Some(wait) = wait {
        let seconds = (wait.as_secs_f64().ceil() as u64).clamp(LEAST_SECONDS, MOST_SECONDS);
        response.headers_mut().insert(RETRY_AFTER, seconds.into());
    }
    response.extensions_mut().insert(refusal);
    response
}

/// Returns what stands in a request's way, and how long that should take to clear.
fn estimate(
    state: &mut State,
    session: &Session,
    query: &Query,
    Refusal { reason, rule }: &Refusal,
) -> (Congestion, Duration) {
    let congestion = match (reason, rule) {
        // Another replica can take the request at once.
        (Reason::Closed, _) => return Default::default(),
        (Reason::Meter, Some(rule)) => {
            let wait = state.core.meter_wait(state.now, rule);
            return (Congestion::default(), wait.unwrap_or_default());
        }
        (_, Some(rule)) => state.core.congestion(session.id(), query, rule).unwrap_or_default(),
        (_, None) => {
            let (running, waiting) = state.core.load();
            Congestion { running, waiting, ..Congestion::default() }
        }
    };
    // The running requests free a slot every `mean / running`, and the waiters take those first.
    let mean = state.run_times.0.get(&congestion.rule).copied().unwrap_or_default();
    let turns = u32::try_from(congestion.waiting + 1).unwrap_or(u32::MAX);
    (congestion, mean.saturating_mul(turns) / congestion.running.max(1) as u32)
}
