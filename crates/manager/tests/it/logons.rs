//! Filters and session limits.

use crate::transcript::play;

#[test]
fn a_filter_rejects_or_warns_and_spares_bypass_users() {
    play(
        r#"
        filter = [
          { name = "Watch", match.all_amp = true, action = "warn" },
          { name = "NoLong", match.estimated_time.min = "1m", exclude.user = "boss" },
        ]
        "#,
        "
        0s submit 1 estimate=1m all_amp    => 1 rejected by filter NoLong
        0s outcome? 1                      => WD-Default#1, rule NoLong, error 3149
        0s submit 2 all_amp                => 2 starts
        0s outcome? 2                      => WD-Default#1, rule Watch, warned
        0s submit 3 estimate=1h user=boss  => 3 starts
        0s submit 4 estimate=1h user=dbc   => 4 starts
        ",
    );
}

#[test]
fn a_filter_on_the_source_refuses_logons_and_open_sessions_requests_in_its_states() {
    play(
        r#"
        workload = { name = "Reports", match.user = "report_*" }
        filter = { name = "NoReports", match.user = "report_*", states = "Night" }
        event = { name = "Late", when = { from = "01:00", to = "06:00" } }
        environment = { name = "Overnight", events = "Late" }
        state = { name = "Night", environment = "Overnight" }
        "#,
        "
        0s logon a user=report_1
        1h logon b user=report_2   => event-fired Late; state-change Night; new priorities;
                                      rejected by filter NoReports
        1h submit 1 session=a      => 1 rejected by filter NoReports
        # A refused logon still counts against the workload's goal.
        1h submit 2 user=report_2  => 2 rejected by filter NoReports
        1h outcome? 2              => Reports#1, rule NoReports, error 3149
        6h submit 3 session=a      => event-cleared Late; state-change Base; new priorities;
                                      3 starts
        ",
    );
}

#[test]
fn a_session_limit_refuses_and_never_delays() {
    play(
        r#"
        session_limit = [
          { name = "PerUser", per = "user", limit = 1, exclude.user = "pool" },
          { name = "Office", match.ip = "10.1.0.0/16", limit = 2 },
        ]
        "#,
        "
        0s logon a
        0s logon b user=ANN                 => logon refused: session limit PerUser is reached
        0s logon c user=pool ip=10.1.0.1
        0s logon d user=pool ip=10.1.0.2
        0s logon e user=bob ip=10.1.0.3     => logon refused: session limit Office is reached
        # That refusal took nothing of Bob's own limit.
        0s logon f user=bob ip=10.2.0.3
        0s logon g user=dbc ip=10.1.0.4
        1s logoff a
        1s logoff a
        1s logon h
        1s submit 1                         => 1 logon refused: session limit PerUser is reached
        ",
    );
}

#[test]
fn a_session_that_matches_a_limit_in_two_ways_counts_once() {
    play(
        r#"session_limit = { name = "AN", match = [{ user = "a*" }, { user = "*n" }], limit = 2 }"#,
        "
        0s logon a user=ann
        0s logon b user=ann
        0s logon c user=bob
        0s logon d user=ben  => logon refused: session limit AN is reached
        ",
    );
}

#[test]
fn a_session_limit_follows_the_state() {
    play(
        r#"
        session_limit = { name = "All", limit = { Closed = 0 } }
        event = { name = "Close", when = "raised" }
        environment = { name = "Maintenance", events = "Close" }
        state = { name = "Closed", environment = "Maintenance" }
        "#,
        "
        0s logon a
        1s raise Close         => event-fired Close; state-change Closed; new priorities
        1s logon b             => logon refused: session limit All is reached
        1s submit 1 session=a  => 1 starts
        ",
    );
}
