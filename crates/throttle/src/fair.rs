//! The fair order: each counter serves the flows that wait for it by their weights.
//!
//! A flow's waiters that need the same counters stand in one line, of which only the first is in
//! play. It waits at one counter that blocks it, and that counter's [`Ledger`] says when its turn
//! has come. If another counter blocks it then, it goes on to wait there.
//!
//! A waiter that is sent back from a wider counter to a narrower one has lost a turn, and might
//! lose every later one. From then on it goes through its counters from narrow to wide, and slots
//! are kept for it in those that it has passed. So are the slots of a counter at which its turn has
//! come, while they are still too few. All waiters keep slots in the same order, so none waits for
//! another in a circle, and none passes a counter more than twice.

mod backlogs;
mod gates;
mod ledger;
mod lines;

use std::time::Duration;

use smallvec::SmallVec;

pub(crate) use backlogs::Backlogs;
use gates::{Gate, Stirred, Width};
use ledger::{Hold, Ledger, Nanos, nanos};
use lines::Lines;

use crate::Flow;
use crate::counters::{Claim, Claims, Counters};
use crate::heap::{Heap, Positions};
use crate::ranking::Places;
use crate::slab::Table;

/// A request that is charged to its flow.
#[derive(Debug, Clone, Default)]
struct Member {
    holds: SmallVec<[Hold; 3]>,
    line: u32,
    waits: bool,
}

/// This knows each request by its index among the queue's requests.
#[derive(Debug, Clone, Default)]
pub(crate) struct FairOrder {
    ledger: Ledger,
    gates: Table<Gate>,
    members: Table<Member>,
    lines: Lines,
    waiter_places: Places<u64>,
    stirred: Stirred,
    /// The lines that keep slots.
    keepers: Heap<()>,
    keeper_positions: Positions,
}

impl FairOrder {
    /// Returns false if [`Self::next_to_start`] is sure to find nobody.
    #[inline]
    pub(crate) fn may_fit(&self) -> bool {
        self.stirred.first().is_some()
    }

    /// Charges a running request to its flow from now on.
    pub(crate) fn add_running(&mut self, now: Duration, index: u32, flow: Flow, claims: &[Claim]) {
        claims.iter().for_each(|claim| _ = self.gates.reach(claim.counter));
        self.join(index, flow, claims);
        self.charge(nanos(now), index);
    }

    /// Begins a period at each counter of which the waiter with these claims is the only one.
    pub(crate) fn begin_periods<K>(
        &mut self,
        now: Duration,
        claims: &[Claim],
        counters: &Counters<K>,
    ) {
        for claim in claims.iter().filter(|claim| counters[claim.counter].waiting == 1) {
            let period = self.ledger.begin_period(nanos(now), claim.counter);
            self.gates.reach(claim.counter).width = Width::new(claim.counter, period, counters);
        }
    }

    /// Adds a waiter for which the periods have begun. `claims` must not be empty.
    pub(crate) fn add_waiter<K>(
        &mut self,
        now: Duration,
        (index, arrival): (u32, u64),
        flow: Flow,
        claims: &[Claim],
        counters: &mut Counters<K>,
    ) {
        claims.iter().for_each(|claim| self.ledger.note_waiter(claim.counter, flow));
        let line = self.join(index, flow, claims);
        self.members[index].waits = true;
        let is_first = self.lines[line].waiters.first().is_none_or(|first| arrival < first.0);
        if is_first {
            self.stop_keeping(now, line, counters);
        }
        self.lines[line].waiters.set(index, Some(arrival), &mut self.waiter_places);
        if is_first {
            self.place_first(now, line, counters);
        }
    }

    /// Turns a waiter that has just taken its counters into a running request.
    pub(crate) fn start<K>(&mut self, now: Duration, index: u32, counters: &mut Counters<K>) {
        let line = self.leave_line(now, index, counters);
        self.charge(nanos(now), index);
        if let Some(line) = line {
            self.place_first(now, line, counters);
        }
    }

    /// Forgets a waiter, or a running request that has just given back its counters.
    pub(crate) fn remove<K>(&mut self, now: Duration, index: u32, counters: &mut Counters<K>) {
        if let Some(line) = self.leave_line(now, index, counters) {
            self.place_first(now, line, counters);
        }
        let Member { holds, line, .. } = &mut self.members[index];
        for &hold in holds.iter() {
            self.ledger.close(nanos(now), hold);
            let gate = &self.gates[hold.counter];
            if hold.is_held && gate.lines > 0 {
                self.stirred.stir(hold.counter, gate, counters);
            }
        }
        holds.clear();
        self.lines.leave(*line);
    }

