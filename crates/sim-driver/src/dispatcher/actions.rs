//! The administrator's actions, and the spool limits that those can change.

use ampgate::core::{CommandError, Reason, Refusal, RequestId};
use ampgate_classify::fold;
use ampgate_dbql::EventKind;
use bytesize::ByteSize;
use foldhash::HashMap;

use super::Dispatcher;
use super::ending::failure;
use crate::SimError;
use crate::model::{Action, Command, Scenario};
use crate::protocol::{ActiveId, Message, SpoolQuota};
use crate::time::Nanos;

pub(super) struct Actions<'s> {
    /// The commands with their times, the latest first.
    to_come: Vec<(Nanos, &'s Command)>,
    /// The requests that actions name, by `QueryID`, once they have arrived.
    targets: HashMap<u64, Option<ActiveId>>,
    /// The quota of every user who has a limit at some time, by folded name.
    quotas: HashMap<String, SpoolQuota>,
    amps: f64,
}

impl Command {
    fn target(&self) -> Option<u64> {
        match *self {
            Self::Release(id) | Self::Abort(id) | Self::Move { request: id, .. } => Some(id),
            _ => None,
        }
    }
}

impl<'s> Actions<'s> {
    pub(super) fn new(scenario: &'s Scenario) -> Self {
        let mut by_time: Vec<&Action> = scenario.actions.iter().collect();
        by_time.sort_by_key(|action| action.at);
        let latest_first = by_time.iter().rev();
        let targets = by_time.iter().filter_map(|action| action.command.target());
        let mut actions = Self {
            to_come: latest_first.map(|action| (action.at.into(), &action.command)).collect(),
            targets: targets.map(|target| (target, None)).collect(),
            quotas: HashMap::default(),
            amps: scenario.system.amps().into(),
        };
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

    #[inline]
    pub(super) fn arrived(&mut self, query_id: u64, request: ActiveId) {
        if let Some(target) = self.targets.get_mut(&query_id) {
            *target = Some(request);
        }
    }

    pub(super) fn spool_quota(&self, user: &str) -> Option<SpoolQuota> {
        self.quotas.get(&*fold(user)).copied()
    }

    fn set_quota(&mut self, user: &str, bytes: f64) -> SpoolQuota {
        let new = SpoolQuota { user: self.quotas.len() as u32, bytes_per_amp: 0.0 };
        let quota = self.quotas.entry(fold(user).into()).or_insert(new);
        quota.bytes_per_amp = bytes / self.amps;
        *quota
    }
}

/// Why an action found nothing to act on.
#[derive(Debug, thiserror::Error)]
enum Ignored {
    #[error("the request has not arrived")]
    NotArrived,
    #[error("the request is still being parsed")]
    Parsing,
    #[error(transparent)]
    Refused(#[from] CommandError),
}

impl Dispatcher<'_> {
    pub(super) fn carry_out(&mut self, command: &Command) -> Result<(), SimError> {
        let now = self.now.into();
        let all_amps = 0..self.scenario.system.amps();
        let done = match command {
            Command::Release(request) => {
                self.ticket_of(*request).and_then(|id| Ok(self.core.release(now, id)?))
            }
            Command::Abort(request) => self.abort_by_hand(*request),
            Command::Move { request, to } => {
                self.ticket_of(*request).and_then(|id| Ok(self.core.move_to(now, id, to)?))
            }
            Command::Raise(event) => self.core.set_event(now, event, true).map_err(Ignored::from),
            Command::Lower(event) => self.core.set_event(now, event, false).map_err(Ignored::from),
            Command::Activate(rules) => {
                let limits = rules.awt_limits(self.scenario.system.awts_per_amp)?;
                self.network.send(self.now, all_amps, Message::Reserves(limits));
                // The new rules' first sample of CPU use must not reach back before them.
                self.read_cpu();
                self.core.activate(now, rules.clone());
                Ok(())
            }
            Command::Spool { user, limit } => {
                let quota = self.actions.set_quota(user, *limit as f64);
                self.network.send(self.now, all_amps, Message::SpoolLimit(quota));
                let detail = format!("{user} may use {}", ByteSize(*limit).display().si());
                self.output.log(self.now, EventKind::SpoolLimit, None, detail);
                Ok(())
            }
        };
        if let Err(why) = done {
            self.output.log(self.now, EventKind::ActionIgnored, command.target(), why.to_string());
        }
        Ok(())
    }

    fn active_id_of(&self, query_id: u64) -> Result<ActiveId, Ignored> {
        let id = self.actions.targets[&query_id].ok_or(Ignored::NotArrived)?;
        let request = self.active.get(id).ok_or(CommandError::Ended)?;
        let is_aborting = request.run.as_ref().is_some_and(|run| run.abort.is_some());
        if is_aborting { Err(CommandError::Ended.into()) } else { Ok(id) }
    }

    fn ticket_of(&self, query_id: u64) -> Result<RequestId, Ignored> {
        self.active[self.active_id_of(query_id)?].ticket.ok_or(Ignored::Parsing)
    }

    fn abort_by_hand(&mut self, query_id: u64) -> Result<(), Ignored> {
        let id = self.active_id_of(query_id)?;
        if let Some(ticket) = self.active[id].ticket {
            return Ok(self.core.abort(self.now.into(), ticket)?);
        }
        let refusal = Refusal { reason: Reason::Administrator, rule: None };
        self.output.log(self.now, EventKind::Abort, Some(query_id), refusal.to_string());
        self.abort(id, Some(failure(refusal.reason.code(), refusal.to_string())));
        Ok(())
    }
}
