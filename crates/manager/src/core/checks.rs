//! What the periodic checks look for: exceptions that fire, and waiters that block running work.

use std::collections::BTreeMap;
use std::time::Duration;

use ampgate_rules::ruleset::{
    BlockAction, Dialect, EnvironmentId, Exception, ExceptionAction, IdVec, Priority, RuleKind,
    Ruleset, Settings, Thresholds, WorkloadId,
};

use super::names::NameInterner;
use super::skew::Skew;
use super::{NameId, RequestId};

/// What a running request has used so far. Each figure is a total, not an increment.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    /// The CPU time over all AMPs.
    pub cpu: Duration,
    /// The CPU time on its busiest AMP.
    pub max_amp_cpu: Duration,
    /// The number of AMPs that it has run on.
    pub amps: u32,
    /// The physical bytes that it has read and written.
    pub io_bytes: u64,
    /// The largest spool that one of its steps has made.
    pub spool_bytes: u64,
    /// The time that it has waited for locks.
    pub blocked: Duration,
    /// Whether it waits for a lock now, so that `blocked` grows until the next report.
    pub is_blocked: bool,
}

slotmap::new_key_type! {
    pub(super) struct WatchId;
}

/// The facts about a running request that thresholds are compared with.
#[derive(Debug, Clone)]
pub(super) struct Watch {
    pub(super) request: RequestId,
    pub(super) arrived: Duration,
    pub(super) usage: Usage,
    pub(super) reported: Duration,
    pub(super) skew: Skew,
    /// Its entry in [`Core::timeouts`](super::Core::timeouts).
    pub(super) timeout: Option<Duration>,
}

