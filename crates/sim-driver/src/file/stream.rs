//! `[[stream]]`: requests that keep arriving.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use ampgate::ConfigError;
use ampgate::file::{OneOrMany, Span, Spanned, TimeSpan};

use super::Tables;
use super::job::{Jobs, with_job_keys};
use super::plan::PlanChoice;
use super::quantity::{self, Drawn, refuse, within};
use super::reader::Fault;
use super::request::MAX_ID;
use super::source::Band;
use super::step::StepKeys;
use crate::model::{Arrivals, Job, MAX_REQUESTS, MAX_TIME, Request, Stream, System};

const MAX_STREAMS: usize = 10_000;
/// The most sessions over all streams.
const MAX_SESSIONS: u32 = 1_000_000;
const DEFAULT_RETRY: Duration = Duration::from_secs(1);

with_job_keys! {
    /// Requests of one kind that arrive at a `rate` or from `sessions`.
    struct StreamKeys {
        /// The QueryID from which its requests count up. Default: above all others.
        id: Option<Spanned<u64>>,
        /// Poisson arrivals, such as "2/s" or "500/h", each in a session of its own.
        rate: Option<Spanned<String>>,
        /// This many sessions, each of which sends its next request after its last answer.
        sessions: Option<Spanned<u32>>,
        /// A session's time from an answer to its next request. Default: "0s".
        think: Option<Drawn<TimeSpan>>,
        /// A session's least pause after a rejection. Default: "1s".
        retry: Option<Spanned<TimeSpan>>,
        /// When it starts. Default: "0s".
        #[serde(alias = "at")]
        from: Option<Spanned<TimeSpan>>,
        /// When it stops, if that is before the scenario's `duration`.
        until: Option<Spanned<TimeSpan>>,
        /// The most requests that it sends.
        requests: Option<Spanned<u64>>,
    }
}

pub(super) fn compile(
    tables: Tables<StreamKeys>,
    duration: Option<Duration>,
    scripted: &[Request],
    jobs: &mut Jobs,
) -> Result<Vec<Stream>, Fault> {
    if let Some(extra) = tables.get(MAX_STREAMS) {
        return Err(extra.error(format!("`stream` passes the limit of {MAX_STREAMS}")).into());
    }
    let (mut streams, mut requests, mut sessions) = (Vec::new(), scripted.len() as f64, 0);
    let mut taken = TakenIds::default();
    for table in tables {
        let (span, mut keys) = (table.span(), table.value.0);
        let stream = keys.compile(span.clone(), duration, jobs)?;
        if let (Some(id), Some(ids)) = (&keys.id, stream.own_ids()) {
            taken.claim(id, ids, scripted)?;
        }
        sessions += keys.sessions.as_ref().map_or(0, |count| count.value);
        if sessions > MAX_SESSIONS {
            refuse(
                "sessions",
                &keys.sessions,
                &format!("of all streams pass the limit of {MAX_SESSIONS}"),
            )?;
        }
        requests += keys.most_requests(&stream, span.clone(), jobs.system)?;
        if requests > MAX_REQUESTS as f64 {
            let message = format!(
                "this stream can bring the run past the limit of {MAX_REQUESTS} `requests`"
            );
            let help =
                "lower its `rate` or `sessions`, shorten the `duration`, or cap it with `requests`";
            return Err(ConfigError::new(message).at(span).with_help(help).into());
        }
        streams.push(stream);
    }
    Ok(streams)
}

/// The ids of scripted requests and of the streams so far that name theirs: each range's end, by its start.
#[derive(Default)]
struct TakenIds(BTreeMap<u64, u64>);

impl TakenIds {
    fn claim(
        &mut self,
        id: &Spanned<u64>,
        ids: Range<u64>,
        scripted: &[Request],
    ) -> Result<(), ConfigError> {
        if self.0.is_empty() {
            self.0 = scripted.iter().map(|request| (request.id, request.id + 1)).collect();
        }
        if let Some((&other, _)) =
            self.0.range(..ids.end).next_back().filter(|(_, end)| **end > ids.start)
        {
            let message =
                format!("this stream can reach the `id` {}, which is taken", other.max(ids.start));
            return Err(id.error(message).with_help("cap it with `requests`, or leave `id` out"));
        }
        self.0.insert(ids.start, ids.end);
        Ok(())
    }
}

