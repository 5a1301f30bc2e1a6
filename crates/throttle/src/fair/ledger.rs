//! How much of each counter each flow has had, and so whose turn comes next.
//!
//! A flow's *service* at a counter is the slots that it has held, times how long, over its weight.
//! Its *rank* adds what its running requests are expected to use yet, and the least rank goes next.
//! The counter's *clock* is the service of the flow that last had its turn. A flow that begins to
//! wait is brought up to the clock, so that idle time earns no credit.
//!
//! All of this counts within one *period*, which lasts while some request waits for the counter.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;

use crate::Flow;
use crate::counters::Claim;
use crate::heap::{Heap, Positions};
use crate::slab::{Slab, Table};

pub(super) type Nanos = u64;

/// Slots times nanoseconds over weight, in units of `1 / SCALE`.
type Service = i128;

const SCALE: i128 = 1 << 16;

/// A mean moves this part of the way towards each new sample.
const MEAN_STEP: u64 = 4;

pub(super) fn nanos(time: Duration) -> Nanos {
    time.as_nanos().try_into().unwrap_or(Nanos::MAX)
}

/// One request's claim on one counter.
#[derive(Debug, Clone, Copy)]
pub(super) struct Hold {
    pub(super) counter: u32,
    pub(super) weight: u32,
    pub(super) account: u32,
    /// Since when the request holds the slots, or they are kept for it.
    since: Option<Nanos>,
}

impl Hold {
    pub(super) fn is_held(&self) -> bool {
        self.since.is_some()
    }
}

/// One flow's use of one counter. It is open while the flow holds the counter or waits for it.
#[derive(Debug, Clone, Default)]
struct Account {
    counter: u32,
    flow: Flow,
    holds: u32,
    /// The weight that the flow holds.
    held: u64,
    usage: Usage,
    /// The flow's lines that wait at the counter, by the arrival of their first waiters.
    lines: Heap<u64>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Usage {
    period: u64,
    /// The service that the flow counts as having had, without having used it.
    base: Service,
    /// The slots times nanoseconds of the holds that have ended.
    ended: i128,
    /// The sum of each present hold's weight times its start.
    starts: i128,
    mean_run: Option<Nanos>,
}

/// What the flows at one counter have in common.
#[derive(Debug, Clone, Default)]
struct Book {
    period: u64,
    began: Nanos,
    clock: Service,
    mean_run: Option<Nanos>,
    /// The least weight of a flow that has waited here in this period.
    lightest: u32,
    /// How many open accounts have each weight.
    weights: BTreeMap<u32, u64>,
    /// The closed accounts that are kept until the clock has reached their service.
    ahead: Heap<Service>,
    /// The accounts that have lines, by rank and then by arrival. Time only raises a rank, so these
    /// are lower bounds, and only the first needs to be brought up to date.
    waiting: Heap<(Service, u64)>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Ledger {
    books: Table<Book>,
    accounts: Slab<Account>,
    by_flow: HashMap<(u32, Flow), u32>,
    account_positions: Positions,
    line_positions: Positions,
    periods: u64,
}

impl Ledger {
    /// Wipes a counter's record, because a request waits for it and none did before.
    pub(super) fn begin_period(&mut self, now: Nanos, counter: u32) {
        self.periods += 1;
        let book = self.books.reach(counter);
        (book.period, book.began) = (self.periods, now);
        (book.clock, book.mean_run, book.lightest) = (0, None, u32::MAX);
        self.forget_up_to(counter, Service::MAX);
    }

    /// Returns the number of a counter's period, which no other counter's has.
    pub(super) fn period(&self, counter: u32) -> u64 {
        self.books[counter].period
    }

    /// Notes that a request of this flow waits and needs the counter, wherever its line stands.
    pub(super) fn note_waiter(&mut self, counter: u32, flow: Flow) {
        let book = &mut self.books[counter];
        book.lightest = book.lightest.min(flow.weight.get());
    }

