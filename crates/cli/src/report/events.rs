//! What the rules, the locks and the DBA did, and why requests were lost.

use std::cmp::Reverse;
use std::hash::Hash;
use std::time::Duration;

use crate::words;
use ampgate_dbql::Event;
use ampgate_dbql::{Outcome, Record};
use ampgate_what_if::summary::workload_of;
use foldhash::HashMap;
use maud::{Markup, html};

use super::page::{Section, count, left_off, name, sentence, table};
use super::time_axis::TimeAxis;

/// The most events of one kind that are listed, so that a flood of one does not crowd out the others.
const MOST_OF_A_KIND: usize = 30;

/// Several things with the same key.
pub(super) struct Group<T> {
    pub first: T,
    pub last: T,
    pub count: u64,
}

/// The largest group first, and otherwise in order of first occurrence.
pub(super) fn grouped<T: Copy, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(T) -> K,
) -> Vec<Group<T>> {
    let (mut groups, mut indexes) = (Vec::new(), HashMap::default());
    for item in items {
        let index = *indexes.entry(key(item)).or_insert_with(|| {
            groups.push(Group { first: item, last: item, count: 0 });
            groups.len() - 1
        });
        groups[index].last = item;
        groups[index].count += 1;
    }
    groups.sort_by_key(|group| Reverse(group.count));
    groups
}

/// The rejected and the aborted requests, by workload and cause.
pub(super) fn losses(records: &[Record]) -> Vec<Group<&Record>> {
    let lost = records
        .iter()
        .filter(|record| matches!(record.outcome, Outcome::Rejected | Outcome::Aborted));
    grouped(lost, |record| {
        (
            record.outcome,
            record.workload_name(),
            &record.rule,
            record.error.as_ref().map(|error| error.code),
        )
    })
}

/// Why a request was lost.
pub(super) fn cause(record: &Record) -> String {
    match record.error.as_deref() {
        Some(error) if error.text.is_empty() => format!("error {}", error.code),
        Some(error) => format!("{} (error {})", error.text.trim_end_matches('.'), error.code),
        None => "no error was logged".into(),
    }
}

pub(super) fn section(axis: &TimeAxis, events: &[Event], losses: &[Group<&Record>]) -> Section {
    let guide = match events.len() {
        0 => "None: no state changed, no exception fired, and no limit was passed.".into(),
        count => format!(
            "What the rules, the locks and the DBA did: {}.",
            words::counted(count as u64, "event")
        ),
    };
    let mut seen = HashMap::<_, usize>::default();
    let is_among_the_first = |event: &&Event| {
        let seen = seen.entry(event.kind.clone()).or_default();
        *seen += 1;
        *seen <= MOST_OF_A_KIND
    };
    let listed: Vec<_> = events.iter().filter(is_among_the_first).collect();
    let body = html! {
        @if events.len() > super::page::OPEN_ROWS {
            (kinds(axis, events))
            h3 { "In order of time" @if listed.len() < events.len() { ": the first " (MOST_OF_A_KIND) " of each kind" } }
        }
        @if !events.is_empty() { (log(axis, &listed)) }
        (left_off(events.len() - listed.len(), "later event", "events.csv"))
        @if !losses.is_empty() { h3 { "Rejected and aborted requests" } (lost(axis, losses)) }
    };
    Section { title: "Events", guide, body }
}

fn kinds(axis: &TimeAxis, events: &[Event]) -> Markup {
    let groups = grouped(events, |event| (&event.kind, &event.rule));
    table(
        &["Kind", "Rule or state", ">Count", ">First", ">Last"],
        &groups,
        ("rule", "events.csv"),
        |group| {
            html! { tr {
                th { (group.first.kind) }
                td { (name(group.first.rule.as_deref().unwrap_or_default())) }
                td.n { (count(group.count)) }
                td.n { (axis.moment(group.first.at)) }
                td.n { (axis.moment(group.last.at)) }
            } }
        },
    )
}

fn log(axis: &TimeAxis, events: &[&Event]) -> Markup {
    table(
        &["Time", "Kind", "Rule or state", ">QueryID", "Detail"],
        events,
        ("event", "events.csv"),
        |event| {
            html! { tr {
                td.short { (axis.moment(event.at)) }
                td.short { (event.kind) }
                td { (name(event.rule.as_deref().unwrap_or_default())) }
                td.n { @if let Some(id) = event.query_id { (id) } }
                td.wide { (sentence(&event.detail)) }
            } }
        },
    )
}

fn lost(axis: &TimeAxis, losses: &[Group<&Record>]) -> Markup {
    let headings = ["Workload", "Outcome", ">Count", ">First arrived", ">Its QueryID", "Its error"];
    table(&headings, losses, ("cause", "dbql.csv"), |Group { first, count: requests, .. }| {
        html! { tr {
            th { (name(workload_of(first))) }
            td.short { (first.outcome) }
            td.n { (count(*requests)) }
            td.n { (axis.moment(Duration::from_nanos(axis.nanos(first.start)))) }
            td.n { (first.query_id) }
            td.wide { (sentence(&cause(first))) }
        } }
    })
}