impl StreamKeys {
    fn compile(
        &mut self,
        span: Span,
        duration: Option<Duration>,
        jobs: &mut Jobs,
    ) -> Result<Stream, Fault> {
        let from = quantity::time("from", self.from.as_ref())?;
        let until =
            self.until.as_ref().map(|until| quantity::interval("until", until)).transpose()?;
        let until = until.into_iter().chain(duration).min();
        if until.is_some_and(|until| until <= from) {
            refuse(
                "from",
                &self.from,
                "must be before `until` and within the scenario's `duration`",
            )?;
        }
        let requests = self
            .requests
            .as_ref()
            .map(|cap| within("requests", cap, 1..=MAX_REQUESTS))
            .transpose()?;
        if until.is_none() && requests.is_none() {
            let help = "give it `requests` or `until`, or the scenario a `duration`";
            return Err(ConfigError::new("this stream never ends").at(span).with_help(help).into());
        }
        let arrivals = self.arrivals(span.clone())?;
        Ok(Stream {
            jobs: jobs.compile(&self.take_job(), span, None)?,
            arrivals,
            from,
            until,
            requests,
            first_id: self.id.as_ref().map(|id| within("id", id, 0..=MAX_ID)).transpose()?,
        })
    }

    fn arrivals(&self, span: Span) -> Result<Arrivals, ConfigError> {
        if let Some(rate) = &self.rate {
            let reason =
                "cannot go with `rate`, at which requests arrive whatever became of earlier ones";
            refuse("sessions", &self.sessions, reason)?;
            refuse("think", &self.think, reason)?;
            refuse("retry", &self.retry, reason)?;
            let per_second =
                quantity::rate("rate", rate, r#""2/s", "500/h" or "1/5m""#, |count| {
                    count.parse().ok()
                })?;
            return Ok(Arrivals::Poisson { per_second });
        }
        let missing = || ConfigError::new("a stream needs `rate` or `sessions`").at(span);
        Ok(Arrivals::Sessions {
            count: within(
                "sessions",
                self.sessions.as_ref().ok_or_else(missing)?,
                1..=MAX_SESSIONS,
            )?,
            think: quantity::wait("think", self.think.as_ref())?,
            retry: self
                .retry
                .as_ref()
                .map_or(Ok(DEFAULT_RETRY), |retry| quantity::interval("retry", retry))?,
        })
    }

    /// About how many requests the stream sends if nothing holds it back.
    fn most_requests(
        &self,
        stream: &Stream,
        span: Span,
        system: &System,
    ) -> Result<f64, ConfigError> {
        let per_second = match stream.arrivals {
            Arrivals::Poisson { per_second } => per_second,
            Arrivals::Sessions { count, think, .. } => {
                let (alone, cpu) = least_cost(&stream.jobs[0], system);
                let cores = f64::from(system.nodes) * system.usable_cores();
                f64::min(f64::from(count) / (alone + think.mean()), cores / cpu)
            }
        };
        let cap = stream.requests.map_or(f64::INFINITY, |cap| cap as f64);
        let within_reach =
            per_second * (stream.until.unwrap_or(MAX_TIME) - stream.from).as_secs_f64();
        if stream.until.is_none() && within_reach < cap {
            refuse("requests", &self.requests, &format!("at this {}", quantity::too_late("rate")))?;
        }
        if cap.min(within_reach).is_finite() {
            return Ok(cap.min(within_reach));
        }
        let help = "give it `think`, steps that take time, or a cap of `requests`";
        Err(ConfigError::new(
            "this stream takes no time, so it would never leave its first instant",
        )
        .at(span)
        .with_help(help))
    }
}

/// A job's mean time on an idle system, and its mean CPU, in seconds.
fn least_cost(job: &Job, system: &System) -> (f64, f64) {
    let (mut time, mut cpu) = (job.parse.as_secs_f64(), 0.0);
    for stage in &job.stages {
        let lengths = stage.steps.iter().map(|step| {
            let amps = f64::from(step.amps.count(system.amps()).max(1));
            step.cpu.mean() / amps
                + step.io.mean() / system.io_per_node / amps.min(system.nodes.into())
                + step.fixed_time.mean()
        });
        time +=
            f64::from(stage.times) * (system.latency.as_secs_f64() + lengths.fold(0.0, f64::max));
        cpu += f64::from(stage.times) * stage.steps.iter().map(|step| step.cpu.mean()).sum::<f64>();
    }
    (time, cpu)
}