    /// Returns a hold that holds nothing yet, and opens the flow's account if it has none.
    pub(super) fn open(&mut self, flow: Flow, Claim { counter, weight }: Claim) -> Hold {
        let book = self.books.reach(counter);
        let account = *self.by_flow.entry((counter, flow)).or_insert_with(|| {
            let id = self.accounts.take(Account::default);
            let account = &mut self.accounts[id];
            let Book { period, mean_run, .. } = *book;
            (account.counter, account.flow) = (counter, flow);
            account.usage = Usage { period, base: book.floor(flow), mean_run, ..Usage::default() };
            id
        });
        if self.accounts[account].holds == 0 {
            *book.weights.entry(flow.weight.get()).or_default() += 1;
            book.ahead.set(account, None, &mut self.account_positions);
        }
        self.accounts[account].holds += 1;
        Hold { counter, weight, account, since: None }
    }

    /// Drops a hold that holds nothing, and with the last one closes the account.
    ///
    /// The flow could come back as a new one, so what it has had beyond the clock is shared out
    /// among all the flows. Otherwise a stream of new flows would hold the clock still for ever.
    ///
    /// While a heavier flow uses the counter, the account is also kept. A light flow that sends one
    /// request at a time would otherwise get every other turn.
    pub(super) fn close(&mut self, now: Nanos, hold: Hold) {
        let (account, book) = self.current(hold.account);
        account.holds -= 1;
        if account.holds > 0 {
            return;
        }
        let (flow, weight) = (account.flow, account.flow.weight.get());
        let service = account.service(now);
        let lead = service - book.floor(flow);
        if lead > 0 {
            let weights = book.weights.iter().map(|(&each, &count)| u64::from(each) * count);
            book.clock += lead * i128::from(weight) / i128::from(weights.sum::<u64>()) + 1;
        }
        let is_outweighed = book.weights.last_key_value().is_some_and(|(&most, _)| most > weight);
        match book.weights.get_mut(&weight) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = book.weights.remove(&weight),
        }
        let clock = book.clock;
        match is_outweighed {
            true => {
                let ahead = &mut self.books[hold.counter].ahead;
                ahead.set(hold.account, Some(service), &mut self.account_positions);
            }
            false => self.forget(hold.account),
        }
        let is_unused = self.books[hold.counter].weights.is_empty();
        self.forget_up_to(hold.counter, if is_unused { Service::MAX } else { clock });
    }

    /// Forgets a counter's closed accounts that have had no more than this service.
    fn forget_up_to(&mut self, counter: u32, most: Service) {
        while let Some((_, id)) = self.books[counter].ahead.first().filter(|it| it.0 <= most) {
            self.books[counter].ahead.set(id, None, &mut self.account_positions);
            self.forget(id);
        }
    }

    fn forget(&mut self, id: u32) {
        let Account { counter, flow, .. } = self.accounts[id];
        self.by_flow.remove(&(counter, flow));
        self.accounts.free(id);
    }

    /// Begins to charge a hold's slots.
    pub(super) fn take(&mut self, now: Nanos, hold: &mut Hold) {
        let (account, _) = self.current(hold.account);
        hold.since = Some(now);
        account.held += u64::from(hold.weight);
        account.usage.starts += i128::from(hold.weight) * i128::from(now);
    }

    /// Stops charging a hold's slots. Returns for how much of this period they were held.
    pub(super) fn give_back(&mut self, now: Nanos, hold: &mut Hold) -> Nanos {
        let (account, book) = self.current(hold.account);
        let since = hold.since.take().expect("the slots are held").max(book.began);
        // A request that takes no time still uses a turn.
        let time = now.saturating_sub(since).max(1);
        account.held -= u64::from(hold.weight);
        account.usage.starts -= i128::from(hold.weight) * i128::from(since);
        account.usage.ended += i128::from(hold.weight) * i128::from(time);
        self.rerank(now, hold.account);
        time
    }

