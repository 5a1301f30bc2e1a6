//! The `[[stream]]` tables: requests that keep arriving.

use std::time::Duration;

use ampgate::ConfigError;
use ampgate::file::KeyPath;

use super::job::Jobs;
use super::keys::StreamKeys;
use super::value::{MAX_ID, amount, rate, refuse, time_or};
use crate::model::check::{Checked, within};
use crate::model::{Arrivals, Stream};

const DEFAULT_RETRY: Duration = Duration::from_secs(1);

impl StreamKeys {
    pub(super) fn compile(
        &mut self,
        duration: Option<Duration>,
        jobs: &mut Jobs,
    ) -> Checked<Stream> {
        within("id", self.id.unwrap_or(0), 0..=MAX_ID)?;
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
