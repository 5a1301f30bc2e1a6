//! What is known of a request before it runs.

use std::collections::HashSet;
use std::net::IpAddr;
use std::time::Duration;

use crate::band::MARKS;
use crate::{
    BandLevels, Field, Fields, Join, QueryBand, Statement, Target, TargetKind, TargetPattern,
    Truth, Utility, UtilityKind, Variant,
};

/// Who sends a request. The source stays the same for a whole session.
///
/// A field that is `None` is absent and matches no pattern, not even `*`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Source {
    /// The database user.
    pub user: String,
    /// The account string.
    pub account: Option<String>,
    /// The user's profile.
    pub profile: Option<String>,
    /// The client program.
    pub application: Option<String>,
    /// The user's name on the client machine.
    pub client_id: Option<String>,
    /// The client's address.
    pub ip: Option<IpAddr>,
    /// The query band set for the session.
    pub session_band: QueryBand,
    /// The query band of the user's profile.
    pub profile_band: QueryBand,
    /// The fields above whose values are not known, as when a log lacks their columns.
    pub unknown: Fields,
    /// In a replay of several replicas' logs, the one that the session belongs to. Each replica has
    /// its own counters, except those of shared limits. A live manager ignores this.
    pub replica: Option<String>,
}

impl Source {
    /// Returns a source that has a user and no other field.
    pub fn user(name: impl Into<String>) -> Self {
        Self { user: name.into(), ..Self::default() }
    }

    /// Returns the account's name. An account string that begins with `$` has a prefix of four
    /// characters, such as `$M00`, which is no part of the name.
    pub fn account_name(&self) -> Option<&str> {
        let account = self.account.as_deref()?.trim_start();
        let prefix = if account.starts_with('$') { 4 } else { 0 };
        account.char_indices().nth(prefix).map(|(start, _)| &account[start..])
    }

    /// Returns the value of `field`, if it is one of the five names and is present.
    pub fn name(&self, field: Field) -> Option<&str> {
        match field {
            Field::User => Some(&self.user),
            Field::Account => self.account.as_deref(),
            Field::Profile => self.profile.as_deref(),
            Field::Application => self.application.as_deref(),
            Field::ClientId => self.client_id.as_deref(),
            _ => None,
        }
    }
}

/// What a request asks for. The default allocates nothing, costs 1 and has estimates of zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// The statement type.
    pub statement: Option<Statement>,
    /// The objects that the request uses.
    pub targets: Vec<Target>,
    /// The tables and views whose names are in doubt, as when a plan may have printed an alias.
    /// Only the database of each is certain, if it has one. A criterion that matches none of the
    /// `targets` is undecided if it could match one of these under another name.
    pub doubtful_targets: Vec<Target>,
    /// The query band set for the transaction.
    pub band: QueryBand,
    /// Whether any step runs on all AMPs.
    pub all_amp: bool,
    /// The most AMPs that a step runs on.
    pub amps: u32,
    /// The estimated times of all steps, added up. Parallel steps all count.
    pub estimated_time: Duration,
    /// The rows that the optimizer expects in the answer.
    pub final_rows: u64,
    /// The most rows that the optimizer expects from any step.
    pub step_rows: u64,
    /// The join methods in the plan.
    pub joins: Vec<Join>,
    /// Whether a step reads a whole table.
    pub full_scan: bool,
    /// The largest percentage of any table that the request reads.
    pub table_percent: f64,
    /// The utility that the request belongs to.
    pub utility: Option<Utility>,
    /// The kind of program that uses the utility's protocol.
    pub variant: Variant,
    /// The fields above whose values are not known, as when a log lacks their columns.
    pub unknown: Fields,
    /// How much the request takes of a limit that counts cost, in any unit. Zero counts as 1.
    pub cost: u32,
}

impl Default for Query {
    #[inline]
    fn default() -> Self {
        Self {
            statement: None,
            targets: Vec::new(),
            doubtful_targets: Vec::new(),
            band: QueryBand::default(),
            all_amp: false,
            amps: 0,
            estimated_time: Duration::ZERO,
            final_rows: 0,
            step_rows: 0,
            joins: Vec::new(),
            full_scan: false,
            table_percent: 0.0,
            utility: None,
            variant: Variant::default(),
            unknown: Fields::default(),
            cost: 1,
        }
    }
}

impl Query {
    /// Whether the request is a utility job. A job has no plan, and so no estimates.
    #[inline]
    pub fn is_job(&self) -> bool {
        self.utility.is_some_and(Utility::is_job)
    }

