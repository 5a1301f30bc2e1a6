//! The answers of `ampgate classify` for a whole scenario and for a whole log.

use ampgate_what_if::classification::{LogPortion, Reclassification, Route};

use super::one::filter_effect;
use crate::document::{Cell, Document, Table};
use crate::words::{count, counted, list, percent_of};

pub(super) fn scenario(routes: &[Route], has_new_rules: bool) -> Document {
    let mut table = Table::new(routes)
        .text("Work", |route| match route.stream {
            Some(stream) => format!("stream {stream}"),
            None => format!("request {}", list(&route.requests)),
        })
        .text("Users", |route| list(&route.users));
    if has_new_rules {
        table = table.text("Old workload", |route| &*route.old);
    }
    let heading = if has_new_rules { "New workload" } else { "Workload" };
    let table = table.text(heading, |route| &*route.new);
    Document::new(Vec::new(), vec![table.into()], Vec::new())
}

pub(super) fn log(answer: &Reclassification) -> Document {
    let Reclassification { total, changed, shifts, filters, unused, .. } = answer;
    let all = counted(total.requests, "request");
    let headline = if shifts.iter().all(|shift| shift.old.is_none()) {
        format!("The log has {all} and names no workloads. --logged-rules can give the old ones.")
    } else {
        let cpu = changed.cpu.zip(total.cpu).map_or(String::new(), |(cpu, all)| {
            format!(", with {} of the CPU,", percent_of(cpu.as_secs_f64(), all.as_secs_f64()))
        });
        format!("{} of {all}{cpu} would change workload.", count(changed.requests))
    };
    let by_workload = Table::new(shifts)
        .text("Old workload", |shift| shift.old.as_deref().unwrap_or("(not logged)"))
        .text("New workload", |shift| {
            format!("{} {}", if shift.is_change() { '→' } else { ' ' }, shift.new)
        });
    let by_filter = Table::new(filters)
        .text("Filter", |filtered| &*filtered.filter.name)
        .text("Effect", |filtered| filter_effect(&filtered.filter));

    let mut notes = Vec::new();
    for filtered in filters.iter().filter(|filtered| filtered.undecided > 0) {
        let name = &filtered.filter.name;
        let more = counted(filtered.undecided, "more request");
        notes.push(format!("{name} tests what the log lacks, and may match {more}."));
    }
    if answer.kept_logged_workload > 0 {
        notes.push(format!(
            "{} kept the logged workload, because a criterion tests what the log lacks. To see \
             which criterion, name one such request with --id.",
            counted(answer.kept_logged_workload, "request")
        ));
    }
    if !unused.is_empty() {
        notes.push(format!("No request goes to {}.", unused.join(", ")));
    }
    let sections = vec![
        with_figures(by_workload, |shift| shift.portion, *total).into(),
        with_figures(by_filter, |filtered| filtered.portion, *total).into(),
    ];
    Document::new(vec![headline], sections, notes)
}

/// Adds each row's requests and, if the log has it, its CPU. Each comes with its part of `total`.
fn with_figures<T: Copy>(table: Table<T>, of: fn(T) -> LogPortion, total: LogPortion) -> Table<T> {
    let table = table
        .figure("Requests", |row| Cell::count(of(row).requests))
        .figure("Of all", |row| Cell::percent_of(of(row).requests as f64, total.requests as f64));
    let Some(all) = total.cpu else { return table };
    let cpu = |row| of(row).cpu.unwrap_or_default().as_secs_f64();
    table
        .figure("CPU", |row| Cell::seconds(cpu(row)))
        .figure("Of all", |row| Cell::percent_of(cpu(row), all.as_secs_f64()))
}
