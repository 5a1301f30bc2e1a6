//! How a node follows its batch's leader, and stops following.
//!
//! A follower keeps its own AWTs, spool and use. It has no queued task and no piece still to begin,
//! so nothing but a message can make it differ from the leader.

use super::Node;
use super::common::Common;
use super::leader::{Lead, SharedTime, Then, Turn};
use super::state::Phase;

impl Node {
    /// Says whether the node follows the leader through a step for which it has got its AWTs.
    #[inline]
    pub(super) fn follow(&mut self, lead: &Lead, common: &mut Common) -> bool {
        let is_idle = || self.cpu.is_idle() && self.io.is_idle() && self.awts.queued == 0;
        let is_alike = (self.follows || (lead.is_open && is_idle()))
            && lead.exception.is_none_or(|amp| !self.amps.contains(&amp))
            && common.requests[lead.cohort.key()].on(self.number).service_class
                == lead.service_class;
        if is_alike && !std::mem::replace(&mut self.follows, true) {
            common.leader.followers += 1;
        }
        is_alike
    }

    /// Repeats a turn of the leader. Nothing may be due here before it.
    #[inline]
    pub(super) fn repeat(&mut self, turn: &Turn, common: &mut Common) {
        self.follows = !turn.is_last;
        self.cpu.handed_out_earlier += turn.handed_out;
        for ended in &turn.ended {
            let part = common.requests[ended.cohort.key()].on_mut(self.number);
            part.charge(&ended.cohort, ended.resource, ended.work, self.amps.len());
        }
        self.move_to(turn.now);
        if turn.ends_tasks || self.next == turn.now {
            for ended in turn.ended.iter().rev().filter(|ended| ended.then == Then::Write) {
                self.proceed(ended.cohort, Phase::Write, common);
            }
            self.end_fixed_times(common);
            self.settle(common);
        }
    }

    /// Ends a shared time, when nothing else is due here by then.
    #[inline]
    pub(super) fn end_shared_time(&mut self, shared: &SharedTime, common: &mut Common) {
        self.act(shared.ends, common, |node, common| node.end_fixed_time(shared.cohort, common));
    }

    /// Gives the node a timer of its own for a shared time.
    pub(super) fn take_over_time(&mut self, shared: &SharedTime, common: &mut Common) {
        self.fixed_times.begin(shared.ends, &mut common.steps[shared.cohort.step], shared.cohort);
        self.settle(common);
    }

    /// Makes the node schedule its own tasks from now on. The caller then settles it.
    #[inline]
    pub(super) fn stop_following(&mut self, common: &mut Common) {
        if self.follows {
            self.copy_leader(common);
        }
    }

    fn copy_leader(&mut self, common: &mut Common) {
        self.follows = false;
        let index_of = |key: usize| common.requests[key].on(self.number).index as usize;
        self.cpu.take_over(&common.leader.cpu, index_of);
        self.io.take_over(&common.leader.io, index_of);
        common.leader.lose_follower();
    }
}