    /// Lets the lines take their turns until a waiter has all its counters, and returns it.
    pub(crate) fn next_to_start<K>(
        &mut self,
        now: Duration,
        counters: &mut Counters<K>,
    ) -> Option<u32> {
        loop {
            let counter = self.stirred.first()?;
            let called = self.gates[counter].called;
            let line = called.or_else(|| self.ledger.first_line(nanos(now), counter));
            let has_turn = |&line: &u32| {
                let holds = self.members[self.first_of(line)].holds.iter();
                let mut here = holds.filter(|hold| hold.counter == counter);
                here.all(|hold| self.fits(counter, hold.weight.min(1), counters))
            };
            match line.filter(has_turn) {
                Some(line) if self.take_turn(now, line, counters) => {
                    return Some(self.first_of(line));
                }
                Some(_) if self.gates[counter].called.is_none() => {}
                _ => self.stirred.remove(counter),
            }
        }
    }

    /// Takes up the new capacities of the `changed` counters, which are sorted. That may change the
    /// order in which slots must be kept, so the waiters that keep some and need one begin again.
    pub(crate) fn limits_changed<K>(
        &mut self,
        now: Duration,
        changed: &[u32],
        counters: &mut Counters<K>,
    ) {
        for &counter in changed.iter().filter(|&&counter| counters[counter].waiting > 0) {
            let width = &mut self.gates[counter].width;
            *width = width.updated(counter, counters);
        }
        let has_changed = |(counter, _): &(u32, u32)| changed.binary_search(counter).is_ok();
        let needs_it = |&line: &u32| self.lines[line].accounts.iter().any(has_changed);
        let mut keepers: Vec<_> = self.keepers.members().filter(needs_it).collect();
        keepers.sort_unstable_by_key(|&line| self.lines[line].waiters.first());
        for &line in &keepers {
            self.stop_keeping(now, line, counters);
        }
        for &counter in changed {
            if counters[counter].waiting > 0 {
                self.update_gate(now, counter, counters);
            }
        }
        for line in keepers {
            self.place_first(now, line, counters);
        }
    }

    /// Whether a waiter has passed this counter, which keeps slots for it.
    pub(crate) fn keeps(&self, index: u32, counter: u32) -> bool {
        self.members[index].holds.iter().any(|hold| hold.counter == counter && hold.is_held)
    }

    /// Opens a request's holds, and returns its line.
    fn join(&mut self, index: u32, flow: Flow, claims: &[Claim]) -> u32 {
        if !claims.is_sorted_by_key(|claim| claim.counter) {
            let mut sorted = Claims::from_slice(claims);
            sorted.sort_unstable_by_key(|claim| claim.counter);
            return self.join(index, flow, &sorted);
        }
        let member = self.members.reach(index);
        member.line = self.lines.join(flow, claims, &mut self.ledger);
        for (&(_, account), &claim) in self.lines[member.line].accounts.iter().zip(claims) {
            member.holds.push(self.ledger.open(account, claim));
        }
        member.line
    }

    fn charge(&mut self, now: Nanos, index: u32) {
        for hold in &mut self.members[index].holds {
            // A request that is forced past other lines must not move their clock.
            if self.gates[hold.counter].lines == 0 {
                self.ledger.note_turn(now, hold.account);
            }
            self.ledger.take(now, hold);
        }
    }

    fn first_of(&self, line: u32) -> u32 {
        self.lines[line].waiters.first().expect("a line has a waiter").1
    }

    /// Takes a request out of its line, if it waits. Returns the line if the request was its first.
    fn leave_line<K>(
        &mut self,
        now: Duration,
        index: u32,
        counters: &mut Counters<K>,
    ) -> Option<u32> {
        let member = &mut self.members[index];
        let line = std::mem::take(&mut member.waits).then_some(member.line)?;
        let was_first = self.first_of(line) == index;
        if was_first {
            self.stop_keeping(now, line, counters);
        }
        self.lines[line].waiters.set(index, None, &mut self.waiter_places);
        was_first.then_some(line)
    }

    /// Makes a line's first waiter wait at the widest counter that blocks it, where it keeps
    /// nothing. A line that is left empty waits nowhere.
    fn place_first<K>(&mut self, now: Duration, line: u32, counters: &mut Counters<K>) {
        let Some((_, first)) = self.lines[line].waiters.first() else {
            return self.move_line(now, line, None, counters);
        };
        let mut widest = None;
        for hold in &self.members[first].holds {
            let rank = (self.blocks(line, hold, counters), &self.gates[hold.counter].width);
            if widest.is_none_or(|(best, _)| rank > best) {
                widest = Some((rank, hold));
            }
        }
        self.move_line(now, line, widest.map(|(_, &hold)| hold), counters);
    }

