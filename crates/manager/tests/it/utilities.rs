//! Limits on load and export jobs.

use ampgate::SystemInfo;

use crate::transcript::{play, play_with};

/// So many AWTs that only the job limits bite.
#[test]
fn there_are_at_most_30_loads_and_60_jobs() {
    play_with(
        SystemInfo { awts_per_amp: 1000, ..SystemInfo::default() },
        &[""],
        "
        0s fill 1-20 utility=fastload
        0s fill 21-30 utility=multiload
        0s submit 31 utility=multiload   => 31 waits
        0s fill 32-61 utility=fastexport
        0s submit 62 utility=fastexport  => 62 waits
        0s claims? 31                    => Load jobs 30/30, Utility jobs 60/60,
                                            Utility AWTs 140/600
        0s submit 63 utility=tpump       => 63 starts
        1s end 32                        => 62 starts
        2s end 1                         => 31 starts
        ",
    );
}

#[test]
fn utilities_get_60_percent_of_the_awts_by_phase() {
    play(
        "",
        "
        0s fill 1-16 utility=fastload
        0s submit 17 utility=fastload  => 17 waits
        0s claims? 17                  => Load jobs 16/30, Utility jobs 16/60, Utility AWTs 48/48
        1s phase 1 1
        2s phase 2 1                   => 17 starts
        2s outcome? 17                 => WD-Default#1, delay 2s, rule Utility AWTs
        ",
    );
}

#[test]
fn the_awt_limit_and_each_phase_are_settings() {
    play(
        r#"
        [settings]
        utility_awt_percent = 10
        utility_awts = { fastload = [4, 4], multiload = [3, 0], fastexport = [1, 1] }
        "#,
        "
        0s fill 1 utility=fastload
        0s fill 2 utility=multiload
        0s fill 3 utility=fastexport
        0s submit 4 utility=multiload  => 4 waits
        1s phase 1 1
        1s phase 3 1
        1s claims? 3                   => Utility jobs 3/60, Utility AWTs 8/8
        2s phase 2 1                   => 4 starts
        ",
    );
}

#[test]
fn a_job_holds_its_slot_through_every_phase() {
    play(
        r#"
        utility_limit = { name = "Loads", match.utility = ["FastLoad", "MultiLoad"], limit = 1 }
        "#,
        "
        0s submit 1 utility=fastload             => 1 starts
        0s submit 2 utility=multiload user=dbc   => 2 waits
        0s submit 3 utility=fastexport           => 3 starts
        1s phase 1 1
        2s end 1                                 => 2 starts
        ",
    );
}

#[test]
fn a_utility_limit_that_names_no_utility_counts_jobs_and_no_sql() {
    play(
        r#"
        utility_limit = { name = "Etl", match.user = "etl", limit = 1, over_limit = "reject" }
        "#,
        "
        0s fill 1-2 user=etl
        0s fill 3 user=etl utility=tpump
        0s submit 4-5 user=etl utility=fastexport  => 4 starts; 5 rejected: throttle Etl is full
        ",
    );
}

#[test]
fn a_new_ruleset_recounts_a_job_in_its_present_phase() {
    let before = "";
    let after = r#"
        settings.utility_awt_percent = 50
        "#;
    play_with(
        SystemInfo::default(),
        &[before, after],
        "
        0s fill 1-2 utility=fastload
        1s phase 1 1
        2s activate 1  => activate; new priorities
        2s claims? 1   => Load jobs 2/30, Utility jobs 2/60, Utility AWTs 4/40
        ",
    );
}
