//! The report of two runs side by side.

use std::collections::BTreeMap;
use std::io::{self, Write};

use ampgate_dbql::Event;
use ampgate_what_if::compare::{Comparison, Effect, RequestChange, RequestResult};
use ampgate_what_if::folder::Folder;
use ampgate_what_if::reader::{ReadError, RunReader};
use foldhash::HashMap;
use maud::{Markup, html};

use super::activity::RunBounds;
use super::course::{self, RunTimeline};
use super::page::{Finding, Page, Section, Tone, count, list, name, table, time};
use super::pressure::HeatMap;
use super::response::{self, Workload};
use super::time_axis::TimeAxis;
use super::{activity, run};

const LABELS: [&str; 2] = ["before", "after"];

/// Writes the report of a comparison of two runs, each given as its folder and its records.
pub(crate) fn comparison(
    out: &mut dyn Write,
    comparison: &Comparison,
    runs: &[Folder; 2],
    paths: [&std::path::PathBuf; 2],
) -> io::Result<()> {
    let Comparison { before, after, .. } = comparison;
    let seconds = course::seconds_shown(before).max(course::seconds_shown(after));
    let read = |run: usize| read(LABELS[run], &runs[run], seconds).map_err(io::Error::other);
    let (first, second) = rayon::join(|| read(0), || read(1));
    let ((first, first_events), (second, second_events)) = (first?, second?);
    let workloads: Vec<_> = comparison
        .workloads
        .iter()
        .map(|workload| LABELS.into_iter().zip([&workload.before, &workload.after]).collect())
        .collect();

    let mut sections =
        Vec::from_iter((!workloads.is_empty()).then(|| effects(comparison, &workloads)));
    sections.extend(run::figures(
        &TimeAxis::new(after.start, seconds),
        &[first, second],
        &workloads,
    ));
    sections.extend(requests(comparison));
    sections.push(event_counts([&first_events, &second_events]));

    let [first, second] = paths.map(|path| path.file_name().unwrap_or_default().display());
    let page = Page {
        kind: "Comparison",
        subject: &format!("{first} → {second}"),
        setting: LABELS
            .into_iter()
            .zip([before, after])
            .map(|(label, run)| format!("{label}: {}", run::setting(run)))
            .collect(),
        findings: findings(comparison),
        caveats: &crate::text::compare::caveats(comparison),
        sections,
    };
    page.write(out)
}

/// A run's course over so many seconds, and its events.
fn read<'a>(
    label: &'a str,
    folder: &'a Folder,
    seconds: f64,
) -> Result<(RunTimeline<'a>, Vec<Event>), ReadError> {
    let summary = folder.summary();
    let slots: Vec<_> = folder.slots().load()?.into_owned();
    let limits: Vec<_> = folder.limits().load()?.into_owned();
    let events: Vec<_> = folder.events().load()?.into_owned();
    let course = RunTimeline {
        label,
        summary,
        lanes: activity::lanes(
            &TimeAxis::new(summary.start, seconds),
            &RunBounds::of(summary),
            &folder.records().load()?,
            &slots,
            &limits,
        ),
        states: course::states(&events),
        heat_map: HeatMap::of(summary, folder.awts().map(|row| row.map(|row| *row)))?,
    };
    Ok((course, events))
}

fn tone(effect: Effect) -> Tone {
    match effect {
        Effect::Gains => Tone::Good,
        Effect::Pays => Tone::Bad,
        Effect::Mixed => Tone::Warning,
        Effect::Same => Tone::Plain,
    }
}

