//! The `[[stream]]` tables: requests that keep arriving.

use std::time::Duration;

use ampgate::ConfigError;
use ampgate::file::{KeyPath, Table};

use super::job::Jobs;
use super::keys::StreamKeys;
use super::value::{MAX_ID, Tables, amount, rate, refuse, time_or};
use crate::model::check::{Checked, TOO_LATE, each, require, within};
use crate::model::{Arrivals, MAX_REQUESTS, MAX_TIME, Scenario, Stream};

const MAX_STREAMS: usize = 10_000;
/// The most sessions in all streams together.
const MAX_SESSIONS: u32 = 1_000_000;
const DEFAULT_RETRY: Duration = Duration::from_secs(1);

/// Makes the streams of a scenario that has its scheduled requests. The limits here assume that
/// nothing is delayed, so only a file must keep them. A sweep's larger load or system need not.
pub(super) fn compile(
    tables: Tables<StreamKeys>,
    duration: Option<Duration>,
    scenario: &Scenario,
    jobs: &mut Jobs,
) -> Checked<Vec<Stream>> {
    require(tables.len() <= MAX_STREAMS, "stream", format!("passes the limit of {MAX_STREAMS}"))?;
    let mut streams = Vec::new();
    let mut requests = scenario.requests.len() as f64;
    let mut sessions = 0;
    each("stream", tables.0, |Table(mut keys)| {
        let stream = keys.compile(duration, jobs)?;
        sessions += keys.sessions.unwrap_or(0);
        let too_many = format_args!("of all streams pass the limit of {MAX_SESSIONS}");
        require(sessions <= MAX_SESSIONS, "sessions", too_many)?;

        let seconds = (stream.until.unwrap_or(MAX_TIME) - stream.from).as_secs_f64();
        let within_reach = stream.fastest_rate(jobs.system) * seconds;
        let cap = stream.requests.map_or(f64::INFINITY, |cap| cap as f64);
        let ends_in_time = stream.until.is_some() || within_reach >= cap;
        require(ends_in_time, "requests", format_args!("at this `rate` {TOO_LATE}"))?;
        requests += cap.min(within_reach);
        if requests > MAX_REQUESTS as f64 {
            let message = format!("this stream can pass the limit of {MAX_REQUESTS} `requests`");
            let help = "lower its `rate` or `sessions`, shorten the `duration`, or give `requests`";
            return Err(ConfigError::new(message).with_help(help));
        }
        streams.push(stream);
        Ok(())
    })?;
    Ok(streams)
}

impl StreamKeys {
    fn compile(&mut self, duration: Option<Duration>, jobs: &mut Jobs) -> Checked<Stream> {
        within("id", self.id.unwrap_or(0), 0..=MAX_ID)?;
        within("requests", self.requests.unwrap_or(1), 1..=MAX_REQUESTS)?;
        within("sessions", self.sessions.unwrap_or(1), 1..=MAX_SESSIONS)?;
        refuse("at", &self.from.and(self.at), "is another name for `from`, so give only one")?;
        let stream = Stream {
            arrivals: self.arrivals()?,
            jobs: jobs.compile(&self.take_job(), None)?,
            from: time_or(self.from.or(self.at), Duration::ZERO),
            until: self.until.map(|until| until.0).into_iter().chain(duration).min(),
            requests: self.requests,
            first_id: self.id,
        };
        stream.validate(jobs.system).map_err(|error| match self.at {
            Some(_) if error.path == KeyPath::new("from") => error.with_path(KeyPath::new("at")),
            _ => error,
        })?;
        Ok(stream)
    }

    fn arrivals(&self) -> Checked<Arrivals> {
        if let Some(text) = &self.rate {
            let reason = "cannot go with `rate`, whose requests do not wait for earlier answers";
            refuse("sessions", &self.sessions, reason)?;
            refuse("think", &self.think, reason)?;
            refuse("retry", &self.retry, reason)?;
            let per_second = rate("rate", text, r#""2/s" or "1/5m""#, |count| count.parse().ok())?;
            return Ok(Arrivals::Poisson { per_second });
        }
        let missing = || ConfigError::new("a stream needs `rate` or `sessions`");
        Ok(Arrivals::Sessions {
            count: self.sessions.ok_or_else(missing)?,
            think: amount("think", &self.think)?,
            retry: time_or(self.retry, DEFAULT_RETRY),
        })
    }
}
