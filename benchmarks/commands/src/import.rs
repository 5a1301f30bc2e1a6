//! The import of a made-up dump. A size is a number of workloads.

use anyhow::Result;
use serde_json::{Value, json};

use crate::case::Check::{All, Any};
use crate::case::{Case, Input};
use crate::folder::Folder;

/// The dump of the importer's tests, which has environments, states, events and partitions.
const SMALL_DUMP: &str = include_str!("../../../crates/rules/tests/data/dump.json");
const SUMMARY: &str = "/CurrentRulesSummaryInformation";

pub const CASES: &[Case] = &[Case {
    name: "`import` of workloads that each have ten users, a throttle and an exception",
    size: 100,
    input: Input { unit: "workloads", name: "dump", write },
    arguments: "import dump.json --out out --json",
    checks: &[All("/rules/workload"), Any("/self_check/exceptions")],
}];

/// Adds workloads to the small dump until it has `count`, and lists their rules in its summary.
fn write(folder: &Folder, count: usize) -> Result<usize> {
    let mut dump: Value = serde_json::from_str(SMALL_DUMP)?;
    let present = list(&mut dump, "/WorkloadClassificationRules").len();
    for id in 100 + present..100 + count {
        for (pointer, row) in rules(id) {
            list(&mut dump, pointer).push(row);
        }
        for (key, row) in summary(id) {
            list(&mut dump, &format!("{SUMMARY}/{key}")).push(row);
        }
    }
    let workloads = list(&mut dump, "/WorkloadClassificationRules");
    workloads[present - 1]["EvalOrdr"] = json!(100 + count);
    folder.save("dump.json", &format!("{dump:#}"))?;
    Ok(count.max(present))
}

fn list<'a>(dump: &'a mut Value, pointer: &str) -> &'a mut Vec<Value> {
    dump.pointer_mut(pointer).and_then(Value::as_array_mut).expect("the small dump has each list")
}

/// Returns a workload, a throttle and an exception, which all have this id.
fn rules(id: usize) -> [(&'static str, Value); 3] {
    let users = Vec::from_iter((0..10).map(|user| format!("User = U{id}_{user}"))).join(" OR ");
    let limits = json!([{"ID": 0, "Limit": 6, "Rej": false}, {"ID": 2, "Limit": 3, "Rej": false}]);
    let workload = json!({
        "Name": format!("W{id}"), "ID": id, "EvalOrdr": id, "Dflt": false, "Method": "TIMESHAR",
        "VPID": 1, "GroupID": 0, "State": limits, "Exceptions": [{"OpEnvID": 0, "ExceptID": id}],
        "WorkloadDistribution": [
            {"OpEnvID": 0, "SLGinfo": "45 secs @ 90", "MethodInfo": "Access=High"},
            {"OpEnvID": 3, "SLGinfo": null, "MethodInfo": "Access=Medium"}],
        "Def": {"Include": format!("{users} AND Total Time <= 0:01:00.000"), "Exclude": null},
    });
    let throttle = json!({
        "Name": format!("T{id}"), "ID": id, "Options": "Members", "State": limits,
        "Def": {"Include": format!("Profile = P{id} AND Has all-AMP steps"), "Exclude": null},
    });
    let exception = json!({
        "Name": format!("E{id}"), "ID": id, "Prec": id, "Options": "SHR",
        "Criteria": {"Condition": "CondMask=2, CpuMsecs=900000"},
        "Action": {"ActionCode": "C", "ActionInfo": "ChgWlcId=24"},
    });
    [
        ("/WorkloadClassificationRules", workload),
        ("/SystemQueryThrottleRules", throttle),
        ("/WorkloadExceptionInformation/Exceptions", exception),
    ]
}

/// Returns the summary's rows for those rules, against which the importer checks its result.
fn summary(id: usize) -> [(&'static str, Value); 5] {
    let [workload, throttle] = ["W", "T"].map(|kind| format!("{kind}{id}"));
    [
        (
            "SystemThrottleSummary",
            json!({"Type": "QUERY", "RuleName": throttle, "RuleID": id, "Curr": 3, "Dflt": 6}),
        ),
        (
            "WorkloadThrottleSummary",
            json!({"Type": "CLASS", "WLCName": workload, "WLCID": id, "Curr": 3, "Dflt": 6}),
        ),
        (
            "WorkloadExceptionSummary",
            json!({"WLCID": id, "EXCID": id, "ActionCode": "C", "Info": "ChgWlcId=24"}),
        ),
        ("WorkloadSessionPrioritySummary", json!({"WLCID": id, "VPID": 1, "BaseWeight": 3800})),
        ("WorkloadCurrentPrioritySummary", json!({"WLCID": id, "VPID": 1, "CurrWeight": 2400})),
    ]
}
