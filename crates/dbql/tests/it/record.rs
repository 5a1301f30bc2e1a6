//! What a record says about its request's run.

use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::Outcome::{self, Aborted, Completed, Rejected};
use ampgate_dbql::Record;
use rstest::rstest;

/// Each request was delayed for 3 s, and ended 10 s after it arrived.
#[rstest]
#[case::logged(Completed, Some(4), 1, Some(6))]
#[case::no_first_step_logged(Completed, None, 0, Some(7))]
#[case::rejected_with_a_stamp(Rejected, Some(4), 0, None)]
#[case::aborted_in_the_queue(Aborted, None, 0, None)]
#[case::aborted_after_using_cpu(Aborted, None, 1, Some(7))]
fn the_run_time_counts_from_the_first_step_or_else_the_delay(
    #[case] outcome: Outcome,
    #[case] first_step: Option<u64>,
    #[case] cpu: u64,
    #[case] expected: Option<u64>,
) {
    let record = Record {
        first_step: first_step.map(Duration::from_secs).into(),
        response: Duration::from_secs(10).into(),
        delay: Duration::from_secs(3).into(),
        cpu: Duration::from_secs(cpu).into(),
        outcome,
        ..Record::new(1, Default::default(), Arc::default())
    };
    assert_eq!(record.run_time(), expected.map(Duration::from_secs));
}