    /// Gives back the slots of a request that ran, and learns how long requests run.
    pub(super) fn end_run(&mut self, now: Nanos, hold: &mut Hold) {
        let time = self.give_back(now, hold);
        let (account, book) = self.current(hold.account);
        for mean in [&mut account.usage.mean_run, &mut book.mean_run] {
            *mean = Some(mean.map_or(time, |mean| mean - mean / MEAN_STEP + time / MEAN_STEP));
        }
        self.rerank(now, hold.account);
    }

    /// Moves the counter's clock up to the service of a flow whose turn has come.
    pub(super) fn note_turn(&mut self, now: Nanos, account: u32) {
        let (account, book) = self.current(account);
        book.clock = book.clock.max(account.service(now));
    }

    /// Makes a line wait in an account with its first waiter's arrival, or takes it out.
    pub(super) fn set_line(&mut self, now: Nanos, id: u32, line: u32, arrival: Option<u64>) {
        let (account, book) = self.current(id);
        if account.lines.first().is_none() {
            account.usage.base += (book.floor(account.flow) - account.rank(now)).max(0);
        }
        self.accounts[id].lines.set(line, arrival, &mut self.line_positions);
        self.rerank(now, id);
    }

    /// Returns the line whose turn is next at a counter.
    pub(super) fn first_line(&mut self, now: Nanos, counter: u32) -> Option<u32> {
        loop {
            let ((rank, _), id) = self.books[counter].waiting.first()?;
            if self.accounts[id].rank(now) <= rank {
                return self.accounts[id].lines.first().map(|(_, line)| line);
            }
            self.rerank(now, id);
        }
    }

    fn rerank(&mut self, now: Nanos, id: u32) {
        let account = &self.accounts[id];
        let rank = account.lines.first().map(|(arrival, _)| (account.rank(now), arrival));
        self.books[account.counter].waiting.set(id, rank, &mut self.account_positions);
    }

    /// Returns an account and its counter's book, after wiping what is left of an earlier period.
    fn current(&mut self, id: u32) -> (&mut Account, &mut Book) {
        let account = &mut self.accounts[id];
        let book = &mut self.books[account.counter];
        if account.usage.period != book.period {
            let starts = i128::from(account.held) * i128::from(book.began);
            account.usage = Usage { period: book.period, starts, ..Usage::default() };
        }
        (account, book)
    }
}

impl Book {
    /// Returns the least rank with which a flow begins to wait. This is just ahead of the clock.
    /// A heavier flow is further ahead, by the turns that it has to one of the lightest flow's.
    fn floor(&self, flow: Flow) -> Service {
        let turn = |weight| per_weight(self.mean_run.unwrap_or(1).into(), weight);
        let weight = flow.weight.get();
        self.clock - 1 - (turn(self.lightest.clamp(1, weight)) - turn(weight))
    }
}

impl Account {
    /// Returns the slots times nanoseconds of the present holds.
    fn in_progress(&self, now: Nanos) -> i128 {
        i128::from(self.held) * i128::from(now) - self.usage.starts
    }

    fn service(&self, now: Nanos) -> Service {
        self.with(self.in_progress(now))
    }

    /// A running request is expected to go on for its flow's mean time, or for as long again as it
    /// has run. Without this, a flow of long requests would take every slot before it paid for one.
    fn rank(&self, now: Nanos) -> Service {
        let so_far = self.in_progress(now);
        let usual = i128::from(self.held) * i128::from(self.usage.mean_run.unwrap_or(1));
        self.with(so_far + so_far.max(usual))
    }

    fn with(&self, more: i128) -> Service {
        self.usage.base + per_weight(self.usage.ended + more, self.flow.weight.get())
    }
}

fn per_weight(slot_nanos: i128, weight: u32) -> Service {
    // Dividing 128 bits takes several times as long as dividing 64, which are nearly always enough.
    let scaled = slot_nanos * SCALE;
    match i64::try_from(scaled) {
        Ok(scaled) => (scaled / i64::from(weight)).into(),
        Err(_) => scaled / i128::from(weight),
    }
}