    /// Whether the request uses only the parsing engine, as CALL, HELP and SHOW do.
    #[inline]
    pub fn is_parser_only(&self) -> bool {
        match self.statement {
            Some(Statement::Help | Statement::Show) => !self.is_job(),
            Some(Statement::Call) => {
                !self.is_job() && self.targets.iter().all(|used| used.kind != TargetKind::Macro)
            }
            _ => false,
        }
    }

    /// Returns the utility as a file spells it, with its variant unless that is the standalone one.
    pub fn utility_kind(&self) -> Option<UtilityKind> {
        let variant = (self.variant != Variant::Standalone).then_some(self.variant);
        self.utility.map(|family| UtilityKind { family, variant })
    }

    /// Returns this query with only the database left of each doubtful target's name. A criterion
    /// that is undecided for the result rests on such a name, even if it is true of this query.
    #[must_use]
    pub fn without_doubtful_names(&self) -> Self {
        let doubtful: HashSet<_> = self.doubtful_targets.iter().collect();
        let mut query = self.clone();
        for target in query.targets.iter_mut().filter(|target| doubtful.contains(&**target)) {
            target.name.truncate(target.database().map_or(0, |database| database.len() + 1));
        }
        query
    }

    /// Whether one of the patterns matches an object of this query.
    #[inline]
    pub(crate) fn uses_any(&self, patterns: &[TargetPattern]) -> Truth {
        if patterns.iter().any(|it| self.targets.iter().any(|used| it.matched(used).is_some())) {
            return Truth::Yes;
        }
        let could_match = |doubtful| patterns.iter().any(|pattern| pattern.could_match(doubtful));
        match self.doubtful_targets.iter().any(could_match) {
            true => Truth::Unknown(Field::Targets),
            false => Truth::No,
        }
    }

    /// Notes that a step reads this fraction of a table. Reading all of it is a full scan.
    pub fn note_scan(&mut self, fraction: f64) {
        self.full_scan |= fraction >= 1.0;
        self.table_percent = self.table_percent.max(100.0 * fraction);
    }
}

/// A request as a person describes it, in a scenario or on a command line.
///
/// These are the defaults: the user is `anonymous`, a load is an insert, and any other request has
/// its plan's statement type or is a select. `step_rows` is at least `final_rows`, and a full scan
/// reads 100 percent. `targets` are added to the plan's, but `joins` replace the plan's.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "each is documented as a field of `Source` or `Query`")]
pub struct RequestSpec {
    pub user: Option<String>,
    pub account: Option<String>,
    pub profile: Option<String>,
    pub application: Option<String>,
    pub client_id: Option<String>,
    pub ip: Option<IpAddr>,
    pub query_band: BandLevels,
    pub statement: Option<Statement>,
    pub utility: Option<UtilityKind>,
    pub targets: Vec<Target>,
    pub estimated_time: Option<Duration>,
    pub final_rows: Option<u64>,
    pub step_rows: Option<u64>,
    pub joins: Option<Vec<Join>>,
    pub full_scan: Option<bool>,
    pub table_percent: Option<f64>,
    pub cost: Option<u32>,
}

impl RequestSpec {
    /// Returns who sends the request. What is left out is inherited from the `session`'s source.
    pub fn source(&self, session: Option<&Source>) -> Source {
        let earlier = session.cloned().unwrap_or_else(|| Source::user("anonymous"));
        let or = |band: &QueryBand, earlier| if band.is_empty() { earlier } else { band.clone() };
        Source {
            replica: None,
            user: self.user.clone().unwrap_or(earlier.user),
            account: self.account.clone().or(earlier.account),
            profile: self.profile.clone().or(earlier.profile),
            application: self.application.clone().or(earlier.application),
            client_id: self.client_id.clone().or(earlier.client_id),
            ip: self.ip.or(earlier.ip),
            session_band: or(&self.query_band.session, earlier.session_band),
            profile_band: or(&self.query_band.profile, earlier.profile_band),
            unknown: earlier.unknown,
        }
    }

