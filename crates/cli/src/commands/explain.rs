//! `ampgate explain`.

use std::path::PathBuf;

use crate::words::{count, counted, figure, percent, percent_of, seconds};
use ampgate::ConfigError;
use ampgate_dbql::Timestamp;
use ampgate_what_if::explain::{Explanation, RequestChoice, ThrottleWait};
use ampgate_what_if::folder::Folder;
use miette::{IntoDiagnostic, miette};

use crate::status::Status;
use crate::table::Table;
use crate::{input, terminal};

/// The most events that the table lists. JSON has them all.
const MOST_EVENTS: usize = 20;
/// A workload that had fewer requests running, on average, is left out of the sentence.
const FEWEST_ALONGSIDE: f64 = 0.05;

/// Show where one request's time went, and who kept it waiting
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The --out folder of a run or a replay
    dir: PathBuf,
    /// The request's QueryID [default: the slowest request]
    #[arg(value_name = "QUERYID")]
    query_id: Option<u64>,
    /// Explain the slowest request of this workload
    #[arg(long, value_name = "NAME", conflicts_with = "query_id")]
    workload: Option<String>,
    /// How many of the requests that held each rule's slots to list
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    let folder = Folder::open(&args.dir).into_diagnostic()?;
    let summary = folder.summary();
    if let Some(name) = args.workload.as_ref().filter(|name| summary.workload(name).is_none()) {
        let known = summary.workloads.iter().map(|tally| &tally.name);
        return Err(input::error(ConfigError::unknown("workload", name, known)));
    }
    let wanted =
        args.query_id.map_or(RequestChoice::Slowest(args.workload.as_deref()), RequestChoice::Id);
    let Some(explanation) = Explanation::in_folder(&folder, wanted, args.top).into_diagnostic()?
    else {
        let which = args.query_id.map_or("such request".into(), |id| format!("request {id}"));
        let help = "dbql.csv has each QueryID; without one, the slowest request is explained";
        return Err(miette!(help = help, "{} has no {which}", args.dir.display()));
    };
    if args.json {
        terminal::print_json(&explanation)?;
    } else {
        let holds = explanation.holds.iter().map(hold);
        let sections = [heading(&explanation)]
            .into_iter()
            .chain(timeline(&explanation))
            .chain(holds)
            .chain(alongside(&explanation))
            .chain(events(&explanation));
        terminal::print(sections.collect::<Vec<_>>().join("\n\n"))?;
    }
    Ok(Status::Done)
}

fn heading(request: &Explanation) -> String {
    let from = request.user.as_ref().map(|user| format!(" from {user}")).unwrap_or_default();
    let workload = request.workload.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
    let moved =
        request.final_workload.as_ref().filter(|_| request.final_workload != request.workload);
    let moved = moved.map(|name| format!(", moved to {name},")).unwrap_or_default();
    let reason = request
        .reason
        .as_ref()
        .map(|reason| format!(": {}", reason.trim_end_matches('.')))
        .unwrap_or_default();
    let (id, arrived, outcome) = (request.query_id, Timestamp(request.arrived), request.outcome);
    let (was, response) =
        (if outcome == "completed" { "" } else { "was " }, seconds(request.response));
    terminal::wrap(&format!(
        "Request {id}{from}{workload}{moved} arrived at {arrived} and {was}{outcome} after {response}{reason}."
    ))
}

fn timeline(request: &Explanation) -> Option<String> {
    request.timeline.first()?;
    let mut table = Table::new(["Part", ">Time", ">Share", "Why"]);
    for part in &request.timeline {
        let why = match (&part.rules[..], request.cpu) {
            ([], Some(cpu)) if part.kind == "running" && cpu > 0.0 => {
                format!("{} of CPU over all AMPs", seconds(cpu))
            }
            ([], _) => String::new(),
            ([rule], _) => format!("{rule} was full"),
            (rules, _) => format!("{} were full", rules.join(" and ")),
        };
        table.row([
            part.kind.into(),
            seconds(part.seconds),
            percent_of(part.seconds, request.response),
            why,
        ]);
    }
    table.row(["response".into(), seconds(request.response), percent(100.0), String::new()]);
    Some(table.to_string())
}

fn hold(hold: &ThrottleWait) -> String {
    let limits: Vec<_> = hold.limits.iter().map(u32::to_string).collect();
    let alone = match hold.alone {
        0.0 => ", never alone".into(),
        alone if alone < hold.seconds => format!(", {} of it alone", seconds(alone)),
        _ => String::new(),
    };
    let holders = match (hold.holder_count, hold.holders.len() as u64) {
        (0, _) => "Nothing held a slot.".into(),
        (all, listed) if all == listed || listed == 0 => {
            format!("{} held its slots.", counted(all, "request"))
        }
        (all, _) => format!("{} requests held its slots, these for longest:", count(all)),
    };
    let (rule, limits, time) = (hold.label(), limits.join(", then "), seconds(hold.seconds));
    let text = terminal::wrap(&format!(
        "{rule}, with a limit of {limits}, held it for {time}{alone}. {holders}"
    ));
    if hold.holders.is_empty() {
        return text;
    }
    let mut table = Table::new([">QueryID", "User", "Workload", ">Held for"]);
    for holder in &hold.holders {
        let (user, workload) = (
            holder.user.as_deref().unwrap_or_default(),
            holder.workload.as_deref().unwrap_or_default(),
        );
        table.row([&holder.query_id.to_string(), user, workload, &seconds(holder.seconds)]);
    }
    format!("{text}\n{table}")
}

fn alongside(request: &Explanation) -> Option<String> {
    let notable = request.alongside.iter().filter(|others| others.mean_running >= FEWEST_ALONGSIDE);
    let others: Vec<_> = notable
        .map(|others| format!("{} {}", others.workload, figure(others.mean_running)))
        .collect();
    others.first()?;
    Some(terminal::wrap(&format!(
        "Other requests running beside it, on average: {}.",
        others.join(", ")
    )))
}

fn events(request: &Explanation) -> Option<String> {
    request.events.first()?;
    let mut table = Table::new([">After", "Event", "Rule", "Detail"]);
    for event in request.events.iter().take(MOST_EVENTS) {
        table.row([
            &seconds(event.after),
            &event.kind,
            event.rule.as_deref().unwrap_or_default(),
            &event.detail,
        ]);
    }
    Some(match request.events.len().saturating_sub(MOST_EVENTS) {
        0 => table.to_string(),
        more => format!("{table}\n--json has {} more.", count(more as u64)),
    })
}
