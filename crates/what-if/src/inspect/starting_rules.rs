//! A ruleset that describes what a log shows, for a DBA to edit.

use std::fmt::Write;
use std::time::Duration;

use ampgate::file::TimeSpan;
use ampgate::ruleset::{DEFAULT_WORKLOAD, MAX_NAME_CHARS, MAX_RULES, Priority};
use ampgate_classify::fold;
use ampgate_dbql::Record;
use ampgate_dbql::export::Log;
use foldhash::{HashMap, HashSet};

use super::criteria::{self, Guess};
use super::{Figures, Group, Grouping, Inspection};
use crate::spelling::{self, allowed_name, quoted};
use crate::words::{count, counted, percent, seconds};

/// Of a log that names no workloads, this many of the busiest users get one each.
const BUSIEST_USERS: usize = 20;
/// A replay is never exactly the log, and would miss a goal that had no room at all.
const GOAL_HEADROOM: f64 = 1.05;

/// A commented ruleset with the log's workloads: criteria guessed from their requests, the sustained concurrency of
/// those that were delayed as a limit, and the response that they had as a goal.
pub fn starting_rules(log: &Log, inspection: &Inspection) -> String {
    let most = if inspection.grouped_by == Grouping::User { BUSIEST_USERS } else { MAX_RULES - 1 };
    let is_default = |group: &&Group| {
        group.name.as_deref().is_some_and(|name| fold(name) == fold(DEFAULT_WORKLOAD))
    };
    let own = inspection.workloads.iter().filter(|group| !is_default(group));
    let own: Vec<(&str, &Figures)> =
        own.filter_map(|group| Some((group.name.as_deref()?, &group.figures))).take(most).collect();
    let indexes: HashMap<_, _> =
        own.iter().enumerate().map(|(index, (name, _))| (fold(name), index)).collect();
    let mut by_spelling = HashMap::default();
    let index_of = |record| {
        let name = inspection.grouped_by.name(record)?;
        *by_spelling.entry(name).or_insert_with(|| indexes.get(&fold(name)).copied())
    };
    let workload_of: Vec<_> = log.records.iter().map(index_of).collect();
    let mut priorities = vec![None; own.len()];
    for (record, workload) in log.records.iter().zip(&workload_of) {
        workload
            .iter()
            .for_each(|&index| priorities[index] = priorities[index].or_else(|| priority(record)));
    }

    let mut text = String::from(
        "# A starting point, read off a query log, which shows no filters, exceptions or states.\n\
         # Criteria and limits are guesses: check them against your own rules.\n\
         # Each goal is what the log already achieves. Tighten one, and loosen those that may pay for it.\n",
    );
    let (mut names, mut tier_shares) =
        (HashSet::from_iter([fold(DEFAULT_WORKLOAD).into_owned()]), HashMap::default());
    for guess in criteria::guess(&log.records, &workload_of, own.len()) {
        let (name, figures) = own[guess.workload];
        // Priorities logged at different times need not fit in one tier.
        let priority = priorities[guess.workload].filter(|&priority| match priority {
            Priority::Slg { tier, share } => {
                *tier_shares.entry(tier).and_modify(|sum| *sum += share).or_insert(share) <= 100.0
            }
            _ => true,
        });
        text += &workload(&free_name(name, &mut names), priority, Some(&guess), figures);
    }
    let default = inspection.workloads.iter().find(is_default).map(|group| &group.figures);
    if let Some(figures) = default.or(own.is_empty().then_some(&inspection.all)) {
        let mut names =
            log.records.iter().filter(|record| record.workload_name() == Some(DEFAULT_WORKLOAD));
        let priority =
            names.find_map(priority).filter(|priority| matches!(priority, Priority::Timeshare(_)));
        text += &workload(DEFAULT_WORKLOAD, priority, None, figures);
    }
    text + &system_throttle(&inspection.all)
}

