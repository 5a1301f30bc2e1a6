//! The text of a replay: its caveats, the inferred system, and the cures for its errors.

use ampgate::file::TimeSpan;
use ampgate::record::column_of;
use ampgate_classify::Field;
use ampgate_sim_driver::model::System;
use ampgate_what_if::replay::{Caveat, Coverage, FoundPool, Obstacle, ReplayError};
use itertools::Itertools;
use jiff::civil::DateTime;

use crate::terminal;
use crate::words::{count, counted, figure, list, percent, percent_of, seconds};

#[expect(clippy::too_many_lines, reason = "it has one sentence for each caveat")]
pub(crate) fn caveat(caveat: &Caveat) -> String {
    let logged = |requests: &u64| counted(*requests, "logged request");
    match caveat {
        Caveat::LoggedRulesApply => "With no --rules, the logged rules apply.".into(),
        Caveat::NothingThrottled => {
            "With no --rules, each request stays in its logged workload and nothing is throttled."
                .into()
        }
        Caveat::LoggedRulesUndecided(error) => {
            format!("The replay cannot be tested against the logged rules, because their {error}.")
        }
        Caveat::SkippedRows(rows) => {
            format!("The load lacks {} that could not be read.", counted(*rows, "row"))
        }
        Caveat::RunTimesFixed => "The log has no CPU column (AMPCPUTime), so requests go through \
            the rules only and keep their logged run times. Priorities and contention change \
            nothing, in the ranges too, and there are no AWT figures."
            .into(),
        Caveat::SystemInferred(system) => format!(
            "All results rest on a guess until --system is given, because a log does not name its \
             nodes or cores. The inferred system has {} of {} and {}, which is at least as fast as \
             the log proves. If the real system had room to spare, more load will hurt less than \
             predicted.",
            counted(system.nodes.into(), "node"),
            counted(system.amps_per_node.into(), "AMP"),
            counted(system.cores_per_node.into(), "core"),
        ),
        Caveat::NoCpuReported => "The service reported no CPU times, so requests go through the \
            rules only and keep their logged run times. They take no longer when more run at once, \
            in the ranges too."
            .into(),
        Caveat::CoresInferred(cores) => format!(
            "All results rest on a guess until --system is given, because a log does not name its \
             hardware. The service is taken to have {}, which is at least as fast as the log \
             proves. If it had room to spare, more load will hurt less than predicted.",
            counted(*cores, "core"),
        ),
        Caveat::TooFewCores(cores) => too_slow("cores_per_node", &figure(*cores)),
        Caveat::TooSlowIo(rate) => too_slow("io_per_node", &format!("{}MB/s", figure(rate / 1e6))),
        Caveat::TooFewAmps { logged, given } => format!(
            "The log has requests on {}, but the given system has only {}. To try other hardware, \
             name the hardware that wrote the log with --logged-system.",
            counted((*logged).into(), "AMP"),
            count((*given).into()),
        ),
        Caveat::UsableCpuFitted(usable) => format!(
            "The log fits best if its requests got {} of the cores, and the rest went to work that \
             was not logged. If you know the real figure, give it with --usable-cpu.",
            percent(*usable)
        ),
        Caveat::Residual(0.0) => "CPU, I/O and contention explain all the logged run time.".into(),
        Caveat::Residual(residual) => format!(
            "CPU, I/O and contention explain {} of the logged run time. The other {} is assumed \
             not to change.",
            percent(100.0 - residual),
            percent(*residual)
        ),
        Caveat::ModelTooSlow(excess) => format!(
            "At the logged start times, requests run {} longer in the model than in the log, so \
             the prediction may be too slow. Check the system and the logged priorities.",
            percent(*excess)
        ),
        Caveat::PrioritiesGuessed(guessed) => format!(
            "The log does not say which priorities were in force, so they are guessed from its run \
             times and the new rules ({}). Name the old ruleset with --logged-rules.",
            list(guessed.iter().map(|guess| format!("{} {}", guess.name, guess.priority)))
        ),
        Caveat::DivisionGuessed(were_in_force) => format!(
            "The new rules' partitions, limits on CPU and I/O, and decay are taken to {}. Name the \
             old ruleset with --logged-rules.",
            match were_in_force {
                true => "have been in force already, because that fits the log's run times better",
                false => "be new, because the log's run times do not show them",
            }
        ),
        Caveat::SharesScaled(tier) => format!(
            "The shares of SLG tier {tier} were logged at different times, and \
             add up to more than 100%. They were scaled down in proportion."
        ),
        Caveat::AllAmpsAssumed => {
            "The log has no NumOfActiveAMPs, so requests are assumed to use all AMPs.".into()
        }
        Caveat::NoStepRows(requests) => format!(
            "AWT figures are a lower bound, because the log has no step rows (DBQLStepTbl) for {}.",
            counted(*requests, "request")
        ),
        Caveat::RedistributionAssumed(names) => format!(
            "Step rows do not say which steps redistribute rows, so those named {} are assumed to. \
             Name others with --redistributing.",
            names.join(" or ")
        ),
        Caveat::LockWaitsKept(waits) => format!(
            "Logged waits for locks, {} in all, are assumed not to change, because the log \
             does not name the locks.",
            seconds(*waits)
        ),
        Caveat::EdgesLeftOut(coverage) => edges(coverage),
        Caveat::MayBeCut => {
            "The log seems to begin or end in the middle of work, so it lacks some \
            of the requests that ran beside its own. Export some hours more on both sides, and \
            name the period that matters with --from and --to."
                .into()
        }
        Caveat::Summarized(requests) => format!(
            "{} were logged only in summary. They are replayed with the mean size of their summary \
             row, so their percentiles mean little.",
            counted(*requests, "request")
        ),
        Caveat::Grouped { load_jobs, calls, without_slot } => {
            let parts = [
                (load_jobs, "load job", "of several rows, with one slot each"),
                (calls, "procedure call", "with statements inside"),
                (without_slot, "request", "with no slot, for using no AMP"),
            ];
            let found = parts.into_iter().filter(|(count, ..)| **count > 0);
            let found =
                found.map(|(count, noun, rest)| format!("{} {rest}", counted(*count, noun)));
            format!("The rows include {}.", found.format("; "))
        }
        Caveat::Pools(pools) => format!(
            "These users send their requests through a connection pool: {}. A longer wait for a \
             connection than in the log counts against the goal.",
            list(pools.iter().map(|FoundPool { user, size, .. }| match size {
                Some(size) => format!("{user} ({})", counted(*size, "connection")),
                None => format!("{user} (opens more as needed)"),
            }))
        ),
        Caveat::JobsFollowed(jobs) => format!(
            "By the given dependencies, {} started after others, with the same lag as in the log.",
            counted(*jobs, "job")
        ),
        Caveat::JobsInferred(jobs) => format!(
            "{} began soon after others ended, as if a scheduler or a script had waited for those. \
             The log does not show all that they waited for, so their end has a wide range. If you \
             know, give --jobs and --job-band.",
            counted(*jobs, "job")
        ),
        Caveat::BrokenDependencies(times) => format!(
            "The log contradicts --jobs {}: a job began before its predecessor had ended. The \
             replay does not make such a job wait for it.",
            counted(*times, "time")
        ),
        Caveat::MissingJobs(names) => format!(
            "No request's query band has {} that --jobs names: {}.",
            counted(names.len() as u64, "job"),
            list(names.iter().cloned())
        ),
        Caveat::OffTheClock(requests) => format!(
            "By OpEnvID, {} ran in another environment than the logged rules' periods give. Check \
             those periods, and that the log is in the system's time zone.",
            counted(*requests, "request")
        ),
        Caveat::UnknownStates(column, ids) => format!(
            "The log has values of {column} that match nothing in the logged rules: {}. Add what \
             they stand for to those rules, or the replay cannot apply it.",
            list(ids.iter().map(u32::to_string))
        ),
        Caveat::GivenDemand(requests) => format!(
            "A rule rejected {}. Where the rules now admit such a request, it has the demand of a \
             similar one that completed.",
            logged(requests)
        ),
        Caveat::Grown(grown) => crate::text::sweep::growth(grown),
        Caveat::NeverRan(requests) => format!(
            "{} never ran. No rule stopped such a request, or none like it completed, so it fails \
             again under any rules.",
            logged(requests)
        ),
        Caveat::Aborted(requests) => format!(
            "{} aborted while running. Such a request uses only what it had used by then, and is \
             aborted again.",
            logged(requests)
        ),
        Caveat::Unfinished(requests) => format!(
            "{} had not ended when the log did. Such a request uses only what it had used by then, \
             and counts as aborted.",
            logged(requests)
        ),
        Caveat::Overlapping(requests) => format!(
            "{} began before the session's previous answer. Such a request is replayed in a \
             session of its own.",
            logged(requests)
        ),
        Caveat::DelayAssumed(requests) => format!(
            "{} took a second or more to start. The log has no DelayTime, so that time is assumed \
             to be delay and not parsing.",
            logged(requests)
        ),
        Caveat::KeptLoggedWorkload { requests, total, fields } => format!(
            "{} ({}) kept the logged workload, because the rules test what the log lacks: {}.",
            counted(*requests, "request"),
            percent_of(*requests as f64, *total as f64),
            fields.iter().map(|field| column_of(field).name()).join(", "),
        ),
        Caveat::FilterCannotWarn(name, field) => format!(
            "Filter {name} may miss requests that it should warn of, because the log lacks {}.",
            column_of(*field)
        ),
        Caveat::CannotFire(kind, name, obstacle) => {
            let reason = match obstacle {
                Obstacle::MissingColumn(column) => &format!("the log lacks {column}"),
                Obstacle::NoLocks => "a replay takes no locks",
                Obstacle::NeverRaised => "nobody raises it in a replay",
            };
            format!("The {kind} {name} cannot fire, because {reason}.")
        }
        Caveat::Replicas(replicas) => format!(
            "{replicas} replicas wrote the log. Each has its own counters and queue, and only the \
             limits with `shared = true` count them all together."
        ),
        Caveat::EventOfAllReplicas(name) => format!(
            "The event {name} measures all replicas together, whereas in the service each replica \
             measures its own requests. Replay one replica's log to see when it fires there."
        ),
        Caveat::NoSessionIds => {
            "The log has no SessionID, so session limits count each request as a session.".into()
        }
        Caveat::ClassifiedByCriteria(requests) => format!(
            "{} had no logged workload that the ruleset names, so the ruleset's criteria decided.",
            counted(*requests, "request")
        ),
        Caveat::Scaled { factor, requests, logged } => format!(
            "The load is {factor} times the log's: {} in place of {}. Chains of each user's \
             requests were {}.",
            counted(*requests, "request"),
            count(*logged),
            if *factor > 1.0 { "copied" } else { "left out" },
        ),
        Caveat::MatchesLog => "The prediction matches the log, but the replay is anchored to that \
            log, so this is no evidence of accuracy."
            .into(),
        Caveat::Chained(chains) if chains.mean_lateness.abs().max(chains.max_lateness) < 0.0005 => {
            format!(
                "{} followed the session's previous answer, and kept that gap in the replay.",
                counted(chains.requests, "request")
            )
        }
        Caveat::Chained(chains) => format!(
            "{} followed the session's previous answer, and kept that gap in the replay. On \
             average, these chained requests ended {} than in the log, and at worst {}.",
            counted(chains.requests, "request"),
            lateness(chains.mean_lateness),
            lateness(chains.max_lateness),
        ),
    }
}

