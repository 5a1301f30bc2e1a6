//! Short ways to build and run a scenario.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use ampgate::Ruleset;
use ampgate_classify::Source;
use ampgate_sim_driver::model::{Job, Stage};
use ampgate_sim_driver::{Options, Run, Scenario, file, simulate};

pub(crate) fn rules(text: &str) -> Arc<Ruleset> {
    Arc::new(Ruleset::from_toml(text).unwrap_or_else(|error| panic!("{error}\n{text}")))
}

pub(crate) fn job(user: &str, stages: Vec<Stage>) -> Arc<Job> {
    Arc::new(Job::new(Arc::new(Source::user(user)), Arc::default(), stages))
}

pub(crate) fn load(text: &str) -> Scenario {
    let no_files = |_: &Path| Err(std::io::ErrorKind::NotFound.into());
    file::load(Path::new("test.toml"), text, &no_files, &file::Overrides::default())
        .unwrap_or_else(|error| panic!("{error}\n{text}"))
}

pub(crate) fn run_on(scenario: &Scenario, threads: usize) -> Run {
    simulate(
        scenario,
        &Options { threads: NonZeroUsize::new(threads), trace_slots: true, awt_close_up: true },
    )
    .unwrap()
}

/// Compares everything in two runs but the effort that they took.
pub(crate) fn assert_same(one: &Run, other: &Run) {
    assert!(one.records == other.records, "the records differ");
    assert!(one.awts == other.awts, "the AWT logs differ");
    assert_eq!((one.end, &one.events, &one.stall), (other.end, &other.events, &other.stall));
    assert_eq!((&one.slots, &one.limits), (&other.slots, &other.limits));
    assert_eq!(one.cpu_by_node, other.cpu_by_node);
}
