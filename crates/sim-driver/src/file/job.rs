//! The keys that requests and streams share, and the jobs that they compile to.

use std::sync::Arc;

use ampgate::ConfigError;
use ampgate::file::{OneOrMany, Span, Spanned, TimeSpan};
use ampgate_classify::{Plan, Query, Source, Statement, Target, TargetKind, fold};
use foldhash::HashMap;

use super::plan::PlanChoice;
use super::quantity::{self, within_or};
use super::reader::{Fault, Reader};
use super::source::{self, Band};
use super::step::{self, StepKeys};
use super::top::TopRules;
use super::users::Users;
use crate::model::{Job, Stage, System};

/// The most steps in a file, each counted once for every user who sends it.
const MAX_STEPS: usize = 2_000_000;
/// The most memory for senders. Each has its own copy of its names and bands.
const MAX_SOURCE_BYTES: usize = 400_000_000;

/// Declares a table that has a job's keys beside its own. serde's `flatten` would lose their places.
macro_rules! with_job_keys {
    ($(#[$doc:meta])* struct $table:ident { $($own:tt)* }) => {
        with_job_keys!(@keys [@table $(#[$doc])* $table { $($own)* }]);
    };
    (@keys [$($then:tt)*]) => {
        with_job_keys! { $($then)*
            /// Who sends it. Several take turns. Default: "anonymous".
            user: Spanned<OneOrMany<String>>,
            /// Makes this many users from the one name: `ann_1`, `ann_2` and so on.
            users: Spanned<u32>,
            /// The account string.
            account: Spanned<String>,
            /// The user's profile.
            profile: Spanned<String>,
            /// The client program.
            application: Spanned<String>,
            /// The user's name on the client machine.
            client_id: Spanned<String>,
            /// The client's address.
            ip: Spanned<String>,
            /// `"job=close; team=gl;"` or a table. `=T>`, `=S>` and `=P>` mark the levels, as in a log.
            query_band: Band,
            /// select (the default), insert, update, delete, merge, ddl, collect-statistics, call or other.
            statement: Spanned<String>,
            /// fastload, multiload, fastexport or tpump. The steps of the first three are their phases.
            utility: Spanned<String>,
            /// The databases that it uses.
            database: OneOrMany<String>,
            /// The tables that it uses, beside those that it locks.
            table: OneOrMany<String>,
            /// The views that it uses.
            view: OneOrMany<String>,
            /// The macros that it runs.
            r#macro: OneOrMany<String>,
            /// The functions that it calls.
            function: OneOrMany<String>,
            /// The procedures that it calls.
            procedure: OneOrMany<String>,
            /// The optimizer's total. Default: the sum of every step's `estimate`.
            estimated_time: TimeSpan,
            /// The optimizer's count of result rows.
            final_rows: u64,
            /// The optimizer's largest count of rows in any step.
            step_rows: u64,
            /// The join methods in its plan.
            join: OneOrMany<String>,
            /// Whether its plan reads a whole table.
            full_scan: bool,
            /// The largest part of any table that it reads, from 0 to 100.
            table_percent: Spanned<f64>,
            /// The time between its arrival and its meeting the rules. Default: "0s".
            parse: Spanned<TimeSpan>,
            /// What it asks of the AMPs, in turn.
            steps: OneOrMany<super::Entry<StepKeys>>,
            /// A file of EXPLAIN text, for its estimates and, without `steps`, its shape.
            plan: PlanChoice,
        }
    };
    (@alone $($(#[$doc:meta])* $key:ident: $type:ty,)*) => {
        #[derive(Debug)]
        pub(super) struct JobKeys {
            $(pub $key: Option<$type>,)*
        }
    };
    (@table $(#[$table_doc:meta])* $table:ident { $($own:tt)* } $($(#[$doc:meta])* $key:ident: $type:ty,)*) => {
        $(#[$table_doc])*
        #[derive(Debug, serde::Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        pub(super) struct $table {
            $($own)*
            $($(#[$doc])* $key: Option<$type>,)*
        }

        impl $table {
            fn take_job(&mut self) -> super::job::JobKeys {
                super::job::JobKeys { $($key: self.$key.take(),)* }
            }
        }
    };
}
pub(super) use with_job_keys;

with_job_keys!(@keys [@alone]);

/// Compiles the jobs of one file.
pub(super) struct Jobs<'a> {
    pub system: &'a System,
    pub users: Users,
    top: TopRules,
    reader: &'a Reader<'a>,
    plans: HashMap<String, Plan>,
    steps: usize,
    source_bytes: usize,
}

impl<'a> Jobs<'a> {
    pub(super) fn new(
        system: &'a System,
        top: TopRules,
        users: Users,
        reader: &'a Reader<'a>,
    ) -> Self {
        Self { system, users, top, reader, plans: HashMap::default(), steps: 0, source_bytes: 0 }
    }

    /// A job for each user. `earlier` is the source of the session's previous request.
    pub(super) fn compile(
        &mut self,
        keys: &JobKeys,
        span: Span,
        earlier: Option<&Source>,
    ) -> Result<Vec<Arc<Job>>, Fault> {
        let (stages, mut query) = self.work(keys, span.clone())?;
        keys.describe(&mut query)?;
        let band = source::band(keys.query_band.as_ref())?;
        let names = keys.user_names(earlier.map(|source| &*source.user))?;
        self.steps +=
            names.len() * stages.iter().map(|stage| stage.steps.len()).sum::<usize>().max(1);
        if self.steps > MAX_STEPS {
            let message = format!(
                "`steps`, counted for each of their `users`, pass the limit of {MAX_STEPS}"
            );
            return Err(ConfigError::new(message).at(span).into());
        }

        let shared = keys.source(&band, earlier.cloned().unwrap_or_default())?;
        let query = Arc::new(Query { band: band.transaction, ..query });
        let parse = quantity::time("parse", keys.parse.as_ref())?;
        let job = |(user, family): (String, String)| {
            let mut source = Source { user, ..shared.clone() };
            self.users.complete(&mut source, &family);
            self.source_bytes += source::bytes(&source);
            if self.source_bytes > MAX_SOURCE_BYTES {
                let message = format!(
                    "`users`, each with its names and `query_band`, pass the limit of {} MB",
                    MAX_SOURCE_BYTES / 1_000_000
                );
                return Err(ConfigError::new(message).at(span.clone()).into());
            }
            Ok(Arc::new(Job {
                parse,
                ..Job::new(Arc::new(source), Arc::clone(&query), stages.clone())
            }))
        };
        names.into_iter().map(job).collect()
    }

    /// The stages, and what the rules can tell from them or from the plan.
    fn work(&mut self, keys: &JobKeys, span: Span) -> Result<(Vec<Stage>, Query), Fault> {
        let written = keys
            .steps
            .as_ref()
            .map(|steps| step::compile(steps, self.system, &self.top))
            .transpose()?;
        let Some(choice) = &keys.plan else {
            let help = r#"add `steps = [{ cpu = "4s" }]` or a `plan`; a commit has `steps = []`"#;
            return Ok(written.ok_or_else(|| {
                ConfigError::new("missing key `steps`").at(span).with_help(help)
            })?);
        };
        let (file, demand) = super::plan::split(choice);
        if !self.plans.contains_key(file) {
            self.plans.insert(
                file.to_owned(),
                self.reader.parse(file, choice.span(), super::plan::load_plan)?,
            );
        }
        let plan = &self.plans[file];
        let stages = match (written, demand) {
            (None, demand) => super::plan::stages(plan, demand, self.system)?,
            (Some((stages, _)), None) => stages,
            (Some(_), Some(_)) => {
                return Err(choice
                    .error("beside `steps`, which give the work, `plan` is only a file's name")
                    .into());
            }
        };
        Ok((stages, plan.query(self.system.amps())))
    }
}

impl JobKeys {
    /// Overrides what was derived from the steps with what the keys say.
    fn describe(&self, query: &mut Query) -> Result<(), ConfigError> {
        query.utility = self.utility.as_ref().map(Spanned::parsed).transpose()?;
        let usual = Statement::assumed(query.utility, query.statement);
        query.statement = Some(self.statement.as_ref().map_or(Ok(usual), statement)?);
        let targets = [
            (TargetKind::Database, &self.database),
            (TargetKind::Table, &self.table),
            (TargetKind::View, &self.view),
            (TargetKind::Macro, &self.r#macro),
            (TargetKind::Function, &self.function),
            (TargetKind::Procedure, &self.procedure),
        ];
        for (kind, names) in targets {
            for name in names.iter().flat_map(|names| names.iter()) {
                query.targets.push(Target::new(kind, source::name(kind.name(), name)?));
            }
        }
        let mut seen = foldhash::HashSet::default();
        query.targets.retain(|target| seen.insert(target.clone()));
        if let Some(joins) = &self.join {
            query.joins = joins.iter().map(Spanned::parsed).collect::<Result<_, _>>()?;
        }
        query.estimated_time = self.estimated_time.map_or(query.estimated_time, |time| time.0);
        query.final_rows = self.final_rows.unwrap_or(query.final_rows);
        query.step_rows = self.step_rows.unwrap_or(query.step_rows.max(query.final_rows));
        query.full_scan = self.full_scan.unwrap_or(query.full_scan);
        let usual = if query.full_scan { 100.0 } else { query.table_percent };
        query.table_percent = within_or("table_percent", &self.table_percent, 0.0..=100.0, usual)?;
        Ok(())
    }
}

/// The rules have no type of their own for the statements that end a transaction.
fn statement(word: &Spanned<String>) -> Result<Statement, ConfigError> {
    if ["commit", "rollback"].contains(&&*fold(word)) {
        Ok(Statement::Other)
    } else {
        word.parsed()
    }
}
