//! Nodes that follow their batch's leader give the same result as nodes that run by themselves.
//!
//! With a thread for each node no batch has two, so nobody follows. The random scenarios in
//! `random` are compared in that way too.

use rand::{Rng, SeedableRng};
use rand_xoshiro::SplitMix64;
use rstest::rstest;

use crate::generator::seeds;
use crate::support::{assert_same, load, run_on};

const NODES: u32 = 5;

fn check(text: &str) {
    let mut scenario = load(text);
    scenario.system.nodes = NODES;
    let compared = std::panic::catch_unwind(|| {
        let apart = run_on(&scenario, NODES as usize);
        assert_same(&apart, &run_on(&scenario, 1));
        assert_same(&apart, &run_on(&scenario, 2));
    });
    assert!(compared.is_ok(), "on {NODES} nodes:\n{text}");
}

/// Most steps here can be followed, and round times make many things fall on one instant.
#[test]
fn following_changes_nothing_where_most_nodes_follow() {
    for seed in seeds(60) {
        let mut random = SplitMix64::seed_from_u64(seed);
        let mut pick = |choices: &[&'static str]| choices[random.random_range(0..choices.len())];
        let mut text = format!(
            r#"
            system = {{ amps_per_node = 2, cores_per_node = {}, awts_per_amp = {}, latency = "{}" }}
            user = [{{ name = "ann", spool = "1GB" }}]
            action = [
              {{ at = "3s", abort = 2 }},
              {{ at = "5s", move = {{ request = 3, to = "Top" }} }},
              {{ at = "9s", abort = 7 }},
            ]
            rules.workload = [
              {{ name = "Top", match.user = "top", priority = "top" }},
              {{ name = "Share", match.user = "slg", priority = {{ tier = 1, share = 40 }} }},
            ]
            "#,
            pick(&["1", "2", "5"]),
            pick(&["26", "80", "80"]),
            pick(&["0s", "1ms", "500ms"]),
        );
        for second in 0..20 {
            let mut step = || {
                let parts = [
                    pick(&["", "", "", "", "skew = 1.7,", "skew = 1.7,", "amp = 'any',"]),
                    pick(&["", "io = '5GB',"]),
                    pick(&["", "hold = '1s',", "hold = '2.5s',"]),
                    pick(&["", "", "", "", "redistribute = true,", "fallback = true,"]),
                    pick(&["", "", "spool = '300MB', writes = 1,"]),
                    pick(&["cpu = '0s'", "cpu = '2.5s'", "cpu = { exponential = '2s' }"]),
                ];
                format!("{{ {} }}", parts.join(" "))
            };
            let steps = format!("[{}, {{ parallel = [{}, {}] }}]", step(), step(), step());
            let (at, user) = (2 * second, ["ann", "top", "slg", "bob"][second % 4]);
            let pieces = "[{ cpu = '1s', hold = '2s', spool = '1MB', writes = 2 }]";
            let steps = if second == 11 { pieces } else { &steps };
            text += &format!("[[request]]\nat = '{at}s'\nuser = '{user}'\nsteps = {steps}\n");
        }
        check(&text);
    }
}

/// In each case a task is queued. The order in which AWTs come free shows in their peaks.
#[rstest]
#[case::two_shared_times_end_together(
    0,
    r#"
    { user = "fast", steps = [{ cpu = "10s", hold = "2s" }] },
    { steps = [{ cpu = "10s", hold = "2s" }] },
    { at = "1.5s", count = 9, steps = [{ hold = "10s" }] },
"#
)]
#[case::a_shared_time_ends_with_one_of_the_node(
    0,
    r#"
    { user = "fast", steps = [{ cpu = "10s", hold = "2s" }] },
    { at = "1.5s", steps = [{ hold = "1.5s" }] },
    { at = "1.5s", count = 9, steps = [{ hold = "10s" }] },
"#
)]
#[case::an_idle_node_has_a_queue(
    2,
    r#"
    { count = 4, steps = [{ hold = "1s" }] },
    { count = 4, steps = [{ cpu = "50s" }] },
    { at = "0.5s", user = "fast", steps = [{ cpu = "50s" }] },
"#
)]
fn following_changes_nothing_when_awts_are_short(#[case] reserved: u16, #[case] requests: &str) {
    check(&format!(
        r#"
        system = {{ amps_per_node = 2, cores_per_node = 4, awts_per_amp = 31, latency = "0s" }}
        request = [{requests}]
        rules.settings.reserved_awts = {reserved}

        [[rules.workload]]
        name = "Fast"
        match.user = "fast"
        priority = {{ tier = 1, share = 40 }}
        expedite = true
        "#
    ));
}

#[test]
fn a_node_between_two_pieces_does_not_follow() {
    check(
        r#"request = [
          { steps = [{ cpu = "10s", hold = "4s", spool = "1MB", writes = 2 }] },
          { at = "1s", steps = [{ cpu = "100s" }] },
        ]"#,
    );
}
