//! Throttles and the delay queue.

use crate::transcript::play;

const ONE: &str = r#"throttle = { name = "One", limit = 1 }"#;

#[test]
fn a_request_takes_all_its_counters_together_and_others_pass_it() {
    play(
        r#"
        workload = { name = "Batch", match.user = "batch", limit = 1 }
        throttle = { name = "Bi", match.application = "bi", limit = 1 }
        "#,
        "
        0s  submit 1 user=batch                 => 1 starts
        0s  submit 2 application=bi             => 2 starts
        0s  submit 3 user=batch application=bi  => 3 waits
        20m end 1
        20m claims? 3                           => Batch 0/1, Bi 1/1
        21m submit 4 user=batch                 => 4 starts
        22m end 4
        1h  end 2                               => 3 starts
        1h  outcome? 3                          => Batch#1, delay 1h, own 21m, rule Batch
        ",
    );
}

#[test]
fn a_group_shares_one_limit_and_its_delay_is_not_the_workloads_own() {
    play(
        r#"
        workload = [{ name = "A", match.user = "a", limit = 5 }, { name = "B", match.user = "b" }]
        throttle = { name = "Both", workloads = ["a", "B"], limit = 1 }
        "#,
        "
        0s submit 1 user=b  => 1 starts
        0s submit 2 user=a  => 2 waits
        0s submit 3 user=c  => 3 starts
        9s end 1            => 2 starts
        9s outcome? 2       => A#1, delay 9s, rule Both
        ",
    );
}

#[test]
fn a_group_can_count_per_user() {
    play(
        r#"
        throttle = { name = "Each", workloads = "WD-Default", per = "user", limit = 1 }
        "#,
        "
        0s submit 1-2         => 1 starts; 2 waits
        0s submit 3 user=bob  => 3 starts
        ",
    );
}

#[test]
fn each_per_chooses_its_own_field_whatever_the_letter_case() {
    play(
        r#"
        throttle = [
          { name = "U", per = "user", limit = 9 },
          { name = "A", per = "account", limit = 9 },
          { name = "P", per = "profile", limit = 9 },
          { name = "App", per = "application", limit = 9 },
          { name = "Ip", per = "IP", limit = 9 },
        ]
        "#,
        "
        0s fill 1 user=ANN account=x profile=p application=bi ip=10.0.0.1
        0s fill 2 user=ann account=y profile=P application=etl ip=::ffff:10.0.0.1
        0s claims? 1  => U[ann] 2/9, A[x] 1/9, P[p] 2/9, App[bi] 1/9, Ip[10.0.0.1] 2/9
        # Those who lack the field share a counter.
        0s fill 3 user=bob
        0s fill 4 user=cy
        0s claims? 4  => U[cy] 1/9, A 2/9, P 2/9, App 2/9, Ip 2/9
        ",
    );
}

#[test]
fn a_throttle_per_object_counts_each_object_that_matched() {
    play(
        r#"
        throttle = { name = "Hot", match.table = "sales.*", per = "object", limit = 1 }
        "#,
        "
        0s submit 1 table=sales.a table=hr.x     => 1 starts
        0s submit 2 table=sales.b table=hr.x     => 2 starts
        0s submit 3 table=SALES.A table=sales.b  => 3 waits
        1s end 1
        1s claims? 3                             => Hot[sales.a] 0/1, Hot[sales.b] 1/1
        2s end 2                                 => 3 starts
        ",
    );
}

#[test]
fn a_full_throttle_that_rejects_beats_one_that_delays() {
    play(
        r#"
        workload = { name = "W", match.user = "bob", limit = 1, over_limit = "reject" }
        throttle = { name = "One", limit = 1 }
        "#,
        "
        0s submit 1 user=bob  => 1 starts
        0s submit 2           => 2 waits
        0s submit 3 user=bob  => 3 rejected: throttle W is full
        0s outcome? 3         => W#1, rule W, error 3151
        ",
    );
}

#[test]
fn max_wait_rejects_on_time_unless_a_slot_frees_at_that_moment() {
    play(
        r#"
        workload = { name = "W", match = {}, limit = 1, max_wait = "30s" }
        "#,
        "
        0s  submit 1-3  => 1 starts; 2 waits; 3 waits
        0s  deadline?   => 30s
        30s end 1       => 2 starts; 3 rejected: waited as long as throttle W allows
        30s outcome? 3  => W#1, delay 30s, own 30s, rule W, error 3151
        30s deadline?   => never
        ",
    );
}