impl Watch {
    /// Returns the first moment at which every threshold is passed, if only time goes on.
    pub(super) fn passes_at(&self, rule: &ExceptionRule) -> Option<Duration> {
        const INSTANT: Duration = Duration::from_nanos(1);
        let (usage, thresholds) = (&self.usage, &rule.when);
        let has_used_enough = rule.is_on
            && thresholds.cpu.is_none_or(|cpu| usage.cpu > cpu)
            && thresholds.io.is_none_or(|bytes| usage.io_bytes > bytes)
            && thresholds.spool.is_none_or(|bytes| usage.spool_bytes > bytes)
            && (thresholds.cpu_skew.is_none() || self.skew.has_qualified(rule));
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

/// One of the ruleset's exceptions, or the demotion of a tactical workload.
#[derive(Debug, Clone, Copy)]
pub(super) struct ExceptionRule {
    pub(super) name: NameId,
    pub(super) when: Thresholds,
    /// The CPU time for which skew must last.
    pub(super) qualify: Duration,
    pub(super) action: ExceptionAction,
    /// Its index among the ruleset's exceptions, unless it is a demotion.
    index: Option<usize>,
    /// Whether it is in force in the present environment.
    pub(super) is_on: bool,
    /// Whether it acts as soon as its time has passed, without waiting for a periodic check.
    pub(super) is_timeout: bool,
}

impl ExceptionRule {
    pub(super) fn enter(&mut self, environment: EnvironmentId, rules: &Ruleset) {
        self.is_on = self.index.is_none_or(|it| rules.exceptions()[it].applies_in(environment));
    }

    /// Returns the thresholds as bits of the log's `ExceptionValue`, and in words.
    pub(super) fn describe(&self) -> (u32, String) {
        let Thresholds { cpu, io, elapsed, blocked, spool, cpu_skew } = self.when;
        let all = [
            elapsed.map(|time| (0x1, format!("elapsed time over {time:?}"))),
            cpu.map(|time| (0x2, format!("CPU over {time:?}"))),
            blocked.map(|time| (0x4, format!("blocked time over {time:?}"))),
            cpu_skew.map(|percent| (0x10, format!("CPU skew over {percent}%"))),
            spool.map(|bytes| (0x200, format!("spool over {}", size(bytes)))),
            io.map(|bytes| (0x1000, format!("I/O over {}", size(bytes)))),
        ];
        let (bits, words): (Vec<u32>, Vec<String>) = all.into_iter().flatten().unzip();
        (bits.iter().sum(), words.join(" and "))
    }
}

/// Formats bytes in decimal units, such as `999 B` or `1.5 GB`.
fn size(bytes: u64) -> String {
    let power = bytes.max(1).ilog(1000);
    let unit = ["B", "kB", "MB", "GB", "TB", "PB", "EB"][power as usize];
    format!("{:.*} {unit}", usize::from(power > 0), bytes as f64 / 1000_u64.pow(power) as f64)
}

/// Lists the exceptions that watch each workload: the ruleset's, and then its tactical ones.
pub(super) fn by_workload(
    rules: &Ruleset,
    nodes: u32,
    names: &mut NameInterner,
) -> IdVec<WorkloadId, Vec<ExceptionRule>> {
    let mut lists = rules.workloads().map(|_| Vec::new());
    for (index, exception) in rules.exceptions().iter().enumerate() {
        let name = names.rule(RuleKind::Exception, &exception.name);
        let is_on = exception.applies_in(EnvironmentId::ALWAYS);
        let &Exception { when, qualify, action, .. } = exception;
        let is_timeout = rules.dialect() == Dialect::Service
            && when.elapsed.or(when.blocked).is_some()
            && when.cpu_skew.is_none();
        let index = Some(index);
        let rule = ExceptionRule { name, when, qualify, action, index, is_on, is_timeout };
        for &workload in &exception.workloads {
            lists[workload].push(rule);
        }
    }
    for (id, workload) in rules.workloads().entries() {
        let Some(tactical) = &workload.tactical else { continue };
        for (resource, when) in [
            ("CPU", Thresholds { cpu: Some(tactical.cpu_sum(nodes)), ..Thresholds::default() }),
            ("I/O", Thresholds { io: Some(tactical.io_sum(nodes)), ..Thresholds::default() }),
        ] {
            let name = format!("{} tactical {resource}", workload.name).into();
            let name = names.rule(RuleKind::Workload, &name);
            let action = ExceptionAction::MoveTo(tactical.demote_to);
            lists[id].push(ExceptionRule {
                name,
                when,
                qualify: Duration::ZERO,
                action,
                index: None,
                is_on: true,
                is_timeout: false,
            });
        }
    }
    lists
}

/// Chooses the one action to take for the exceptions that fire together: `Abort` or `MoveTo`.
/// An abort beats a move, and a move to a lower priority beats another. Of equals, the first wins.
pub(super) fn harshest(
    fired: &[ExceptionRule],
    only_reads: bool,
    priority: impl Fn(WorkloadId) -> Priority,
) -> Option<(NameId, ExceptionAction)> {
    let mut lowest: Option<(NameId, WorkloadId)> = None;
    for rule in fired {
        match rule.action {
            ExceptionAction::Log => {}
            ExceptionAction::AbortSelects if !only_reads => {}
            ExceptionAction::Abort | ExceptionAction::AbortSelects => {
                return Some((rule.name, ExceptionAction::Abort));
            }
            ExceptionAction::MoveTo(to) => {
                if lowest.is_none_or(|(_, other)| priority(to).is_below(priority(other))) {
                    lowest = Some((rule.name, to));
                }
            }
        }
    }
    lowest.map(|(name, to)| (name, ExceptionAction::MoveTo(to)))
}

/// The delayed requests whose transactions hold locks that running requests wait for.
#[derive(Debug, Clone, Default)]
pub(super) struct Blocker {
    pub(super) waiters: BTreeMap<RequestId, BlockingWaiter>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct BlockingWaiter {
    /// When the waiter began to block without a break, or `None` if it does not block now.
    since: Option<Duration>,
    logged: bool,
}

impl BlockingWaiter {
    fn due_at(&self, settings: &Settings) -> Option<Duration> {
        let nothing_left_to_do = self.logged && settings.block_action == BlockAction::Log;
        let patience = settings.exception_interval * settings.block_cycles?;
        self.since.filter(|_| !nothing_left_to_do).map(|since| since + patience)
    }
}

impl Blocker {
    pub(super) fn set(&mut self, now: Duration, id: RequestId, is_blocking: bool) {
        if is_blocking {
            self.waiters.entry(id).or_default().since.get_or_insert(now);
        } else if let Some(waiter) = self.waiters.get_mut(&id) {
            waiter.since = None;
        }
    }

    /// Returns when the first waiter will have blocked long enough to be acted on.
    pub(super) fn next_due(&self, settings: &Settings) -> Option<Duration> {
        self.waiters.values().filter_map(|waiter| waiter.due_at(settings)).min()
    }

    /// Returns the waiters to act on at a check, in arrival order, with how long each has blocked.
    pub(super) fn take_due(
        &mut self,
        now: Duration,
        settings: &Settings,
    ) -> Vec<(RequestId, Duration)> {
        let due = self.waiters.iter_mut().filter_map(|(&id, waiter)| {
            waiter.due_at(settings).filter(|&due| due <= now)?;
            waiter.logged = true;
            Some((id, now - waiter.since?))
        });
        due.collect()
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case(0, "0 B")]
    #[case(999, "999 B")]
    #[case(1000, "1.0 kB")]
    #[case(1_000_000, "1.0 MB")]
    #[case(1_540_000_000, "1.5 GB")]
    #[case(u64::MAX, "18.4 EB")]
    fn sizes_are_in_decimal_units(#[case] bytes: u64, #[case] expected: &str) {
        assert_eq!(super::size(bytes), expected);
    }
}
