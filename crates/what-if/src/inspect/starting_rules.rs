//! A ruleset to start from, which is read off a query log, and the evidence for each of its rules.
//!
//! If the log names its workloads, their criteria and exceptions are recovered. Otherwise workloads
//! are designed. Either way, a limit is written only where the log shows that it held a request.

mod attributes;
mod classes;
mod criteria;
mod design;
mod evidence;
mod exceptions;
mod limits;
mod logged;
mod recovery;
mod round;
mod search;
mod workloads;

use std::ops::Range;
use std::time::Duration;

use ampgate::file::TimeSpan;
use ampgate::record::RecordDecoder;
use ampgate::ruleset::{
    Dialect, ExceptionAction, ExceptionSpec, Id, MAX_RULES, Per, Priority, Ruleset, RulesetSpec,
    Target, ThrottleSpec,
};
use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Outcome, Record};
use itertools::Itertools;
use jiff::civil::DateTime;
use rayon::prelude::*;

pub use evidence::{
    Basis, Concurrency, Evidence, ExceptionBasis, Fired, Gap, HeldAt, PriorityBasis, Runaways,
    TACTICAL_CPU, TACTICAL_PERCENT, UserLimit,
};

use super::window;
use crate::classification::LogPortion;
use crate::replay::Router;
use crate::summary::{Lateness, TallyBuilder};
use logged::LoggedWorkloads;
use workloads::{Names, Workloads};

/// A replay is never exactly the log, so a goal leaves this much room above the logged response.
const GOAL_HEADROOM: f64 = 1.05;

/// A valid ruleset that describes a log, with the evidence for it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct StartingRules {
    /// The ruleset, in the dialect of the log's system. Its last workload is the default one.
    pub spec: RulesetSpec,
    /// Whether the workloads are designed, because the log names none.
    pub is_designed: bool,
    /// All the log's requests.
    pub total: LogPortion,
    /// The evidence for each of the ruleset's workloads.
    pub workloads: Vec<Evidence>,
    /// The evidence for each of the ruleset's exceptions.
    pub exceptions: Vec<ExceptionBasis>,
    /// The evidence for the ruleset's one throttle, if it has one.
    pub user_limit: Option<UserLimit>,
    /// The exceptions that fired in the log and could not be recovered.
    pub lost_exceptions: Vec<Fired>,
    /// How many more workloads the log names than a ruleset can hold.
    pub lost_workloads: usize,
}

impl StartingRules {
    /// Reads a ruleset off a log. The result depends on the order of the records only where two
    /// choices are equally good.
    pub fn new(log: &Log) -> Self {
        let logged = LoggedWorkloads::new(&log.records);
        let started = log.records.iter().map(|record| logged.index(&record.workload)).collect_vec();
        let is_designed = started.iter().all(Option::is_none);
        let Workloads { specs, evidence, places } = match is_designed {
            true => Workloads::designed(log, &started),
            false => Workloads::recovered(log, &started, &logged),
        };
        let mut rules = Self {
            spec: RulesetSpec { workloads: specs, ..RulesetSpec::default() },
            is_designed,
            total: nothing(log),
            workloads: evidence,
            exceptions: Vec::new(),
            user_limit: None,
            lost_exceptions: Vec::new(),
            lost_workloads: logged.left_out,
        };
        let dialect = Dialect::of_log(log.is_of_service());
        rules.spec.settings.dialect = Some(dialect);
        let routed = route(log, &rules.spec);
        let own = match is_designed {
            true => routed.clone(),
            false => started.iter().map(|index| index.map(|index| places[index])).collect(),
        };
        let members = rules.count(log, &own, &routed);
        let span = window::span(log).unwrap_or_default();
        rules.add_limits(log, &own, span.end);
        rules.add_goals(&members, window::date_time(span.start)..window::date_time(span.end));
        if !is_designed {
            let ended = |record: &Record| Some(places[logged.index(&record.final_workload)?]);
            rules.add_moves(log, &members, |from, record| ended(record).filter(|&to| to != from));
        }
        rules.add_runaways(&members);
        rules
    }

