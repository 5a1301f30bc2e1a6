//! Small scenarios that ask for enormous work.

use std::time::Duration;

use ampgate_sim_driver::{Options, SimError, simulate};
use rstest::rstest;

use crate::support::{load, run_on};

#[rstest]
#[case(
    r#"request = [{ count = 10_000, steps = [{ cpu = "1ms", repeat = 1_000_000 }] }]"#,
    SimError::TooManySteps
)]
#[case(
    r#"stream = [{ rate = "1/s", until = "1d", steps = [{ cpu = "1ms", repeat = 1_000_000 }] }]"#,
    SimError::TooManySteps
)]
#[case(
    r#"request = [{ steps = [{ hold = "3000d" }] }]
       rules.settings.exception_interval = "1ms"
       rules.exception = [{ name = "X", when.cpu = "1h" }]"#,
    SimError::TooManyIntervals("exception_interval")
)]
#[case(
    r#"request = [{ steps = [{ hold = "3000d" }] }]
       rules.settings.event_interval = "1ms"
       rules.event = [{ name = "X", when.cpu_percent = 90 }]"#,
    SimError::TooManyIntervals("event_interval")
)]
fn is_refused(#[case] text: &str, #[case] error: SimError) {
    assert_eq!(simulate(&load(text), &Options::LEAN).unwrap_err(), error);
}

/// 4,000 AMPs leave room for 2,500 intervals. An hour has 1,758 of 2,048 ms, and 3,516 of half
/// that.
#[test]
fn an_awt_log_of_too_many_rows_gets_longer_intervals() {
    let text = r#"
        system = { nodes = 100, amps_per_node = 40, log_interval = "1ms", latency = "0s" }
        request = [
          { steps = [{ hold = "1h" }] },
          { at = "100s", count = 2, steps = [{ amp = 0, hold = "1ms" }] },
        ]"#;
    let log = run_on(&load(text), 1).totals.awts;
    assert_eq!((log.interval(), log.intervals()), (Duration::from_millis(2048), 1758));
    let first_amp = log.rows().take(4000 * 60).filter(|row| row.amp == 0);
    let peaks: Vec<_> = first_amp.map(|row| row.interval.peaks.in_use).collect();
    assert_eq!(peaks, [&[1; 48][..], &[3], &[1; 11]].concat());
}
