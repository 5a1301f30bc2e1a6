//! Activating a ruleset under running work.

use ampgate::SystemInfo;

use crate::transcript::play_with;

#[test]
fn requests_are_classified_again_and_the_log_keeps_names_and_numbers() {
    let before = r#"
        workload = [
          { name = "Gone", match.user = "ann", limit = 1 },
          { name = "Kept", match.user = "bob" },
        ]
        "#;
    let after = r#"
        workload = [
          { name = "Kept", match.user = "bob" },
          { name = "New", match.user = "ann", limit = 1 },
        ]
        "#;
    play_with(
        SystemInfo::default(),
        &[before, after],
        "
        0s submit 1-2  => 1 starts; 2 waits
        0s fill 3 user=bob
        5s activate 1  => activate; 1 moves; 2 moves; new priorities
        9s end 1       => 2 starts
        9s outcome? 1  => Gone#1, then New#4
        9s outcome? 2  => New#4, delay 9s, own 9s, rule Gone
        9s outcome? 3  => Kept#2
        ",
    );
}

#[test]
fn a_moved_request_stays_where_it_was_put_while_that_workload_exists() {
    let before = r#"
        workload = [{ name = "A", match = {} }, { name = "Penalty" }, { name = "Gone" }]
        "#;
    let after = r#"
        workload = [{ name = "A", match = {} }, { name = "Penalty" }]
        "#;
    play_with(
        SystemInfo::default(),
        &[before, after],
        "
        0s fill 1-2
        1s move 1 Penalty  => move 1 Penalty; 1 moves
        1s move 2 Gone     => move 2 Gone; 2 moves
        2s activate 1      => activate; 2 moves; new priorities
        2s outcome? 1      => A#1, then Penalty#2
        2s outcome? 2      => A#1
        ",
    );
}

#[test]
fn sessions_stay_and_are_counted_against_the_new_limits() {
    let before = "";
    let after = r#"
        session_limit = { name = "Each", per = "user", limit = 1 }
        filter = { name = "NoBob", match.user = "bob" }
        "#;
    play_with(
        SystemInfo::default(),
        &[before, after],
        "
        0s logon a
        0s logon b
        0s logon c user=bob
        1s activate 1          => activate; new priorities
        1s submit 1 session=b  => 1 starts
        1s submit 2 session=c  => 2 rejected by filter NoBob
        2s logoff a
        2s logon d             => logon refused: session limit Each is reached
        3s logoff b
        3s logon d
        ",
    );
}

#[test]
fn events_and_health_go_on_as_they_were() {
    let before = r#"
        event = [
          { name = "Hand", when = "raised" },
          { name = "Few", when.available_awts = 4, qualify = "3m" },
        ]
        health = { name = "Bad", events = "Hand", min_duration = "10m" }
        state = { name = "Busy", health = "Bad" }
        "#;
    let after = r#"
        event = [
          { name = "Few", when.available_awts = 4, qualify = "3m" },
          { name = "Hand", when = "raised" },
        ]
        health = { name = "Bad", events = "Hand", min_duration = "10m" }
        state = [{ name = "Other", health = "Normal" }, { name = "Busy", health = "Bad" }]
        throttle = { name = "T", limit = { Busy = 0 } }
        "#;
    play_with(
        SystemInfo::default(),
        &[before, after],
        "
        1m   read available=0
        1m   raise Hand  => event-fired Hand; state-change Busy
        150s activate 1  => activate; new priorities
        150s submit 1    => 1 waits
        5m   lower Hand  => @4m event-fired Few; event-cleared Hand
        11m  wait        => state-change Other; 1 starts
        ",
    );
}

#[test]
fn a_period_of_the_new_ruleset_holds_at_once() {
    let before = "";
    let after = r#"
        event = { name = "Small", when.to = "06:00" }
        environment = { name = "Overnight", events = "Small" }
        state = { name = "Night", environment = "Overnight" }
        "#;
    play_with(
        SystemInfo::default(),
        &[before, after],
        "
        5s activate 1  => activate; event-fired Small; state-change Night; new priorities
        6s activate 0  => activate; state-change Base; new priorities
        ",
    );
}

#[test]
fn an_exception_does_not_fire_again_but_a_new_one_does() {
    let before = r#"
        exception = { name = "Old", when.elapsed = "1s" }
        "#;
    let after = r#"
        exception = [{ name = "New", when.elapsed = "1s" }, { name = "Old", when.elapsed = "1s" }]
        "#;
    play_with(
        SystemInfo::default(),
        &[before, after],
        "
        0s  fill 1
        90s activate 1  => @1m exception 1 Old; activate; new priorities
        5m  wait        => @2m exception 1 New
        ",
    );
}

#[test]
fn turning_the_mid_transaction_bypass_on_frees_those_it_is_for() {
    let before = r#"
        throttle = { name = "Shut", limit = 0 }
        "#;
    let after = r#"
        settings.prevent_mid_transaction_delays = true
        throttle = { name = "Shut", limit = 0 }
        "#;
    play_with(
        SystemInfo::default(),
        &[before, after],
        "
        0s submit 1        => 1 waits
        0s submit 2 locks  => 2 waits
        1s activate 1      => activate;
        over-limit 2 Shut (mid-transaction bypass: 1 against a limit of 0); 2 starts; new priorities
        ",
    );
}
