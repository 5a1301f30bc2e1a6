//! What `inspect` says that a replay will lack, and the ruleset that it writes to start from.

use std::time::Duration;

use ampgate::Ruleset;
use rstest::rstest;
use serde_json::json;

use crate::dir::TestDir;

/// Saves `log.csv` and has `inspect` write `rules.toml`. The first three cells of each row are the
/// seconds at which the request arrived, began and ended.
fn inspected(columns: &str, rows: &[impl AsRef<str>]) -> TestDir {
    let mut text = format!("StartTime,FirstStepTime,FirstRespTime,{columns}\n");
    for row in rows {
        let cells: Vec<_> = row.as_ref().splitn(4, ',').collect();
        for second in &cells[..3] {
            if !second.is_empty() {
                text += &format!("2024-01-31 09:00:{second:0>2}");
            }
            text += ",";
        }
        text += &format!("{}\n", cells[3]);
    }
    let dir = TestDir::with(&[("log.csv", &text)]);
    dir.run("inspect log.csv --write-rules rules.toml", 0);
    dir
}

fn rules(dir: &TestDir) -> Ruleset {
    let text = dir.read("rules.toml");
    Ruleset::from_toml(&text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[test]
fn what_a_log_lacks_is_named() {
    let missing = inspected("UserName,DelayTime", &["0,2,3,ann,2"]).json("inspect log.csv");
    let missing = missing["missing"].to_string();
    assert!(missing.contains("AMPCPUTime") && missing.contains("AppID"), "{missing}");
    assert!(!missing.contains("UserName"), "{missing}");
}

#[rstest]
#[case::an_export("UserName,NumSteps", "teradata")]
#[case::a_simulation("UserName,NumSteps,DelaySeconds", "teradata")]
#[case::the_live_manager("UserName,DelaySeconds", "service")]
fn the_starting_rules_name_the_log_s_dialect(#[case] columns: &str, #[case] dialect: &str) {
    let dir =
        inspected(columns, &[format!("0,0,1,ann{}", ",0".repeat(columns.matches(',').count()))]);
    assert_eq!(dir.json("check rules.toml")["dialect"], dialect);
    assert_eq!(dir.run("check rules.toml", 0).1, "");
}

#[test]
fn the_starting_rules_classify_as_the_log_did() {
    let rows = [
        "Long,ann,BTEQ,90000",
        "Short,ann,BTEQ,800",
        "Short,bob,BTEQ,20",
        "Long,BOB,BTEQ,5000",
        "Loads,ann,FASTLOAD,0",
        "Loads,etl,FASTLOAD,10",
        "WD-Default,zoe,ODBC,30",
    ];
    let rows = rows.map(|row| format!("0,0,1,{row}"));
    let dir = inspected("WDName,UserName,AppID,TDWMEstTotalTime", &rows);
    let answer = dir.json("classify rules.toml log.csv");
    assert_eq!([&answer["changed"]["requests"], &answer["kept_logged_workload"]], [0, 0]);
}

/// The live manager's log has `DelaySeconds` and no `NumSteps`.
#[rstest]
#[case::a_service("DelaySeconds", 0, json!(["Ann", "ann", "app=A", "APP=a"]))]
#[case::teradata("NumSteps", 2, json!(["Ann", "APP=a"]))]
fn only_a_service_tells_names_apart_by_case(
    #[case] last_column: &str,
    #[case] misplaced: u64,
    #[case] top: serde_json::Value,
) {
    let rows = ["Gold,Ann,app=A;", "Gold,Ann,app=A;", "Gold,Ann,app=A;", "Free,ann,APP=a;"];
    let rows = rows.iter().chain(&["Free,ann,app=a;"]).map(|row| format!("0,0,1,{row},1,0"));
    let columns = format!("WDName,UserName,QueryBand,AMPCPUTime,{last_column}");
    let dir = inspected(&columns, &Vec::from_iter(rows));
    assert_eq!(dir.json("classify rules.toml log.csv")["changed"]["requests"], misplaced);

    let inspection = dir.json("inspect log.csv");
    let lists = ["users", "query_bands"].map(|key| inspection["top"][key].as_array().unwrap());
    assert_eq!(json!(Vec::from_iter(lists.into_iter().flatten().map(|it| &it["name"]))), top);

    dir.save("later.csv", dir.read("log.csv").replace("01-31", "02-01").replace(";,1,", ";,2,"));
    let users = dir.json("compare log.csv later.csv")["users"].as_array().unwrap().len();
    assert_eq!(users, lists[0].len());
}

#[test]
fn a_delayed_workload_starts_with_the_limit_that_held_it_and_its_response_as_the_goal() {
    let rows = [
        "0,0,10,Reports,ann,,,0",
        "1,1,20,REPORTS,bob,,,0",
        "4,10,30,Reports,ann,6,2,2646",
        "5,,5,Reports,ann,,,3149",
        "12,12,13,Web,app,0,,0",
    ];
    let dir = inspected("WDName,UserName,DelayTime,WDDelayTime,ErrorCode", &rows);
    let text = dir.read("rules.toml");
    let limits: Vec<_> = text.lines().filter(|line| line.starts_with("limit")).collect();
    assert_eq!(limits, ["limit = 2"]);
    assert!(text.contains("# 1 request waited while 2 ran."), "{text}");
    assert!(text.contains("own delayed requests for at least 4.00s"), "{text}");
    let rules = rules(&dir);
    let goal = rules.workloads()[rules.find_workload("Reports").unwrap()].goals[0].target;
    assert_eq!(goal, ampgate::ruleset::Target::response(Duration::from_secs(20)));
}

#[test]
fn a_wait_for_another_rule_gives_no_limit_and_the_file_gives_its_evidence() {
    let rows = [
        "0,0,10,etl,Xform,Insert,",
        "10,10,20,etl,Stats,Collect Statistics,",
        "20,20,30,etl,Xform,Update,",
        "25,30,31,fin,Finance,Select,5",
    ];
    let dir = inspected("UserName,WDName,StatementType,DelayTime", &rows);
    let text = dir.read("rules.toml");
    assert!(!text.contains("\nlimit"), "{text}");
    assert!(text.contains("# No limit: 1 request waited"), "{text}");
    assert!(text.contains("# The rules route 100% of the requests as the log did."), "{text}");
    dir.run("check rules.toml", 0);
    dir.run("replay log.csv --rules rules.toml", 0);
}

#[test]
fn a_slot_handed_over_on_two_clocks_does_not_raise_the_limit() {
    let dir = inspected("UserName,DelayTime", &["0,0,20.01,ann,", "0,20,40,ann,20"]);
    assert_eq!(dir.json("inspect log.csv")["peak_concurrency"], 2);
    assert!(dir.read("rules.toml").contains("\nlimit = 1\n"));
}

#[rstest]
#[case("\"a\"\"]\n[[filter]]\nname = 'x\"", "a\"]_[[filter]]_name = 'x")]
#[case("corp\\tom # '''", "corp\\tom # '''")]
fn a_name_stays_a_name(#[case] cell: &str, #[case] name: &str) {
    let dir = inspected("WDName,UserName,AppID", &[format!("0,0,1,{cell},{cell},app")]);
    assert!(rules(&dir).filters().is_empty());
    assert_eq!(dir.json("classify rules.toml log.csv")["shifts"][0]["new"], json!(name));
}

#[rstest]
#[case::no_rows("UserName", &[])]
#[case::no_names("AMPCPUTime", &["0,0,1,1"])]
#[case::nothing_to_match("WDName", &["0,0,1,A", "0,,,B"])]
#[case::names_that_clean_up_alike("WDName,UserName", &["0,0,1,a\x01,*", "0,0,1,a\x02,b"])]
#[case::shares_that_changed(
    "WDName,WDPriority",
    &["0,0,1,A,\"tier 1, 80%\"", "0,0,1,B,\"tier 1, 70%\"", "0,0,1,C,tactical"]
)]
fn any_log_gives_valid_rules(#[case] columns: &str, #[case] rows: &[&str]) {
    let named = if columns.starts_with("WDName") { rows.len() } else { 0 };
    assert_eq!(rules(&inspected(columns, rows)).workloads().len(), 1 + named);
}