fn priority(record: &Record) -> Option<Priority> {
    record.workload.as_ref()?.priority.as_deref()?.parse().ok()
}

/// The name as far as a ruleset allows it, and unlike any in `taken`.
fn free_name(name: &str, taken: &mut HashSet<String>) -> String {
    let allowed = allowed_name(name);
    let stem: String = allowed.chars().take(MAX_NAME_CHARS - 8).collect();
    let mut names = [allowed]
        .into_iter()
        .filter(|name| !name.is_empty())
        .chain((2..).map(|copy| format!("{stem}~{copy}")));
    names.find(|name| taken.insert(fold(name).into_owned())).unwrap_or_default()
}

/// Users' text goes only into TOML strings, never into a comment.
fn workload(
    name: &str,
    priority: Option<Priority>,
    guess: Option<&Guess>,
    figures: &Figures,
) -> String {
    let mut text = format!(
        "\n# {}, {} delayed.\n",
        counted(figures.requests, "request"),
        count(figures.delayed)
    );
    _ = writeln!(text, "[[workload]]\nname = {}", quoted(name));
    _ = match priority {
        Some(priority) => writeln!(text, "priority = {}", spelling::priority(priority)),
        None => writeln!(
            text,
            "# The log has no priority. Set tactical, top, high, medium or low.\npriority = \"medium\""
        ),
    };
    match guess {
        Some(guess) if guess.values.is_empty() => {
            text += "# Nothing in the log tells its requests from the others'. Until it has a `match`, it gets\n\
                     # requests only under `ampgate replay --keep-workloads`.\n";
        }
        Some(guess) => {
            let share = percent(100.0 * guess.matched as f64 / figures.requests as f64);
            let values: Vec<_> = guess.values.iter().map(|value| quoted(value)).collect();
            let lines: Vec<_> = values.chunks(6).map(|line| line.join(", ")).collect();
            let list = if let [line] = &lines[..] {
                line.clone()
            } else {
                format!("\n  {},\n", lines.join(",\n  "))
            };
            _ = writeln!(
                text,
                "# In this order of workloads, these criteria get {share} of its logged requests."
            );
            _ = writeln!(text, "match.{} = [{list}]", guess.field);
            if let Some(most) = guess.max_estimate {
                _ = writeln!(text, "match.estimated_time = {{ max = \"{}\" }}", TimeSpan(most));
            }
        }
        None => {}
    }
    if let Some(peak) = figures.sustained_concurrency.filter(|&peak| peak > 0) {
        // With both delay columns, waits that were the system throttles' alone say nothing of its own.
        let all_system =
            figures.system_delay_seconds.is_some_and(|system| system.min == system.max);
        let off = if figures.delayed > 0 && !all_system { "" } else { "# " };
        _ = writeln!(text, "{off}limit = {peak} # the most that ran at once");
    }
    if let Some(response) = figures.completed_response {
        let (goal, logged) =
            (TimeSpan(round_up(GOAL_HEADROOM * response.p95)), seconds(response.p95));
        _ = writeln!(text, "goal = {{ response = \"{goal}\", percent = 95 }} # logged: {logged}");
    }
    text
}

fn system_throttle(all: &Figures) -> String {
    let (Some(system), Some(peak)) = (all.system_delay_seconds, all.sustained_concurrency) else {
        return String::new();
    };
    if system.min == 0.0 {
        return String::new();
    }
    format!(
        "\n# System throttles held requests for at least {}, but the log does not say which requests they count.\n\
         # [[throttle]]\n# name = \"System\"\n# limit = {peak} # the most that ran at once\n",
        seconds(system.min)
    )
}

/// To two digits of whole milliseconds.
fn round_up(seconds: f64) -> Duration {
    let millis = ((seconds * 1e6).round() as u64).div_ceil(1000).max(1);
    Duration::from_millis(millis.next_multiple_of(10_u64.pow(millis.ilog10().saturating_sub(1))))
        .min(TimeSpan::MAX)
}