    /// Returns the requests that have a workload, and those of them that the ruleset routes to it.
    pub fn routed_as_logged(&self) -> [LogPortion; 2] {
        let mut sums = [LogPortion { requests: 0, cpu: self.total.cpu.map(|_| Duration::ZERO) }; 2];
        for Evidence { own, routed, .. } in &self.workloads {
            sums[0].add(*own);
            sums[1].add(*routed);
        }
        sums
    }

    /// Counts each workload's requests, and returns them.
    fn count<'a>(
        &mut self,
        log: &'a Log,
        own: &[Option<usize>],
        routed: &[Option<usize>],
    ) -> Vec<Vec<&'a Record>> {
        let mut members = vec![Vec::new(); self.workloads.len()];
        for workload in &mut self.workloads {
            (workload.own, workload.routed) = (nothing(log), nothing(log));
        }
        for ((record, &own), &routed) in log.records.iter().zip(own).zip(routed) {
            let portion = LogPortion { requests: 1, cpu: Some(record.cpu.or_zero()) };
            self.total.add(portion);
            let Some(own) = own else { continue };
            members[own].push(record);
            self.workloads[own].own.add(portion);
            self.workloads[own].delayed += u64::from(record.was_queued());
            match routed {
                Some(routed) if routed == own => self.workloads[own].routed.add(portion),
                Some(other) => self.workloads[other].strays += 1,
                None => {}
            }
        }
        members
    }

    fn add_limits(&mut self, log: &Log, own: &[Option<usize>], log_end: window::Micros) {
        let (concurrencies, user_limit) =
            limits::find(log, own, self.workloads.len(), (!self.is_designed, log_end));
        for (index, concurrency) in concurrencies.into_iter().enumerate() {
            self.spec.workloads[index].limit = concurrency.held.map(|held| held.limit.into());
            self.workloads[index].concurrency = concurrency;
        }
        if let Some(UserLimit { held, workloads, .. }) = &user_limit {
            let name = Names::of(&self.spec).free("EachUser");
            let (workloads, plain) = (self.names(workloads), ThrottleSpec::new(name, held.limit));
            self.spec.throttles.push(ThrottleSpec { workloads, per: vec![Per::User], ..plain });
        }
        self.user_limit = user_limit;
    }

    /// Gives each workload the goal that its completed requests met on every day.
    fn add_goals(&mut self, members: &[Vec<&Record>], period: Range<DateTime>) {
        let goals = [Target::response(Duration::ZERO).into()];
        let empty = TallyBuilder::new(period).with_goals(&goals, &Default::default());
        let workloads = self.spec.workloads.par_iter_mut().zip(&mut self.workloads);
        workloads.zip(members).for_each(|((spec, evidence), records)| {
            let mut tally = empty.clone();
            let completed = records.iter().filter(|record| record.outcome == Outcome::Completed);
            for record in completed.filter(|record| !record.response.is_null()) {
                tally.add(record, Lateness::default());
            }
            let tally = tally.finish("");
            let worst_day = tally.goal().and_then(|goal| goal.worst_day());
            evidence.logged_p95 = worst_day.map(|day| day.achieved.figure());
            let time = evidence.logged_p95.map(|p95| round_up(GOAL_HEADROOM * p95));
            spec.goals.extend(time.map(|time| Target::response(time).into()));
        });
    }

    /// Adds the demotions and the exceptions that the log shows.
    fn add_moves(
        &mut self,
        log: &Log,
        members: &[Vec<&Record>],
        moved_to: impl Fn(usize, &Record) -> Option<usize>,
    ) {
        let is_tactical = self.spec.workloads.iter().map(|it| it.priority == Priority::Tactical);
        let is_tactical = is_tactical.collect_vec();
        for from in is_tactical.iter().positions(|&is| is) {
            let targets = members[from].iter().filter_map(|record| moved_to(from, record));
            let usual = targets.filter(|&to| !is_tactical[to]).counts().into_iter();
            let target = usual.max_by_key(|&(to, requests)| (requests, to)).map(|(to, _)| to);
            self.spec.workloads[from].demote_to = self.names(target.as_slice()).pop();
        }
        for mut fired in exceptions::fired(members, log.columns, moved_to) {
            let (name, action) = match fired.action {
                ExceptionAction::MoveTo(to) => {
                    let to = &self.spec.workloads[to].name;
                    (format!("MoveTo{to}"), ExceptionAction::MoveTo(to.clone()))
                }
                ExceptionAction::Log => ("Log".into(), ExceptionAction::Log),
                _ => ("Abort".into(), ExceptionAction::Abort),
            };
            let (name, workloads) =
                (Names::of(&self.spec).free(&name), self.names(&fired.workloads));
            let plain = ExceptionSpec { name, workloads, action, ..ExceptionSpec::default() };
            let mut spec = self.spec.clone();
            spec.exceptions.push(ExceptionSpec { when: fired.when.unwrap_or_default(), ..plain });
            // Moves that were made by hand, or under several rulesets, can form a cycle.
            if Ruleset::compile(spec.clone()).is_ok() {
                self.spec = spec;
                self.exceptions.push(ExceptionBasis::Fired(fired));
            } else {
                fired.when = None;
                self.lost_exceptions.push(fired);
            }
        }
    }

    /// Finds each workload's runaways. Only a designed ruleset gets exceptions for them, since a
    /// recovered one is to say what was in force.
    fn add_runaways(&mut self, members: &[Vec<&Record>]) {
        let found: Vec<_> = members.par_iter().map(|own| exceptions::runaways(own)).collect();
        let mut names = Names::of(&self.spec);
        for (index, runaways) in found.into_iter().enumerate() {
            let name = self.spec.workloads[index].name.clone();
            let is_watched = self.spec.exceptions.iter().any(|it| it.workloads.contains(&name));
            if is_watched || self.spec.workloads[index].priority == Priority::Tactical {
                continue;
            }
            for found in runaways.iter().filter(|_| self.is_designed) {
                let kind = if found.when.cpu_skew.is_some() { "Skew" } else { "Runaway" };
                if self.spec.exceptions.len() < MAX_RULES {
                    self.spec.exceptions.push(ExceptionSpec {
                        name: names.free(&format!("{name}-{kind}")),
                        workloads: vec![name.clone()],
                        when: found.when,
                        ..ExceptionSpec::default()
                    });
                    self.exceptions.push(ExceptionBasis::Proposed(found.clone()));
                }
            }
            self.workloads[index].runaways = runaways;
        }
    }

    fn names(&self, workloads: &[usize]) -> Vec<String> {
        workloads.iter().map(|&index| self.spec.workloads[index].name.clone()).collect()
    }
}