    /// Returns what the request asks for. `work`, from its steps or plan, gives what is left out.
    pub fn query(&self, work: Query) -> Query {
        let utility = self.utility.map(|kind| kind.family);
        let usual_statement = match utility {
            Some(Utility::FastLoad | Utility::MultiLoad | Utility::MLoadX | Utility::TPump) => {
                Statement::Insert
            }
            Some(Utility::Arc | Utility::Backup | Utility::Restore) => Statement::Other,
            Some(Utility::FastExport) | None => work.statement.unwrap_or(Statement::Select),
        };
        let mut seen = HashSet::new();
        let targets = work.targets.iter().chain(&self.targets);
        let final_rows = self.final_rows.unwrap_or(work.final_rows);
        let full_scan = self.full_scan.unwrap_or(work.full_scan);
        let usual_percent = if full_scan { 100.0 } else { work.table_percent };
        Query {
            statement: self.statement.or(Some(usual_statement)),
            targets: targets.filter(|&target| seen.insert(target)).cloned().collect(),
            band: self.query_band.transaction.clone(),
            estimated_time: self.estimated_time.unwrap_or(work.estimated_time),
            final_rows,
            step_rows: self.step_rows.unwrap_or(work.step_rows.max(final_rows)),
            joins: self.joins.clone().unwrap_or(work.joins),
            full_scan,
            table_percent: self.table_percent.unwrap_or(usual_percent),
            utility,
            variant: self.utility.and_then(|kind| kind.variant).unwrap_or_default(),
            cost: self.cost.unwrap_or(work.cost),
            ..work
        }
    }
}

impl Field {
    /// Reads this field from a request, as text. Returns `None` if the field is unknown, and an
    /// empty list if it is absent. Only targets and joins can have more than one value.
    pub fn values(self, source: &Source, query: &Query) -> Option<Vec<String>> {
        fn texts(values: impl IntoIterator<Item: ToString>) -> Vec<String> {
            let texts = values.into_iter().map(|value| value.to_string());
            texts.filter(|text| !text.is_empty()).collect()
        }
        if self.is_of_plan() && query.is_job() {
            return Some(Vec::new());
        }
        if (Request { source, query }).is_unknown(self) {
            return None;
        }
        Some(match self {
            Self::User | Self::Account | Self::Profile | Self::Application | Self::ClientId => {
                texts(source.name(self))
            }
            Self::Ip => texts(source.ip),
            Self::QueryBand => texts([BandLevels::format(source, query)]),
            Self::Targets => texts(&query.targets),
            Self::Statement => texts(query.statement),
            Self::AllAmp => texts([query.all_amp]),
            Self::Amps => texts([query.amps]),
            Self::EstimatedTime => texts([seconds(query.estimated_time)]),
            Self::FinalRows => texts([query.final_rows]),
            Self::StepRows => texts([query.step_rows]),
            Self::Join => texts(&query.joins),
            Self::FullScan => texts([query.full_scan]),
            Self::TablePercent => texts([query.table_percent]),
            Self::Utility => texts(query.utility_kind()),
        })
    }
}

pub(crate) fn seconds(time: Duration) -> String {
    format!("{}s", time.as_nanos() as f64 / 1e9)
}

impl BandLevels {
    /// Spells a request's band as a log does. The text is empty if the request has no band.
    pub fn format(source: &Source, query: &Query) -> String {
        let levels = [&query.band, &source.session_band, &source.profile_band];
        let present = MARKS.iter().zip(levels).filter(|(_, band)| !band.is_empty());
        present.map(|(mark, band)| format!("{mark} {band}")).collect::<Vec<_>>().join(" ")
    }
}

/// A source and a query, read as one.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) source: &'a Source,
    pub(crate) query: &'a Query,
}

impl<'a> Request<'a> {
    #[inline]
    pub(crate) fn is_unknown(self, field: Field) -> bool {
        (field.is_source() && self.source.unknown.contains(field))
            || (!field.is_fixed_at_logon() && self.query.unknown.contains(field))
    }

    #[inline]
    pub(crate) fn band_value(self, name: &str) -> Option<&'a str> {
        let levels = [&self.query.band, &self.source.session_band, &self.source.profile_band];
        levels.into_iter().find_map(|band| band.get(name))
    }

    /// Maps a numeric field to an integer that keeps its order. Any other field gives 0.
    #[inline]
    pub(crate) fn ordinal(self, field: Field) -> u64 {
        match field {
            Field::Amps => self.query.amps.into(),
            Field::EstimatedTime => time_ordinal(self.query.estimated_time),
            Field::FinalRows => self.query.final_rows,
            Field::StepRows => self.query.step_rows,
            Field::TablePercent => percent_ordinal(self.query.table_percent),
            _ => 0,
        }
    }
}

#[inline]
pub(crate) fn time_ordinal(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Positive floats are ordered as their bits are.
pub(crate) fn percent_ordinal(percent: f64) -> u64 {
    if percent > 0.0 { percent.to_bits() } else { 0 }
}
