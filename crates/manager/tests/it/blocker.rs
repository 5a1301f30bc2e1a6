//! The blocker, and telling a wait from a stall.

use ampgate::SystemInfo;

use crate::transcript::{play, play_with};

const ONE: &str = r#"throttle = { name = "One", limit = 1 }"#;

#[test]
fn it_acts_at_the_first_check_after_its_cycles() {
    play(
        r#"
        settings = { block_cycles = 2, block_action = "abort", exception_interval = "30s" }
        throttle = { name = "One", limit = 1 }
        "#,
        "
        0s submit 1-2    => 1 starts; 2 waits
        7s blocks 2 yes
        7s unblocks?     => 1m30s
        2m wait          => @1m30s blocker-abort 2;
                            2 aborted: delayed while running work needed its locks
        2m outcome? 2    => WD-Default#1, delay 1m30s, rule One, error 3156
        ",
    );
}

#[test]
fn a_break_in_the_blocking_restarts_the_count() {
    play(
        ONE,
        "
        0s  submit 1-2  => 1 starts; 2 waits
        0s  blocks 2 yes
        50s blocks 2 no
        55s blocks 2 yes
        70s blocks 2 yes
        70s unblocks?   => 2m
        ",
    );
}

#[test]
fn it_logs_once_and_then_nothing_can_move() {
    play(
        r#"
        settings.block_action = "log"
        throttle = { name = "One", limit = 1 }
        "#,
        "
        0s submit 1-2  => 1 starts; 2 waits
        0s blocks 2 yes
        0s unblocks?   => never
        5m blocks 2 no => @1m blocker-log 2
        6m blocks 2 yes
        1h deadline?   => never
        ",
    );
}

#[test]
fn it_can_be_off_and_a_new_ruleset_can_turn_it_on() {
    let before = r#"
        settings.block_cycles = "off"
        throttle = { name = "One", limit = 1 }
        "#;
    let after = r#"
        settings.block_action = "abort"
        throttle = { name = "One", limit = 1 }
        "#;
    play_with(
        SystemInfo::default(),
        &[before, after],
        "
        0s   submit 1-2  => 1 starts; 2 waits
        0s   blocks 2 yes
        0s   unblocks?   => never
        1h1s activate 1  => activate; new priorities
        1h1s unblocks?   => 1h1m
        ",
    );
}

#[test]
fn a_wait_that_a_period_will_end_is_no_stall() {
    play(
        r#"
        throttle = { name = "Closed", limit = { default = 0, Open = 1 } }
        event = [
          { name = "Sunday", when = { days = "sun", from = "23:00" }, qualify = "10m" },
          { name = "Few", when.available_awts = 0 },
        ]
        environment = { name = "Late", events = "Sunday" }
        state = { name = "Open", environment = "Late" }
        "#,
        "
        0s submit 1   => 1 waits
        0s unblocks?  => 6days23h10m
        ",
    );
}

#[test]
fn a_period_that_changes_nothing_does_not_hide_a_stall() {
    play(
        r#"
        throttle = { name = "Closed", limit = 0 }
        event = { name = "Day", when = { from = "09:00", to = "17:00" } }
        "#,
        "
        0s submit 1   => 1 waits
        0s unblocks?  => never
        ",
    );
}

#[test]
fn a_wait_that_its_own_length_will_end_is_no_stall() {
    play(
        r#"
        workload = { name = "W", match = {}, limit = { default = 0, Open = 1 } }
        event = { name = "Slow", when = { workload = "W", queue_time = "15d" }, qualify = "15d" }
        health = { name = "Backlog", events = "Slow" }
        state = { name = "Open", health = "Backlog" }
        "#,
        "
        0s submit 1   => 1 waits
        0s unblocks?  => 30days
        ",
    );
}

#[test]
fn an_exception_on_blocked_time_ends_what_would_be_a_stall() {
    play(
        r#"
        exception = { name = "Stuck", when.blocked = "20d", action = "abort" }
        "#,
        "
        0s fill 1
        1s unblocks?  => never
        1s use 1 is_blocked
        1s unblocks?  => 20days1m
        ",
    );
}

#[test]
fn a_move_that_will_change_the_state_ends_what_would_be_a_stall() {
    play(
        r#"
        workload = [{ name = "Shut", limit = { default = 0, Open = 1 } }, { name = "Old" }]
        exception = { name = "Aged", when.elapsed = "1h", action.move_to = "Old" }
        event = { name = "Any", when = { workload = "Old", active = 1 } }
        health = { name = "Aging", events = "Any" }
        state = { name = "Open", health = "Aging" }
        "#,
        "
        0s fill 1
        0s submit 2 in=Shut  => 2 waits
        0s unblocks?         => 1h2m
        ",
    );
}