fn edges(coverage: &Coverage) -> String {
    let bound =
        |word, moment: Option<DateTime>| Some(format!("{word} {}", moment?.strftime("%F %T")));
    let bounds = [bound("before", coverage.from), bound("from", coverage.to)];
    let outside = bounds.into_iter().flatten().join(" or ");
    let requests = counted(coverage.left_out, "request");
    let cause = match coverage.is_given {
        true => "",
        false => " The log is cut in the middle of work there, so export a longer period.",
    };
    format!(
        "The figures leave out {requests} that arrived {outside}, which count only as load.{cause}"
    )
}

fn too_slow(key: &str, least: &str) -> String {
    format!("The given system is slower than the log proves: `{key}` was at least {least}.")
}

fn lateness(late: f64) -> String {
    match late {
        ..-0.0005 => format!("{} earlier", seconds(-late)),
        0.0005.. => format!("{} later", seconds(late)),
        _ => "no later".into(),
    }
}

/// Writes a file for `--system`. It leaves out the timers, of which a log says nothing.
pub(crate) fn system_file(system: &System) -> String {
    let System { nodes, amps_per_node, cores_per_node, awts_per_amp, .. } = system;
    let usable = match system.usable_cpu {
        1.0 => String::new(),
        fraction => format!("usable_cpu = {:.1}\n", 100.0 * fraction),
    };
    format!(
        "[system]\nnodes = {nodes}\namps_per_node = {amps_per_node}\n\
         cores_per_node = {cores_per_node}\n{usable}awts_per_amp = {awts_per_amp}\n\
         io_per_node = \"{}MB/s\"\nlatency = \"{}\"\n",
        system.io_per_node / 1e6,
        TimeSpan(system.latency),
    )
}

/// Reports an error, and says what to do if a missing column caused it.
pub(crate) fn error(error: ReplayError) -> miette::Report {
    let message = terminal::name(&error.to_string()).into_owned();
    let (ReplayError::UndecidedWorkload { field, .. }
    | ReplayError::UndecidedRule { field, .. }
    | ReplayError::UndecidedBypass { field, .. }) = error
    else {
        return miette::miette!("{message}");
    };
    let column = column_of(field);
    // To drop only the criterion would make the rule apply to requests that it never took.
    let help = match field {
        Field::Targets => "add an export of DBQLObjTbl to the log's files, or take the rule out",
        Field::Join | Field::FullScan | Field::TablePercent => {
            "DBQL does not log this, so take the rule out"
        }
        Field::Utility => &format!("export {column} or AppID as well, or take the rule out"),
        _ => &format!("export {column} as well, or take the rule out"),
    };
    miette::miette!(help = help, "{message}")
}
