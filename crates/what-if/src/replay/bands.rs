//! Leaving out of a replay the pairs of its query bands that no rule tests.
//!
//! A band often has a pair that is new in every row, such as a trace id. Without it, the rows share
//! their sources and queries again.

use std::sync::Arc;

use ampgate::Ruleset;
use ampgate_classify::{BandLevels, Query, QueryBand, Source, fold};
use foldhash::{HashMap, HashSet};

use super::settings::Settings;

/// The names by which a row shows its utility.
const RESERVED: [&str; 2] = ["UtilityName", "DSAJobType"];

/// The names of the pairs that a replay keeps.
#[derive(Debug)]
pub(super) struct KeptNames {
    names: HashSet<String>,
    /// The bands that have been narrowed, so that equal ones are shared.
    narrowed: HashMap<String, Arc<str>>,
}

impl KeptNames {
    /// Returns `None` if all must be kept, because any ruleset may yet be tried.
    pub(super) fn new(settings: &Settings) -> Option<Self> {
        let Settings { logged_rules, similar_rules, jobs, .. } = settings;
        let of_rules = logged_rules.iter().chain(similar_rules).flat_map(|it| it.band_names());
        let names = of_rules.chain(jobs.iter().map(|jobs| &*jobs.band)).chain(RESERVED);
        let names = names.map(|it| fold(it.trim()).into()).collect();
        settings.tests_no_other_bands.then(|| Self { names, narrowed: HashMap::default() })
    }

    /// Returns a name that the rules test and that is not kept.
    pub(super) fn lacking<'a>(&self, rules: &'a Ruleset) -> Option<&'a str> {
        rules.band_names().find(|name| !self.keeps(name))
    }

    /// Takes the other pairs out of a band. Returns the whole band if it had any.
    pub(super) fn narrow(&mut self, band: &mut Option<Arc<str>>) -> Option<Arc<str>> {
        let text = self.without_others(band.as_deref()?)?;
        let narrow = self.narrowed.entry(text).or_insert_with_key(|text| text.as_str().into());
        std::mem::replace(band, Some(narrow.clone()).filter(|it| !it.is_empty()))
    }

    fn keeps(&self, name: &str) -> bool {
        self.names.contains(&*fold(name))
    }

    /// Returns `None` for a band that has no other pair, or that is malformed and so unknown.
    fn without_others(&self, text: &str) -> Option<String> {
        let BandLevels { transaction, session, profile } = text.parse().ok()?;
        let levels = [transaction, session, profile];
        levels.iter().flat_map(QueryBand::iter).find(|(name, _)| !self.keeps(name))?;
        let [band, session_band, profile_band] =
            levels.map(|level| level.iter().filter(|(name, _)| self.keeps(name)).collect());
        let source = Source { session_band, profile_band, ..Source::default() };
        Some(BandLevels::format(&source, &Query { band, ..Query::default() }))
    }
}
