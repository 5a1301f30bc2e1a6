//! Makes the jobs of a request or a stream: one for each of its users.

use std::sync::Arc;
use std::time::Duration;

use ampgate::ConfigError;
use ampgate::file::{PlainOr, Under};
use ampgate_classify::{Field, Query, Source, fold};

use super::keys::JobKeys;
use super::plan::PlanKeys;
use super::reader::Reader;
use super::step;
use super::top::TopSettings;
use super::users::Users;
use super::value::{list, name, time_or};
use crate::model::check::{Checked, require, within};
use crate::model::{Job, Stage, System};

/// The most steps in a file. Each is counted once for every user who sends it.
const MAX_STEPS: usize = 2_000_000;
/// The most memory for sources, each of which has its own copy of its names and bands.
const MAX_SOURCE_MB: usize = 400;
const MAX_USERS: u32 = 100_000;

/// Makes the jobs of one file, and keeps count of their size.
pub(super) struct Jobs<'a, 'r> {
    pub system: &'a System,
    pub users: Users,
    pub top: TopSettings,
    pub reader: &'a mut Reader<'r>,
    pub steps: usize,
    pub source_bytes: usize,
}

impl Jobs<'_, '_> {
    /// Makes a job for each user. `session` is the source of the session's previous request.
    pub(super) fn compile(
        &mut self,
        keys: &JobKeys,
        session: Option<&Source>,
    ) -> Checked<Vec<Arc<Job>>> {
        let (stages, query) = self.work(keys)?;
        let spec = keys.spec()?;
        let shared = spec.source(session);
        let query = Arc::new(spec.query(query));
        let names = user_names(keys, &shared.user)?;
        if session.is_some() && fold(&names[0].0) != fold(&shared.user) {
            let message = format!("this `session` has logged on as `{}`", shared.user);
            return Err(ConfigError::new(message).under("user"));
        }
        self.steps +=
            names.len() * stages.iter().map(|stage| stage.steps.len()).sum::<usize>().max(1);
        let too_many = format_args!("of all `users` together pass the limit of {MAX_STEPS}");
        require(self.steps <= MAX_STEPS, "steps", too_many)?;

        let job = |(user, family): (String, String)| {
            let mut source = Source { user, ..shared.clone() };
            self.users.complete(&mut source, &family);
            self.source_bytes += bytes(&source);
            if self.source_bytes > MAX_SOURCE_MB * 1_000_000 {
                let what = "`users`, each with its names and `query_band`";
                let message = format!("{what}, pass the limit of {MAX_SOURCE_MB} MB");
                return Err(ConfigError::new(message));
            }
            let job = Job::new(Arc::new(source), Arc::clone(&query), stages.clone());
            Ok(Arc::new(Job { parse: time_or(keys.parse, Duration::ZERO), ..job }))
        };
        names.into_iter().map(job).collect()
    }

    fn work(&mut self, keys: &JobKeys) -> Checked<(Vec<Stage>, Query)> {
        let written = keys.steps.as_ref().map(|steps| step::compile(steps, self.system, &self.top));
        let (file, demand) = match &keys.plan {
            Some(PlainOr::Plain(file)) => (file, None),
            Some(PlainOr::Table(demand)) => (&demand.file, Some(demand)),
            None => {
                let help =
                    r#"add `steps = [{ cpu = "4s" }]` or a `plan`; a commit has `steps = []`"#;
                let missing = || Err(ConfigError::new("missing key `steps`").with_help(help));
                return written.unwrap_or_else(missing);
            }
        };
        let plan = self.reader.plan(file).under("plan")?;
        let stages = match (written.transpose()?, demand) {
            (None, _) => demand.unwrap_or(&PlanKeys::default()).stages(plan, self.system),
            (Some((stages, _)), None) => Ok(stages),
            (Some(_), Some(_)) => Err(ConfigError::new("beside `steps`, `plan` takes only a name")),
        };
        Ok((stages.under("plan")?, plan.query(self.system.amps())))
    }
}

/// Returns each user's name with its family name, such as `ann_2` with `ann`.
fn user_names(keys: &JobKeys, default: &str) -> Checked<Vec<(String, String)>> {
    let names = match &keys.user {
        None => vec![default.to_owned()],
        Some(names) => list("user", names, |user| name("user", user))?,
    };
    require(!names.is_empty(), "user", "names nobody")?;
    let Some(count) = keys.users else {
        return Ok(names.into_iter().map(|name| (name.clone(), name)).collect());
    };
    require(names.len() == 1, "users", "numbers one name, so `user` cannot be a list")?;
    within("users", count, 1..=MAX_USERS)?;
    Ok((1..=count).map(|number| (format!("{}_{number}", names[0]), names[0].clone())).collect())
}

/// Returns about how much memory a source's names and bands take.
fn bytes(source: &Source) -> usize {
    const PER_TEXT: usize = 48;
    let names = Field::ALL.into_iter().filter_map(|field| source.name(field));
    let pairs = source.session_band.iter().chain(source.profile_band.iter());
    names.chain(pairs.flat_map(<[&str; 2]>::from)).map(|text| PER_TEXT + text.len()).sum()
}
