//! From the keys of a `match` table to a request's workload.

use rstest::rstest;

use crate::transcript::play;

#[rstest]
#[case(r#"user = ["web_?", "app"]"#, "user=WEB_1", "user=web_10")]
#[case(r#"account = "$H*""#, "account=$h00", "user=$h00")]
#[case(r#"profile = "analyst""#, "profile=analyst", "account=analyst")]
#[case(r#"application = "bi""#, "application=bi", "profile=bi")]
#[case(r#"client_id = "pc7""#, "client_id=pc7", "application=pc7")]
#[case(r#"ip = ["10.1.0.0/16", "192.168.*"]"#, "ip=192.168.0.9", "ip=10.2.0.1")]
#[case(
    r#"query_band = { job = "close*", site = ["a", "b"] }"#,
    "band=job=closed;site=b;",
    "band=job=close;"
)]
#[case(
    r#"query_band.job = "x""#,
    "profile_band=job=y; session_band=job=x;",
    "session_band=job=x; band=job=y;"
)]
#[case(r#"database = "sales""#, "table=sales.t", "table=hr.sales")]
#[case(r#"table = "s.t""#, "table=s.t", "view=s.t")]
#[case(r#"view = "s.t""#, "view=s.t", "macro=s.t")]
#[case(r#"macro = "s.t""#, "macro=s.t", "function=s.t")]
#[case(r#"function = "s.t""#, "function=s.t", "procedure=s.t")]
#[case(r#"procedure = "s.t""#, "procedure=s.t", "table=s.t")]
#[case(r#"table = "s.t", view = "s.v""#, "view=s.v", "view=s.t")]
#[case(r#"statement = "DML""#, "statement=delete", "statement=select")]
#[case("all_amp = false", "amps=9", "all_amp")]
#[case("amps = 1", "amps=1", "amps=2")]
#[case("amps = { min = 2, max = 8 }", "amps=8", "amps=9")]
#[case(r#"estimated_time.max = "0.15s""#, "estimate=150ms", "estimate=160ms")]
#[case("final_rows.min = 1e6", "final_rows=1000000", "final_rows=999999 step_rows=1000000")]
#[case("step_rows.min = 1_000", "step_rows=1000", "final_rows=1000")]
#[case(r#"join = "product""#, "join=merge join=product", "join=hash")]
#[case("full_scan = true", "full_scan", "all_amp")]
#[case("table_percent.min = 50", "table_percent=50", "table_percent=49.5")]
#[case(r#"utility = "TPump""#, "utility=tpump", "utility=fastload")]
#[case(r#"user = "bob", all_amp = true"#, "user=bob all_amp", "user=bob")]
fn each_criterion_tells_requests_apart(#[case] table: &str, #[case] hit: &str, #[case] miss: &str) {
    play(
        &format!(r#"workload = {{ name = "W", match = {{ {table} }} }}"#),
        &format!(
            "
            0s fill 1 {hit}
            0s fill 2 {miss}
            0s outcome? 1  => W#1
            0s outcome? 2  => WD-Default#2
            "
        ),
    );
}

#[test]
fn the_first_match_wins_and_any_exclusion_removes() {
    play(
        r#"
        [[workload]]
        name = "wd-default"
        priority = "low"

        [[workload]]
        name = "Either"
        match = [{ user = "bob" }, { profile = "p" }]
        exclude = { account = "x", all_amp = true }

        [[workload]]
        name = "Bob"
        match.user = "bob"
        "#,
        "
        0s fill 1 profile=p
        0s fill 2 user=bob
        0s fill 3 user=bob all_amp
        0s fill 4 profile=p account=x
        0s outcome? 1   => Either#2
        0s outcome? 2   => Either#2
        0s outcome? 3   => Bob#3
        0s outcome? 4   => wd-default#1
        0s priority? 4  => low
        ",
    );
}

#[test]
fn the_logged_workload_is_used_only_where_an_unknown_field_would_decide() {
    play(
        r#"
        workload = [
          { name = "Bob", match.user = "bob" },
          { name = "Short", match.estimated_time.max = "1s" },
          { name = "Rest", match = {} },
        ]
        "#,
        "
        0s fill 1 no_estimate logged=short
        0s fill 2 no_estimate logged=Short user=bob
        0s fill 3 no_estimate logged=Gone
        0s outcome? 1  => Short#2
        0s outcome? 2  => Bob#1
        0s outcome? 3  => Rest#3
        ",
    );
}