    /// Acts on a line whose turn has come. Returns whether its first waiter can start.
    fn take_turn<K>(&mut self, now: Duration, line: u32, counters: &mut Counters<K>) -> bool {
        let (here, account) = self.lines[line].at.expect("the line waits");
        if self.gates[here].called.is_none() {
            self.ledger.note_turn(nanos(now), account);
        }
        let first = self.first_of(line);
        // A request that was forced to start may have taken the slots that were kept.
        let is_taken = |hold: &Hold| hold.is_held && !self.fits(hold.counter, 0, counters);
        if self.members[first].holds.iter().any(is_taken) {
            self.stop_keeping(now, line, counters);
        }

        let blocks = |hold: &&Hold| match hold.counter == here {
            true => !self.fits(here, hold.weight, counters),
            false => !hold.is_held && self.blocks(line, hold, counters),
        };
        let blocking = || self.members[first].holds.iter().filter(blocks).copied();
        let width = |hold: &Hold| self.width(hold.counter);
        let Some(narrowest) = blocking().min_by_key(width) else { return true };
        let widest = blocking().max_by_key(width).unwrap_or(narrowest);
        let own_width = self.width(here);
        if !self.lines[line].keeps && width(&narrowest) >= own_width && widest.counter != here {
            self.move_line(now, line, Some(widest), counters);
            return false;
        }
        self.keep_below(now, line, width(&narrowest), counters);
        self.move_line(now, line, Some(narrowest), counters);
        self.gates[here].called = (narrowest.counter == here).then_some(line);
        false
    }

    /// Keeps slots for a line's first waiter in its counters that are narrower than `width`.
    fn keep_below<K>(
        &mut self,
        now: Duration,
        line: u32,
        width: Width,
        counters: &mut Counters<K>,
    ) {
        self.lines[line].keeps = true;
        self.keepers.set(line, Some(()), &mut self.keeper_positions);
        let first = self.first_of(line);
        for at in 0..self.members[first].holds.len() {
            let hold = self.members[first].holds[at];
            if !hold.is_held && self.width(hold.counter) < width {
                self.ledger.take(nanos(now), &mut self.members[first].holds[at]);
                self.gates[hold.counter].kept += u64::from(hold.weight);
                self.update_gate(now, hold.counter, counters);
            }
        }
    }

    /// Frees the slots that are kept for a line's first waiter.
    #[inline]
    fn stop_keeping<K>(&mut self, now: Duration, line: u32, counters: &mut Counters<K>) {
        if std::mem::take(&mut self.lines[line].keeps) {
            self.free_kept(now, line, counters);
        }
    }

    #[inline(never)]
    fn free_kept<K>(&mut self, now: Duration, line: u32, counters: &mut Counters<K>) {
        self.keepers.set(line, None, &mut self.keeper_positions);
        let first = self.first_of(line);
        for at in 0..self.members[first].holds.len() {
            let hold = &mut self.members[first].holds[at];
            let (counter, gate) = (hold.counter, &mut self.gates[hold.counter]);
            gate.called.take_if(|called| *called == line);
            if hold.is_held {
                self.ledger.give_back(nanos(now), hold);
                gate.kept -= u64::from(hold.weight);
            }
            self.update_gate(now, counter, counters);
        }
    }

    /// Makes a line wait at the counter of `to`, or nowhere.
    fn move_line<K>(
        &mut self,
        now: Duration,
        line: u32,
        to: Option<Hold>,
        counters: &mut Counters<K>,
    ) {
        let to = to.map(|hold| (hold.counter, hold.account));
        let from = std::mem::replace(&mut self.lines[line].at, to);
        if let Some((counter, account)) = from.filter(|_| from != to) {
            self.ledger.set_line(nanos(now), account, line, None);
            self.gates[counter].lines -= 1;
            self.update_gate(now, counter, counters);
        }
        if let Some((counter, account)) = to {
            let arrival = self.lines[line].waiters.first().map(|(arrival, _)| arrival);
            self.ledger.set_line(nanos(now), account, line, arrival);
            self.gates[counter].lines += u32::from(from != to);
            self.update_gate(now, counter, counters);
        }
    }

    /// Tells a counter what it may give to arrivals, and has its lines looked at again.
    fn update_gate<K>(&mut self, now: Duration, counter: u32, counters: &mut Counters<K>) {
        let gate = &self.gates[counter];
        counters[counter].withhold(now, if gate.lines > 0 { u64::MAX } else { gate.kept });
        self.stirred.stir(counter, gate, counters);
    }

    /// Whether a counter has too few free slots for a line's first waiter, or has other lines.
    fn blocks<K>(&self, line: u32, hold: &Hold, counters: &Counters<K>) -> bool {
        let is_here = self.lines[line].at.is_some_and(|(counter, _)| counter == hold.counter);
        self.gates[hold.counter].lines > u32::from(is_here)
            || !self.fits(hold.counter, hold.weight, counters)
    }

    fn fits<K>(&self, counter: u32, weight: u32, counters: &Counters<K>) -> bool {
        self.gates[counter].fits(&counters[counter], weight)
    }

    fn width(&self, counter: u32) -> Width {
        self.gates[counter].width
    }
}
