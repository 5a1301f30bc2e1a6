//! One seed gives one result, on any number of threads.

use rstest::rstest;

use crate::support::{assert_same, load, run_on};

#[rstest]
#[case::with_latency("20ms", "spread = 0.5")]
#[case::without("0s", "fallback = true")]
fn workers_change_nothing(#[case] latency: &str, #[case] shape: &str) {
    let scenario = load(&format!(
        r#"
        [system]
        nodes = 300
        amps_per_node = 3
        cores_per_node = 6
        awts_per_amp = 40
        latency = "{latency}"

        [rules]
        settings.exception_interval = "0.1s"
        exception = [{{ name = "Hog", when.cpu = "25s", action = "abort" }}]

        [[rules.workload]]
        name = "Web"
        priority = "tactical"
        match.user = "web"
        demote_after.cpu_per_node = "40ms"

        [[stream]]
        user = ["web", "ann", "bob"]
        sessions = 12
        requests = 48
        steps = [
          {{ cpu = {{ exponential = "8s" }}, io = "1GB", redistribute = true, {shape} }},
          {{ cpu = "4s" }},
        ]
        "#
    ));
    let alone = run_on(&scenario, 1);
    assert_eq!(alone.effort.worker_batches, 0);
    for threads in [2, 7] {
        let run = run_on(&scenario, threads);
        assert!(run.effort.worker_batches >= 20, "{threads} threads ran {:?}", run.effort);
        assert_same(&alone, &run);
    }
}
