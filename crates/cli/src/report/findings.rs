//! What a run comes to, in sentences.

use crate::words::{self, counted, percent_of};
use ampgate_dbql::Record;
use ampgate_sim_driver::Run;
use ampgate_what_if::Summary;
use ampgate_what_if::summary::{GoalResult, Tally, workload_of};

use super::course::RunTimeline;
use super::events::{Group, cause, grouped};
use super::logged;
use super::page::{Finding, Tone, list, name};
use super::pressure::Pressure;
use super::time_axis::{TimeAxis, length};

/// The most stuck requests, or workloads that missed their goals, that get a sentence each.
const MOST_TOLD: usize = 5;

/// What the sentences are made from.
struct Evidence<'a> {
    axis: &'a TimeAxis,
    summary: &'a Summary,
    course: &'a RunTimeline<'a>,
    run: &'a Run,
    losses: &'a [Group<&'a Record>],
}

/// The headline, and then the worst news first.
pub(super) fn of(
    axis: &TimeAxis,
    course: &RunTimeline,
    run: &Run,
    losses: &[Group<&Record>],
) -> Vec<Finding> {
    Evidence { axis, summary: course.summary, course, run, losses }.findings()
}

impl Evidence<'_> {
    fn findings(&self) -> Vec<Finding> {
        if self.summary.total.requests == 0 {
            return vec![(
                Tone::Warning,
                "No request arrived, so there is nothing to judge.".into(),
            )];
        }
        let mut findings = vec![self.headline()];
        findings.extend(self.stall());
        findings.extend(self.goals());
        findings.extend(logged::findings(self.summary));
        findings.extend(
            [
                self.losses(),
                self.delays(),
                self.locks(),
                self.awts(),
                self.cpu(),
                self.states(),
                self.interventions(),
            ]
            .into_iter()
            .flatten(),
        );
        findings
            .extend(self.summary.warnings.iter().map(|warning| (Tone::Warning, warning.clone())));
        findings[1..].sort_by_key(|finding| finding.0);
        findings
    }

    fn met_goals(&self) -> impl Iterator<Item = &Tally> {
        self.summary
            .workloads
            .iter()
            .filter(|tally| tally.requests > 0 && tally.goal.is_some_and(|goal| goal.met))
    }

    fn headline(&self) -> Finding {
        let total = &self.summary.total;
        let missed: Vec<_> = self.summary.missed_goals().map(|tally| name(&tally.name)).collect();
        if !self.summary.stall.is_empty() {
            let stuck = counted(self.summary.stall.len() as u64, "request");
            return (
                Tone::Bad,
                format!(
                    "The run stalled at {}: {stuck} can never go on.",
                    self.axis.moment(self.run.end)
                ),
            );
        }
        match (missed.len(), self.met_goals().count()) {
            (0, 0) if total.lost() > 0 => (
                Tone::Warning,
                format!(
                    "{} of {} completed.",
                    words::count(total.completed),
                    counted(total.requests, "request")
                ),
            ),
            (0, 0) => {
                let (requests, longest) =
                    (counted(total.requests, "request"), words::seconds(total.response.max));
                (
                    Tone::Plain,
                    format!(
                        "{requests} completed, {}in {longest}.",
                        if total.requests > 1 { "the slowest " } else { "" }
                    ),
                )
            }
            (0, _) => (Tone::Good, "Every goal is met.".into()),
            (1, _) => (Tone::Bad, format!("{} misses its goal.", missed[0])),
            (2..=3, _) => (Tone::Bad, format!("{} miss their goals.", list(missed))),
            (missed, met) => {
                (Tone::Bad, format!("{missed} of {} workloads with a goal miss it.", missed + met))
            }
        }
    }

    fn stall(&self) -> Vec<Finding> {
        let stall = &self.summary.stall;
        let told = stall
            .iter()
            .take(MOST_TOLD)
            .map(|stuck| format!("Request {} waits for {}.", stuck.request, stuck.waits_for));
        let rest = (stall.len() > MOST_TOLD).then(|| {
            format!("summary.json names {} more.", words::count((stall.len() - MOST_TOLD) as u64))
        });
        told.chain(rest).map(|text| (Tone::Bad, text)).collect()
    }

    fn goals(&self) -> Vec<Finding> {
        let mut missed: Vec<_> =
            self.summary.missed_goals().filter_map(|tally| Some((tally, tally.goal?))).collect();
        missed.sort_by(|(_, one), (_, other)| {
            (one.achieved_percent - one.percent)
                .total_cmp(&(other.achieved_percent - other.percent))
        });
        let told = missed.iter().take(MOST_TOLD).map(|(tally, goal)| {
            format!("{} {}", achievement(tally, goal), reason(tally, goal.percent))
        });
        let rest = list(missed.iter().skip(MOST_TOLD).map(|(tally, _)| name(&tally.name)));
        let rest = (!rest.is_empty()).then(|| format!("Also missed, by less: {rest}."));
        let mut findings: Vec<_> = told.chain(rest).map(|text| (Tone::Bad, text)).collect();
        let met = list(self.met_goals().map(|tally| name(&tally.name)));
        let nearness = |goal: &GoalResult| goal.achieved_response / goal.response;
        let goals = self.met_goals().filter_map(|tally| Some((tally, tally.goal?)));
        findings.extend(
            goals.max_by(|one, other| nearness(&one.1).total_cmp(&nearness(&other.1))).map(
                |(tally, goal)| {
                    let text = match self.met_goals().count() {
                        1 => achievement(tally, &goal),
                        _ => format!(
                            "{met} meet their goals. With the least to spare, {}",
                            achievement(tally, &goal)
                        ),
                    };
                    (Tone::Good, text)
                },
            ),
        );
        findings
    }

    fn losses(&self) -> Option<Finding> {
        let (total, Group { first, count, .. }) = (&self.summary.total, self.losses.first()?);
        let counts = [(total.rejected, "rejected"), (total.aborted, "aborted")]
            .into_iter()
            .filter(|lost| lost.0 > 0);
        let lost = list(counts.map(|(count, how)| {
            format!(
                "{} {} {how}",
                counted(count, "request"),
                if count == 1 { "was" } else { "were" }
            )
        }));
        let workload = name(workload_of(first));
        let text = match self.losses.len() {
            1 => format!("{lost} in {workload}: {}.", cause(first)),
            _ => format!(
                "{lost}. The commonest cause took {} from {workload}: {}.",
                words::count(*count),
                cause(first)
            ),
        };
        Some((Tone::Warning, text))
    }

    fn delays(&self) -> Option<Finding> {
        let total = &self.summary.total;
        let Some(worst) = self.most(|tally| tally.time.throttle) else {
            // A stall can end the run at the moment that a wait begins.
            return self
                .summary
                .stall
                .is_empty()
                .then(|| (Tone::Plain, "No request waited in the delay queue.".into()));
        };
        let waiters =
            self.run.records.iter().filter(|record| {
                record.delay.waited() && record.workload_name() == Some(&worst.name)
            });
        let rules = grouped(waiters.filter_map(|record| record.rule.as_deref()), |rule| &rule.name);
        let held_by = rules.first().map_or(String::new(), |rule| {
            let often = if rules.len() > 1 { "most often " } else { "" };
            let rule = if *rule.first.name == *worst.name {
                "its own limit".into()
            } else {
                name(&rule.first.name)
            };
            format!(", held {often}by {rule}")
        });
        let text = format!(
            "{} of {} ({}) waited in the delay queue. {} waited most in total{held_by}. \
             Its delays were {} on average, and {} at most.",
            words::count(total.delayed),
            counted(total.requests, "request"),
            percent_of(total.delayed as f64, total.requests as f64),
            name(&worst.name),
            words::seconds(worst.time.throttle / worst.delayed.max(1) as f64),
            words::seconds(worst.delay.max),
        );
        Some((Tone::Plain, text))
    }

    fn locks(&self) -> Option<Finding> {
        let worst = self.most(|tally| tally.time.lock_wait)?;
        let part = percent_of(worst.time.lock_wait, worst.time.total());
        Some((
            Tone::Plain,
            format!("{} waited longest for locks: {part} of its time.", name(&worst.name)),
        ))
    }

    fn awts(&self) -> Option<Finding> {
        let (worst, map) = (self.summary.awts.as_ref()?, self.course.heat_map.as_ref()?);
        let (amp, most, exhaustion) = (worst.amp, worst.most_in_use, worst.exhaustion_point);
        let amps = |pressure| match (map.amps_at(pressure), map.amps_at(Pressure::Idle)) {
            (some, all) if some == all => "Every AMP".to_owned(),
            (some, all) => format!("{} of {}", words::count(some), counted(all, "AMP")),
        };
        let Some([from, until]) = map.period_at(Pressure::Capped) else {
            let text = format!(
                "No AMP ran short of worker tasks: the most in use was {most}, and they run out at {exhaustion}."
            );
            return Some((Tone::Plain, text));
        };
        let period = match [from, until.min(self.run.end)].map(|at| self.axis.moment(at)) {
            _ if map.most_in_use.len() == 1 => String::new(),
            [from, until] => format!(" between {from} and {until}"),
        };
        let mut text = format!(
            "{} ran short of worker tasks (AWTs){period}. The worst, AMP {amp}, had {most} in use",
            amps(Pressure::Capped)
        );
        text += &match worst.least_free {
            1.. => ", with new work at its cap.".into(),
            _ => format!(" against an exhaustion point of {exhaustion}."),
        };
        if map.amps_at(Pressure::FlowControl) > 0 {
            text += &format!(" {} entered flow control.", amps(Pressure::FlowControl));
        }
        if let Some(holder) = worst.time.first().filter(|_| worst.time.len() > 1) {
            text += &format!(" {} held the most AWTs.", name(&holder.workload));
        }
        Some((Tone::Warning, text))
    }

    fn cpu(&self) -> Option<Finding> {
        let most = self.most(|tally| tally.cpu)?;
        let mut text = format!(
            "The CPUs were {} busy over the run.",
            words::percent(self.summary.cpu_percent)
        );
        if most.cpu < self.summary.total.cpu {
            text += &format!(
                " {} used the most: {} of it.",
                name(&most.name),
                percent_of(most.cpu, self.summary.total.cpu)
            );
        }
        Some((Tone::Plain, text))
    }

    fn states(&self) -> Option<Finding> {
        let totals = self.course.time_in_states();
        let times =
            list(totals.iter().map(|(state, time)| {
                format!("{} for {}", name(state), length(time.as_secs_f64()))
            }));
        (!totals.is_empty()).then(|| (Tone::Plain, format!("The state was {times}.")))
    }

    fn interventions(&self) -> Option<Finding> {
        let kinds = [
            ("exception", "an exception fired"),
            ("over-limit", "a limit was passed"),
            ("blocker-", "the blocker found a delayed request holding up a running one"),
            ("deadlock", "a deadlock was broken"),
        ];
        let told = list(kinds.into_iter().filter_map(|(kind, what)| {
            match self
                .run
                .events
                .iter()
                .filter(|event| event.kind.to_string().starts_with(kind))
                .count()
            {
                0 => None,
                1 => Some(format!("{what} once")),
                count => Some(format!("{what} {} times", words::count(count as u64))),
            }
        }));
        (!told.is_empty()).then(|| (Tone::Plain, format!("Along the way, {told}.")))
    }

    /// The first workload with the most of `figure`, unless none has any.
    fn most(&self, figure: impl Fn(&Tally) -> f64) -> Option<&Tally> {
        self.summary
            .workloads
            .iter()
            .rev()
            .filter(|tally| figure(tally) > 0.0)
            .max_by(|one, other| figure(one).total_cmp(&figure(other)))
    }
}

fn achievement(tally: &Tally, goal: &GoalResult) -> String {
    let (achieved, within) = (words::percent(goal.achieved_percent), length(goal.response));
    format!(
        "{} answers {achieved} of its requests within {within}, against a goal of {}%.",
        name(&tally.name),
        goal.percent
    )
}

/// What stands most in the way of a goal.
fn reason(tally: &Tally, goal_percent: f64) -> String {
    if 100.0 * tally.completed as f64 / (tally.requests as f64) < goal_percent {
        return format!(
            "{} of them never got an answer.",
            percent_of(tally.lost() as f64, tally.requests as f64)
        );
    }
    let time = &tally.time;
    let parts = [
        (time.parsing, "to parsing"),
        (time.throttle, "to waiting in the delay queue"),
        (time.awt_wait, "to waiting for AMP worker tasks"),
        (time.lock_wait, "to waiting for locks"),
        (time.running, "to running, which includes waiting for CPU and I/O"),
    ];
    let (seconds, what) =
        parts.into_iter().fold(parts[0], |most, part| if part.0 > most.0 { part } else { most });
    format!("{} of its time went {what}.", percent_of(seconds, time.total()))
}