fn nothing(log: &Log) -> LogPortion {
    LogPortion {
        requests: 0,
        cpu: log.columns.contains(Column::AMPCPUTime).then_some(Duration::ZERO),
    }
}

/// Returns the index of the workload to which each record is routed, unless that is undecided.
fn route(log: &Log, spec: &RulesetSpec) -> Vec<Option<usize>> {
    let rules = &Ruleset::compile(spec.clone()).expect("the workloads are made to be valid");
    let length = log.records.len().div_ceil(rayon::current_num_threads()).max(1);
    let chunks = log.records.par_chunks(length).flat_map_iter(|records| {
        let (mut decoder, mut router) = (RecordDecoder::new(log), Router::new(rules));
        records.iter().map(move |record| {
            let (source, query) = decoder.decode(record);
            let choice = rules.route(router.prepare(&source), &query).workload(None);
            choice.undecided.is_none().then(|| choice.workload.index())
        })
    });
    chunks.collect()
}

/// Rounds seconds up to two significant digits of milliseconds or, from ten minutes on, of minutes.
fn round_up(seconds: f64) -> Duration {
    const MINUTE: u64 = 60_000;
    let millis = ((seconds * 1e6).round() as u64).div_ceil(1000).max(1);
    let unit = if millis < 10 * MINUTE { 1 } else { MINUTE };
    Duration::from_millis(round::rounded_up(millis.div_ceil(unit), 2).saturating_mul(unit))
        .min(TimeSpan::MAX)
}
