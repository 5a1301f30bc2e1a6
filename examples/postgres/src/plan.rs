//! What the planner knows of a statement, as the manager's criteria need it.

use std::time::Duration;

use ampgate::Query;
use ampgate::classify::{Statement, Target};
use serde_json::Value;

/// The planner's costs have no unit. One unit takes roughly this long for data in memory.
const SECONDS_PER_COST: f64 = 10e-6;

/// Builds a query from the output of `EXPLAIN (FORMAT JSON, VERBOSE)`.
pub(crate) fn describe(explained: &Value) -> Query {
    let root = &explained[0]["Plan"];
    let seconds = root["Total Cost"].as_f64().unwrap_or_default() * SECONDS_PER_COST;
    let mut query = Query {
        statement: Some(Statement::Select),
        estimated_time: Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX),
        final_rows: rows(root),
        ..Query::default()
    };
    let mut nodes = vec![root];
    while let Some(node) = nodes.pop() {
        query.step_rows = query.step_rows.max(rows(node));
        query.full_scan |= node["Node Type"] == "Seq Scan";
        if node["Node Type"] == "ModifyTable" {
            query.statement = node["Operation"].as_str().and_then(|name| name.parse().ok());
        }
        if let (Some(schema), Some(table)) =
            (node["Schema"].as_str(), node["Relation Name"].as_str())
        {
            query.targets.push(Target::table(format!("{schema}.{table}")));
        }
        nodes.extend(node["Plans"].as_array().into_iter().flatten());
    }
    query
}

fn rows(node: &Value) -> u64 {
    node["Plan Rows"].as_f64().unwrap_or_default() as u64
}
