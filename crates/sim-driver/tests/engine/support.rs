//! Short ways to build a scenario in code.

use std::ops::Range;
use std::sync::Arc;

use ampgate::Ruleset;
use ampgate_classify::Source;
use ampgate_sim_driver::model::{Job, Stage};

pub(crate) fn rules(text: &str) -> Arc<Ruleset> {
    Arc::new(Ruleset::from_toml(text).unwrap_or_else(|mistake| panic!("{mistake}\n{text}")))
}

pub(crate) fn job(user: &str, stages: Vec<Stage>) -> Arc<Job> {
    Arc::new(Job::new(Arc::new(Source::user(user)), Arc::default(), stages))
}

/// `quick` seeds from 0, unless `AMPGATE_SEEDS` gives another count or `AMPGATE_SEED` another start.
pub(crate) fn seeds(quick: u64) -> Range<u64> {
    let setting =
        |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a whole number"));
    let first = setting("AMPGATE_SEED").unwrap_or(0);
    first..first + setting("AMPGATE_SEEDS").unwrap_or(quick)
}
