//! Leaving out of a replay the pairs of its query bands that no rule tests.
//!
//! A band often has a pair that is new in every row, such as a trace id. Without it, the rows share
//! their sources and queries again.

use std::sync::Arc;

use ampgate::Ruleset;
use ampgate_classify::{BandLevels, Query, QueryBand, Source, fold};
use ampgate_dbql::Record;
use foldhash::{HashMap, HashSet};

use super::settings::Settings;

/// The names by which a row shows its utility.
const RESERVED: [&str; 2] = ["UtilityName", "DSAJobType"];

/// The names of the pairs that a replay keeps.
#[derive(Debug)]
pub(super) struct KeptNames(HashSet<String>);

impl KeptNames {
    /// Returns `None` if all must be kept, because any ruleset may yet be tried.
    pub(super) fn new(settings: &Settings) -> Option<Self> {
        let Settings { logged_rules, similar_rules, jobs, .. } = settings;
        let of_rules = logged_rules.iter().chain(similar_rules).flat_map(|it| it.band_names());
        let names = of_rules.chain(jobs.iter().map(|jobs| &*jobs.band)).chain(RESERVED);
        settings
            .tests_no_other_bands
            .then(|| Self(names.map(|it| fold(it.trim()).into()).collect()))
    }

    /// Returns a name that the rules test and that is not kept.
    pub(super) fn lacking<'a>(&self, rules: &'a Ruleset) -> Option<&'a str> {
        rules.band_names().find(|name| !self.keeps(name))
    }

    /// Takes the other pairs out of the records. Returns the band that each had, if that differs.
    pub(super) fn narrow(&self, records: &mut [Record]) -> Vec<Option<Arc<str>>> {
        if records.iter().all(|record| record.query_band.is_none()) {
            return Vec::new();
        }
        let mut distinct = HashMap::<_, Arc<str>>::default();
        let narrow = |record: &mut Record| {
            let text = self.without_others(record.query_band.as_deref()?)?;
            let band = distinct.entry(text).or_insert_with_key(|text| text.as_str().into());
            std::mem::replace(
                &mut record.query_band,
                Some(band.clone()).filter(|it| !it.is_empty()),
            )
        };
        records.iter_mut().map(narrow).collect()
    }

    fn keeps(&self, name: &str) -> bool {
        self.0.contains(&*fold(name))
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
