//! Carries out the administrator's actions.

use ampgate::core::{CommandError, Reason, Refusal, RequestId};
use ampgate_dbql::EventKind;
use bytesize::ByteSize;

use super::Dispatcher;
use super::ending::failure;
use crate::model::Command;
use crate::protocol::{ActiveId, Message};

#[derive(Debug, thiserror::Error)]
enum WhyIgnored {
    #[error("the request has not arrived")]
    NotArrived,
    #[error("the request is still being parsed")]
    Parsing,
    #[error(transparent)]
    Refused(#[from] CommandError),
}

impl Dispatcher<'_> {
    pub(super) fn carry_out(&mut self, command: &Command) {
        let now = self.now.into();
        let done = match command {
            Command::Release(request) => {
                self.ticket_of(*request).and_then(|id| Ok(self.core.release(now, id)?))
            }
            Command::Abort(request) => self.abort_by_hand(*request),
            Command::Move { request, to } => {
                self.ticket_of(*request).and_then(|id| Ok(self.core.move_to(now, id, to)?))
            }
            Command::Raise(event) => {
                self.core.set_event(now, event, true).map_err(WhyIgnored::from)
            }
            Command::Lower(event) => {
                self.core.set_event(now, event, false).map_err(WhyIgnored::from)
            }
            Command::Activate(rules) => {
                self.core.activate(now, rules.clone());
                self.has_new_rules = true;
                self.send_capacity();
                // The new rules' first sample must not reach back before them.
                self.read_interval();
                Ok(())
            }
            Command::Spool { user, limit } => {
                let quota = self.actions.set_quota(user, *limit as f64);
                let all_amps = 0..self.scenario.system.amps();
                self.network.send(self.now, all_amps, Message::SpoolLimit(quota));
                let detail = format!("{user} may use {}", ByteSize(*limit).display().si());
                self.output.log(self.now, EventKind::SpoolLimit, None, detail);
                Ok(())
            }
        };
        if let Err(why) = done {
            self.output.log(self.now, EventKind::ActionIgnored, command.target(), why.to_string());
        }
    }

    fn active_id_of(&self, query_id: u64) -> Result<ActiveId, WhyIgnored> {
        let id = self.actions.targets[&query_id].ok_or(WhyIgnored::NotArrived)?;
        let request = self.active.get(id).ok_or(CommandError::Ended)?;
        let is_ending = request.run.as_ref().is_some_and(|run| run.is_ending());
        if is_ending { Err(CommandError::Ended.into()) } else { Ok(id) }
    }

    fn ticket_of(&self, query_id: u64) -> Result<RequestId, WhyIgnored> {
        self.active[self.active_id_of(query_id)?].ticket.ok_or(WhyIgnored::Parsing)
    }

    fn abort_by_hand(&mut self, query_id: u64) -> Result<(), WhyIgnored> {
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
