//! The administrator's actions that are still to come, and the spool limits that they can change.

use std::cmp::Reverse;

use ampgate_classify::fold;
use foldhash::HashMap;

use crate::model::{Command, Scenario};
use crate::protocol::{ActiveId, SpoolQuota};
use crate::time::Nanos;

pub(super) struct ActionQueue<'s> {
    /// The commands with their times, the latest first.
    to_come: Vec<(Nanos, &'s Command)>,
    /// The requests that actions name, by `QueryID`, once they have arrived.
    pub targets: HashMap<u64, Option<ActiveId>>,
    /// The quota of every user who has a limit at some time, by folded name.
    quotas: HashMap<String, SpoolQuota>,
    amps: f64,
}

impl Command {
    pub(super) fn target(&self) -> Option<u64> {
        match *self {
            Self::Release(id) | Self::Abort(id) | Self::Move { request: id, .. } => Some(id),
            _ => None,
        }
    }
}

impl<'s> ActionQueue<'s> {
    pub(super) fn new(scenario: &'s Scenario) -> Self {
        let last_first = scenario.actions.iter().rev();
        let targets = scenario.actions.iter().filter_map(|action| action.command.target());
        let mut actions = Self {
            to_come: last_first.map(|action| (action.at.into(), &action.command)).collect(),
            targets: targets.map(|target| (target, None)).collect(),
            quotas: HashMap::default(),
            amps: scenario.system.amps().into(),
        };
        actions.to_come.sort_by_key(|&(at, _)| Reverse(at));
        for action in &scenario.actions {
            if let Command::Spool { user, .. } = &action.command {
                actions.set_quota(user, f64::INFINITY);
            }
        }
        for (user, limit) in &scenario.spool_limits {
            actions.set_quota(user, *limit as f64);
        }
        actions
    }

    pub(super) fn next(&self) -> Nanos {
        self.to_come.last().map_or(Nanos::NEVER, |&(at, _)| at)
    }

    pub(super) fn pop_due(&mut self, now: Nanos) -> Option<&'s Command> {
        self.to_come.pop_if(|&mut (at, _)| at <= now).map(|(_, command)| command)
    }

    pub(super) fn spool_quota(&self, user: &str) -> Option<SpoolQuota> {
        self.quotas.get(&*fold(user)).copied()
    }

    pub(super) fn set_quota(&mut self, user: &str, bytes: f64) -> SpoolQuota {
        let new = SpoolQuota { user: self.quotas.len() as u32, bytes_per_amp: 0.0 };
        let quota = self.quotas.entry(fold(user).into()).or_insert(new);
        quota.bytes_per_amp = bytes / self.amps;
        *quota
    }
}
