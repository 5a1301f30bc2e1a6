//! The answers of `ampgate classify`, for a terminal.

use std::fmt::Display;

use crate::words::{self, count, counted, seconds};
use ampgate_what_if::classification::{
    Applied, ClassificationTrace, Counted, LogPortion, Reclassification, Route,
};

use super::{Answer, PlanFacts};
use crate::table::Table;
use crate::terminal::wrap;

/// The most ids or users that one cell lists.
const MOST_LISTED: usize = 3;

pub(super) fn answer(Answer { reasons, plan }: &Answer) -> String {
    let mut parts: Vec<String> = plan.iter().map(plan_facts).collect();
    parts.push(wrap(&match (&reasons.workload, &reasons.priority) {
        (Some(name), Some(priority)) => {
            format!("Workload {name} ({priority}): {}.", reasons.because)
        }
        _ => format!("The workload cannot be told: {}.", reasons.because),
    }));
    if !reasons.passed_over.is_empty() {
        let mut table = Table::new(["Passed over", "Why"]);
        reasons.passed_over.iter().for_each(|w| table.row([&w.workload, &w.because]));
        parts.push(table.to_string());
    }
    parts.push(rules_met(reasons));
    if reasons.bypasses {
        parts.push("This user bypasses filters, session limits and system throttles.".into());
    }
    parts.extend(reasons.undecided.iter().map(|doubt| wrap(&format!("Left out: {doubt}."))));
    parts.join("\n\n")
}

fn plan_facts(plan: &PlanFacts) -> String {
    let mut traits = vec![plan.statement.unwrap_or_default().to_owned()];
    traits.push(if plan.all_amp { "all-AMP" } else { "not all-AMP" }.into());
    traits.extend(plan.full_scan.then(|| "full scan".into()));
    traits.extend(plan.joins.iter().map(|join| format!("{join} join")));
    let mut lines = vec![
        format!("The plan has {}: {}.", counted(plan.steps as u64, "step"), traits.join(", ")),
        format!(
            "Estimated time: {} seconds over every step, which classifies it; EXPLAIN's total is {} seconds.",
            plan.estimated_seconds, plan.explain_seconds
        ),
        format!(
            "Estimated rows: {} in the answer, {} in the largest step.",
            count(plan.final_rows),
            count(plan.step_rows)
        ),
    ];
    lines.extend(
        (!plan.targets.is_empty()).then(|| format!("It uses {}.", plan.targets.join(", "))),
    );
    lines.iter().map(|line| wrap(line)).collect::<Vec<_>>().join("\n")
}

fn rules_met(reasons: &ClassificationTrace) -> String {
    let ClassificationTrace { filters, session_limits, throttles, .. } = reasons;
    if filters.is_empty() && session_limits.is_empty() && throttles.is_empty() {
        return "No filter, session limit or throttle applies.".into();
    }
    let mut table = Table::new(["Applies", "Kind", "Effect"]);
    filters.iter().for_each(|filter| table.row([&filter.name, "filter", &filter_effect(filter)]));
    for (kind, rules) in [("session limit", session_limits), ("throttle", throttles)] {
        rules.iter().for_each(|rule| table.row([&rule.name, kind, &limit_effect(rule)]));
    }
    table.to_string()
}

fn filter_effect(filter: &Applied) -> String {
    format!("{}s in {}", filter.action, filter.states.join(", "))
}

fn limit_effect(rule: &Counted) -> String {
    let spelled = |limit: Option<u32>| limit.map_or("unlimited".into(), |n| count(n.into()));
    let mut effect = format!("limit {}", spelled(rule.limit));
    effect.extend(rule.by_state.iter().map(|(state, n)| format!(", {} in {state}", spelled(*n))));
    effect.extend(rule.key.iter().map(|key| format!(", for {key}")));
    format!("{effect}; {}s when full", rule.over_limit)
}

fn some_of(items: impl ExactSizeIterator<Item: Display>) -> String {
    let more = items.len().saturating_sub(MOST_LISTED);
    let listed =
        items.take(MOST_LISTED).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    if more == 0 { listed } else { format!("{listed} and {} more", count(more as u64)) }
}

pub(super) fn routes(routes: &[Route], with_old: bool) -> String {
    let columns: &[_] = if with_old { &["Old workload", "New workload"] } else { &["Workload"] };
    let mut table = Table::new(["Work", "Users"].iter().chain(columns));
    for route in routes {
        let work = match route.stream {
            Some(stream) => format!("stream {stream}"),
            None => format!("request {}", some_of(route.requests.iter())),
        };
        let users = some_of(route.users.iter());
        table.row(
            [&work, &users].into_iter().chain(with_old.then_some(&route.old)).chain([&route.new]),
        );
    }
    table.to_string()
}

/// Requests and their part of the log, and then the same for CPU if the log has it.
fn figures(share: LogPortion, total: LogPortion) -> Vec<String> {
    let mut cells = vec![
        count(share.requests),
        words::percent_of(share.requests as f64, total.requests as f64),
    ];
    if let Some((cpu, all)) = share.cpu_seconds.zip(total.cpu_seconds) {
        cells.extend([seconds(cpu), words::percent_of(cpu, all)]);
    }
    cells
}

pub(super) fn shifts(shifts: &Reclassification) -> String {
    let total = shifts.total;
    let table = |names: [&str; 2]| {
        let columns = [">Requests", ">Share", ">CPU", ">Share"];
        Table::new(names.iter().chain(&columns[..figures(total, total).len()]))
    };
    let mut moves = table(["Old workload", "New workload"]);
    for shift in &shifts.shifts {
        let old = shift.old.clone().unwrap_or("(not logged)".into());
        let new = format!("{} {}", if shift.is_change() { '→' } else { ' ' }, shift.new);
        moves.row([old, new].into_iter().chain(figures(shift.share, total)));
    }
    let mut parts = vec![wrap(&headline(shifts)), moves.to_string()];
    let mut notes = Vec::new();

    if !shifts.filters.is_empty() {
        let mut filters = table(["Filter", "Effect"]);
        for filtered in &shifts.filters {
            let (filter, doubtful) = (&filtered.filter, filtered.undecided);
            let names = [filter.name.clone(), filter_effect(filter)];
            filters.row(names.into_iter().chain(figures(filtered.share, total)));
            notes.extend((doubtful > 0).then(|| {
                let doubtful = counted(doubtful, "more request");
                format!("{} tests what the log lacks, and may match {doubtful}.", filter.name)
            }));
        }
        parts.push(filters.to_string());
    }
    if shifts.kept_logged_workload > 0 {
        notes.push(format!(
            "{} kept the logged workload, because a criterion tests what the log lacks; --id says which.",
            counted(shifts.kept_logged_workload, "request")
        ));
    }
    if !shifts.unused.is_empty() {
        notes.push(format!("No request goes to {}.", shifts.unused.join(", ")));
    }
    parts.extend(notes.iter().map(|note| wrap(note)));
    parts.join("\n\n")
}

fn headline(Reclassification { total, changed, shifts, .. }: &Reclassification) -> String {
    let all = counted(total.requests, "request");
    if shifts.iter().all(|shift| shift.old.is_none()) {
        return format!(
            "The log has {all} and names no workloads; --logged-rules can give the old ones."
        );
    }
    let figures = figures(*changed, *total);
    let cpu = figures.get(3).map(|part| format!(", with {part} of the CPU,")).unwrap_or_default();
    format!("{} of {all}{cpu} would change workload.", figures[0])
}