fn findings(comparison: &Comparison) -> Vec<Finding> {
    let verbs = [
        (Effect::Gains, "gains", "gain"),
        (Effect::Pays, "pays", "pay"),
        (Effect::Mixed, "does both", "do both"),
    ];
    let clauses = verbs.into_iter().filter_map(|(effect, one, several)| {
        let affected = comparison.workloads.iter().filter(|workload| workload.effect == effect);
        match affected.map(|workload| name(&workload.name)).collect::<Vec<_>>() {
            names if names.is_empty() => None,
            names if names.len() > 3 => Some(format!("{} workloads {several}", names.len())),
            names => Some(format!(
                "{} {}",
                list(names.clone()),
                if names.len() == 1 { one } else { several }
            )),
        }
    });
    let headline = match clauses.collect::<Vec<_>>().join("; ") {
        clauses if clauses.is_empty() => "The change makes little difference.".into(),
        clauses => clauses + ".",
    };
    let has = |effect| comparison.workloads.iter().any(|workload| workload.effect == effect);
    let tone = match (has(Effect::Gains), has(Effect::Pays) || has(Effect::Mixed)) {
        _ if !comparison.after.stall.is_empty() => Tone::Bad,
        (true, false) => Tone::Good,
        (false, false) => Tone::Plain,
        (_, true) => Tone::Warning,
    };
    std::iter::once((tone, headline))
        .chain(
            crate::text::compare::findings(comparison)
                .iter()
                .map(|text| (Tone::Plain, text.clone())),
        )
        .collect()
}

fn effects(comparison: &Comparison, workloads: &[Workload]) -> Section {
    let effects: HashMap<_, _> =
        comparison.workloads.iter().map(|workload| (&*workload.name, workload.effect)).collect();
    let mut workloads = workloads.to_vec();
    workloads.sort_by_key(|workload| effects[&*workload[0].1.name] == Effect::Same);
    let body = response::pairs(
        &workloads,
        |name| html! { span class={ "verdict " (tone(effects[name]).class()) } { (effects[name]) } },
    );
    let guide = "The mean is of the requests that completed, and each workload's bars have their own scale. A workload \
                 that loses or postpones work pays, however fast the rest of it is.";
    Section { title: "Who gains and who pays", guide: guide.into(), body }
}

fn requests(comparison: &Comparison) -> Option<Section> {
    let lists = [("Paid most", &comparison.paid_most), ("Gained most", &comparison.gained_most)];
    lists.iter().find(|(_, changes)| !changes.is_empty())?;
    let guide =
        "ampgate explain, with a run's folder and a QueryID, shows where that request's time went.";
    let body = html! {
        @for (heading, changes) in lists { @if !changes.is_empty() { h3 { (heading) } (changed(changes)) } }
    };
    Some(Section { title: "Requests that changed most", guide: guide.into(), body })
}

fn changed(changes: &[RequestChange]) -> Markup {
    let response = |fate: &RequestResult| html! { @if fate.response.is_finite() { (time(fate.response)) } @else { (fate.outcome) } };
    let headings = [
        "QueryID",
        "User",
        "Workload",
        ">Response\nbefore",
        ">\nafter",
        ">Delay\nbefore",
        ">\nafter",
    ];
    table(
        &headings,
        changes,
        ("request", "comparison.json"),
        |RequestChange { query_id, user, before, after, .. }| {
            html! { tr {
                th { (query_id) }
                td.name { (name(user.as_deref().unwrap_or_default())) }
                td.name { @if before.workload != after.workload { (name(&before.workload)) " → " } (name(&after.workload)) }
                td.n { (response(before)) }
                td.n { (response(after)) }
                td.n { (time(before.delay)) }
                td.n { (time(after.delay)) }
            } }
        },
    )
}

fn event_counts(runs: [&[Event]; 2]) -> Section {
    let mut counts = BTreeMap::<_, [u64; 2]>::new();
    for (run, events) in runs.into_iter().enumerate() {
        events
            .iter()
            .for_each(|event| counts.entry((&event.kind, &event.rule)).or_default()[run] += 1);
    }
    let rows = Vec::from_iter(counts);
    let headings = ["Kind", "Rule or state", ">Before", ">After"];
    let table =
        table(&headings, &rows, ("rule", "Each run's events.csv"), |((kind, rule), counts)| {
            html! { tr {
                th { (kind.to_string()) }
                td { (name(rule.as_deref().unwrap_or_default())) }
                @for &events in counts { td.n { (count(events)) } }
            } }
        });
    let guide = if rows.is_empty() {
        "None in either run."
    } else {
        "How often the rules, the locks and the DBA acted."
    };
    Section {
        title: "Events",
        guide: guide.into(),
        body: html! { @if !rows.is_empty() { div.narrow { (table) } } },
    }
}
