//! When an exception fires, and what is done when several do.

use std::time::Duration;

use super::labels::{NameId, NameInterner, RuleKind};
use crate::Priority;
use crate::ruleset::{Exception, ExceptionAction, Name, Ruleset, Thresholds, WorkloadId};

/// What a running request has used so far, in all.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    /// CPU over all AMPs.
    pub cpu: Duration,
    /// CPU on its busiest AMP.
    pub max_amp_cpu: Duration,
    /// The AMPs that it has run on.
    pub amps: u32,
    /// Physical bytes.
    pub io_bytes: u64,
    /// The present size of its spool.
    pub spool_bytes: u64,
    /// Time spent waiting for locks.
    pub blocked: Duration,
    /// Whether it waits for a lock now, so that `blocked` grows until the next report.
    pub is_blocked: bool,
}

impl Usage {
    /// By what percent the mean AMP's CPU falls short of the busiest one's.
    fn skew_percent(&self) -> f64 {
        let if_all_were_busiest = self.max_amp_cpu.as_nanos() * u128::from(self.amps);
        let shortfall = if_all_were_busiest.saturating_sub(self.cpu.as_nanos());
        (100 * shortfall) as f64 / if_all_were_busiest.max(1) as f64
    }
}

/// All that thresholds are compared with.
#[derive(Debug, Clone, Copy)]
pub(super) struct Progress {
    pub(super) arrived: Duration,
    pub(super) usage: Usage,
    pub(super) reported: Duration,
}

impl Progress {
    /// The first moment at which every threshold is passed, if nothing but time goes on.
    pub(super) fn passes_at(&self, thresholds: &Thresholds) -> Option<Duration> {
        const INSTANT: Duration = Duration::from_nanos(1);
        let usage = &self.usage;
        let has_used_enough = thresholds.cpu.is_none_or(|cpu| usage.cpu > cpu)
            && thresholds.io.is_none_or(|bytes| usage.io_bytes > bytes)
            && thresholds.spool.is_none_or(|bytes| usage.spool_bytes > bytes)
            && thresholds.cpu_skew.is_none_or(|percent| usage.skew_percent() > percent);
        let by_blocking = match thresholds.blocked.and_then(|most| most.checked_sub(usage.blocked))
        {
            None => Duration::ZERO,
            Some(left) if usage.is_blocked => self.reported + left + INSTANT,
            Some(_) => return None,
        };
        let by_elapsed = thresholds.elapsed.map_or(Duration::ZERO, |t| self.arrived + t + INSTANT);
        has_used_enough.then_some(by_blocking.max(by_elapsed))
    }
}

/// An exception, written or tactical.
#[derive(Debug, Clone)]
pub(super) struct ExceptionRule {
    pub(super) label: NameId,
    pub(super) rule: Exception,
}

impl ExceptionRule {
    /// Each threshold that it has, as its bit of `ExceptionValue` and in words.
    pub(super) fn thresholds(&self) -> impl Iterator<Item = (u32, String)> {
        let Thresholds { cpu, io, elapsed, blocked, spool, cpu_skew } = self.rule.when;
        let size = |bytes| bytesize::ByteSize(bytes).display().si();
        let all = [
            elapsed.map(|time| (0x1, format!("elapsed time over {time:?}"))),
            cpu.map(|time| (0x2, format!("CPU over {time:?}"))),
            blocked.map(|time| (0x4, format!("blocked time over {time:?}"))),
            cpu_skew.map(|percent| (0x10, format!("CPU skew over {percent}%"))),
            spool.map(|bytes| (0x200, format!("spool over {}", size(bytes)))),
            io.map(|bytes| (0x1000, format!("I/O over {}", size(bytes)))),
        ];
        all.into_iter().flatten()
    }
}

/// The ruleset's exceptions, and then those on the sums of each tactical workload.
pub(super) fn exception_rules(
    rules: &Ruleset,
    nodes: u32,
    labels: &mut NameInterner,
) -> Vec<ExceptionRule> {
    let mut check =
        |kind, rule: Exception| ExceptionRule { label: labels.rule(kind, &rule.name.text), rule };
    let mut exception_rules: Vec<_> =
        rules.exceptions().iter().map(|rule| check(RuleKind::Exception, rule.clone())).collect();
    for (index, workload) in rules.workloads().entries() {
        let Some(tactical) = &workload.tactical else { continue };
        for (resource, when) in [
            ("CPU", Thresholds { cpu: Some(tactical.cpu_sum(nodes)), ..Thresholds::default() }),
            ("I/O", Thresholds { io: Some(tactical.io_sum(nodes)), ..Thresholds::default() }),
        ] {
            let rule = Exception {
                name: Name::built_in(&format!("{} tactical {resource}", workload.name)),
                workloads: vec![index],
                when,
                action: ExceptionAction::MoveTo(tactical.demote_to),
                action_span: None,
            };
            exception_rules.push(check(RuleKind::TacticalException, rule));
        }
    }
    exception_rules
}

/// The one thing that is done about the exceptions that fire at one check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ExceptionEffect {
    Abort,
    MoveTo(WorkloadId),
}

/// An abort beats a move, and the lowest destination wins. Of equals, the first does.
pub(super) fn effect(
    fired: &[&ExceptionRule],
    only_reads: bool,
    priority: impl Fn(WorkloadId) -> Priority,
) -> Option<(NameId, ExceptionEffect)> {
    let asked = fired.iter().filter_map(|&check| match check.rule.action {
        ExceptionAction::Log => None,
        ExceptionAction::AbortSelects if !only_reads => None,
        ExceptionAction::Abort | ExceptionAction::AbortSelects => {
            Some((check.label, ExceptionEffect::Abort))
        }
        ExceptionAction::MoveTo(workload) => Some((check.label, ExceptionEffect::MoveTo(workload))),
    });
    asked.reduce(|best, next| {
        let is_harsher = match (best.1, next.1) {
            (ExceptionEffect::Abort, _) => false,
            (_, ExceptionEffect::Abort) => true,
            (ExceptionEffect::MoveTo(old), ExceptionEffect::MoveTo(new)) => {
                priority(new).is_below(priority(old))
            }
        };
        if is_harsher { next } else { best }
    })
}