#[test]
fn a_workload_with_no_limit_can_still_bound_its_wait() {
    play(
        r#"
        workload = { name = "W", match = {}, max_wait = "5s", max_queued = 1 }
        throttle = { name = "One", limit = 1 }
        "#,
        "
        0s submit 1-3  => 1 starts; 2 waits; 3 rejected: too many wait for throttle W
        9s wait        => @5s 2 rejected: waited as long as throttle W allows
        ",
    );
}

#[test]
fn max_queued_is_per_counter() {
    play(
        r#"
        throttle = { name = "Each", per = "user", limit = 1, max_queued = 1 }
        "#,
        "
        0s submit 1-3           => 1 starts; 2 waits; 3 rejected: too many wait for throttle Each
        0s submit 4-5 user=bob  => 4 starts; 5 waits
        ",
    );
}

#[test]
fn by_default_the_queue_ignores_priority() {
    play(
        r#"
        workload = { name = "Board", priority = "top", match.user = "cfo" }
        throttle = { name = "One", limit = 1 }
        "#,
        "
        0s submit 1-2         => 1 starts; 2 waits
        1s submit 3 user=cfo  => 3 waits
        2s end 1              => 2 starts
        ",
    );
}

#[test]
fn a_queue_by_priority_serves_tactical_then_tiers_then_timeshare() {
    play(
        r#"
        settings.queue_order = "Priority"
        workload = [
          { name = "Top", priority = "top" },
          { name = "Tier2", priority = { tier = 2, share = 90 } },
          { name = "Tier1", priority = { tier = 1, share = 5 } },
          { name = "Web", priority = "tactical" },
        ]
        throttle = { name = "One", limit = 1 }
        "#,
        "
        0s submit 1-2         => 1 starts; 2 waits
        0s submit 3-4 in=Top  => 3 waits; 4 waits
        0s submit 5 in=Tier2  => 5 waits
        0s submit 6 in=Tier1  => 6 waits
        0s submit 7 in=Web    => 7 waits
        1s end 1              => 7 starts
        2s end 7              => 6 starts
        3s end 6              => 5 starts
        4s end 5              => 3 starts
        5s end 3              => 4 starts
        6s end 4              => 2 starts
        ",
    );
}

#[test]
fn bypass_users_skip_system_throttles_uncounted_but_not_workload_throttles() {
    play(
        r#"
        workload = { name = "W", match = {}, limit = 2 }
        throttle = { name = "One", limit = 1 }
        "#,
        "
        0s submit 1 user=dbc   => 1 starts
        0s submit 2            => 2 starts
        0s submit 3 user=TDWM  => 3 waits
        1s end 1               => 3 starts
        1s claims? 2           => W 2/2, One 1/1
        ",
    );
}

#[test]
fn bypass_users_can_be_named() {
    play(
        r#"
        settings.bypass_users = "dba_*"
        throttle = { name = "None", limit = 0 }
        "#,
        "
        0s submit 1 user=dba_1  => 1 starts
        0s submit 2 user=dbc    => 2 waits
        ",
    );
}

#[test]
fn bypass_users_can_be_nobody() {
    play(
        r#"
        settings.bypass_users = []
        throttle = { name = "None", limit = 0 }
        "#,
        "
        0s submit 1 user=dbc  => 1 waits
        ",
    );
}

#[test]
fn by_default_a_request_in_mid_transaction_waits() {
    play(
        ONE,
        "
        0s submit 1-2 locks  => 1 starts; 2 waits
        ",
    );
}

#[test]
fn throttles_of_different_kinds_may_share_a_name() {
    play(
        r#"
        workload = { name = "Loads", match = {}, limit = 3 }
        throttle = { name = "Loads", limit = 2 }
        "#,
        "
        0s fill 1
        0s claims? 1  => Loads 1/3, Loads (2) 1/2
        ",
    );
}

/// A session keeps the counters that it last worked out, whether for an arrival or for a move.
#[test]
fn a_move_does_not_change_the_counters_of_its_sessions_next_request() {
    play(
        r#"
        workload = [{ name = "A", match = {}, limit = 9 }, { name = "B", limit = 9 }]
        "#,
        "
        0s logon s
        0s fill 1 session=s
        0s move 1 B           => move 1 B; 1 moves
        0s fill 2 session=s
        0s claims? 1          => B 1/9
        0s claims? 2          => A 1/9
        ",
    );
}
