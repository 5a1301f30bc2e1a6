//! How much of each counter each flow has had, and so whose turn comes next.
//!
//! A flow's *service* at a counter is the slots that it has held, times how long, over its weight.
//! Its *rank* adds what its running requests are expected to use yet, and the least rank goes next.
//! The counter's *clock* is the service of the flow that last had its turn. A flow that begins to
//! wait is brought up to the clock, so that idle time earns no credit.
//!
//! All of this counts within one *period*, which lasts while some request waits for the counter.

use std::time::Duration;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::Flow;
use crate::counters::Claim;
use crate::heap::{Heap, Positions};
use crate::ranking::{Places, Ranking};
use crate::slab::{Slab, Table};

pub(super) type Nanos = u64;

/// Slots times nanoseconds over weight, in units of `1 / SCALE`.
type Service = i128;

const SCALE: i128 = 1 << 16;

/// A mean moves this part of the way towards each new sample.
const MEAN_STEP: u64 = 4;

#[inline]
pub(super) fn nanos(time: Duration) -> Nanos {
    time.as_secs().saturating_mul(1_000_000_000).saturating_add(time.subsec_nanos().into())
}

/// One request's claim on one counter.
#[derive(Debug, Clone, Copy)]
pub(super) struct Hold {
    pub(super) counter: u32,
    pub(super) weight: u32,
    pub(super) account: u32,
    /// Whether the request holds the slots, or they are kept for it.
    pub(super) is_held: bool,
    /// Since when they are held, if they are.
    since: Nanos,
}

/// One flow's use of one counter. It is open while the flow holds the counter or waits for it.
#[derive(Debug, Clone, Default)]
struct Account {
    counter: u32,
    flow: Flow,
    holds: u32,
    /// How many lines know the account by its id. It keeps that id for as long as any does.
    links: u32,
    /// Whether `usage` counts. If not, the flow is a new one when it opens the account.
    is_remembered: bool,
    /// The weight that the flow holds.
    held: u64,
    usage: Usage,
    /// The flow's lines that wait at the counter, by the arrival of their first waiters.
    lines: Ranking<u64>,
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
    /// The weights of the open accounts.
    weights: Weights,
    /// The closed accounts that are kept until the clock has reached their service.
    ahead: Heap<Service>,
    /// The accounts that have lines, by rank and then by arrival. Time only raises a rank, so these
    /// are lower bounds, and only the first needs to be brought up to date.
    waiting: Ranking<(Service, u64)>,
}

/// Some weights in ascending order, each with how often it occurs. Few of them differ.
#[derive(Debug, Clone, Default)]
struct Weights(SmallVec<[(u32, u32); 2]>);

#[derive(Debug, Clone, Default)]
pub(super) struct Ledger {
    books: Table<Book>,
    accounts: Slab<Account>,
    by_flow: HashMap<(u32, Flow), u32>,
    ahead_positions: Positions,
    account_places: Places<(Service, u64)>,
    line_places: Places<u64>,
    periods: u64,
}

impl Ledger {
    /// Wipes a counter's record, because a request waits for it and none did before. Returns the
    /// number of the period, which no other has.
    pub(super) fn begin_period(&mut self, now: Nanos, counter: u32) -> u64 {
        self.periods += 1;
        let book = self.books.reach(counter);
        (book.period, book.began) = (self.periods, now);
        (book.clock, book.mean_run, book.lightest) = (0, None, u32::MAX);
        self.forget_up_to(counter, Service::MAX);
        self.periods
    }

    /// Notes that a request of this flow waits and needs the counter, wherever its line stands.
    pub(super) fn note_waiter(&mut self, counter: u32, flow: Flow) {
        let book = &mut self.books[counter];
        book.lightest = book.lightest.min(flow.weight.get());
    }

    /// Returns the id of a flow's account at a counter. It is valid until [`Self::unlink`].
    pub(super) fn link(&mut self, counter: u32, flow: Flow) -> u32 {
        self.books.reach(counter);
        let id = *self.by_flow.entry((counter, flow)).or_insert_with(|| {
            let id = self.accounts.take(Account::default);
            (self.accounts[id].counter, self.accounts[id].flow) = (counter, flow);
            id
        });
        self.accounts[id].links += 1;
        id
    }

    pub(super) fn unlink(&mut self, id: u32) {
        self.accounts[id].links -= 1;
        self.drop_if_unused(id);
    }

    /// Returns a hold that holds nothing yet, and opens the account if it is closed.
    #[inline(always)]
    pub(super) fn open(&mut self, id: u32, Claim { counter, weight }: Claim) -> Hold {
        let (account, book) = (&mut self.accounts[id], &mut self.books[counter]);
        if account.holds == 0 {
            book.weights.add(account.flow.weight.get());
            if std::mem::replace(&mut account.is_remembered, true) {
                book.ahead.set(id, None, &mut self.ahead_positions);
            } else {
                let (base, Book { period, mean_run, .. }) = (book.floor(account.flow), book);
                account.usage =
                    Usage { period: *period, base, mean_run: *mean_run, ..Usage::default() };
            }
        }
        account.holds += 1;
        Hold { counter, weight, account: id, is_held: false, since: 0 }
    }

    /// Drops a hold, and with the last one closes the account. A hold that is held is that of a
    /// request that ran, from which the account learns how long requests run.
    ///
    /// The flow could come back as a new one, so what it has had beyond the clock is shared out
    /// among all the flows. Otherwise a stream of new flows would hold the clock still for ever.
    ///
    /// While a heavier flow uses the counter, the account is also kept. A light flow that sends one
    /// request at a time would otherwise get every other turn.
    #[inline]
    pub(super) fn close(&mut self, now: Nanos, hold: Hold) {
        let (account, book) = self.current(hold.account);
        if hold.is_held {
            let time = account.give_back(now, book.began, hold);
            for mean in [&mut account.usage.mean_run, &mut book.mean_run] {
                *mean = Some(mean.map_or(time, |mean| mean - mean / MEAN_STEP + time / MEAN_STEP));
            }
        }
        account.holds -= 1;
        if account.holds > 0 {
            if hold.is_held && !account.lines.is_empty() {
                self.rerank(now, hold.account);
            }
            return;
        }
        let (flow, weight) = (account.flow, account.flow.weight.get());
        let service = account.service(now);
        let lead = service - book.floor(flow);
        if lead > 0 {
            book.clock += divide(lead * i128::from(weight), book.weights.sum()) + 1;
        }
        let is_outweighed = book.weights.greatest() > Some(weight);
        book.weights.remove(weight);
        let most = if book.weights.greatest().is_some() { book.clock } else { Service::MAX };
        account.is_remembered = is_outweighed;
        if is_outweighed || book.ahead.len() > 0 {
            let (ahead, kept) =
                (&mut self.books[hold.counter].ahead, is_outweighed.then_some(service));
            ahead.set(hold.account, kept, &mut self.ahead_positions);
            self.forget_up_to(hold.counter, most);
        }
    }

    /// Forgets a counter's closed accounts that have had no more than this service.
    #[inline(never)]
    fn forget_up_to(&mut self, counter: u32, most: Service) {
        while let Some((_, id)) = self.books[counter].ahead.first().filter(|it| it.0 <= most) {
            self.books[counter].ahead.set(id, None, &mut self.ahead_positions);
            self.accounts[id].is_remembered = false;
            self.drop_if_unused(id);
        }
    }

    fn drop_if_unused(&mut self, id: u32) {
        if let Account { counter, flow, links: 0, is_remembered: false, .. } = self.accounts[id] {
            self.by_flow.remove(&(counter, flow));
            self.accounts.free(id);
        }
    }

    /// Begins to charge a hold's slots.
    #[inline]
    pub(super) fn take(&mut self, now: Nanos, hold: &mut Hold) {
        let (account, _) = self.current(hold.account);
        (hold.is_held, hold.since) = (true, now);
        account.held += u64::from(hold.weight);
        account.usage.starts += i128::from(hold.weight) * i128::from(now);
    }

    /// Stops charging the slots that were kept for a waiter.
    pub(super) fn give_back(&mut self, now: Nanos, hold: &mut Hold) {
        let (account, book) = self.current(hold.account);
        account.give_back(now, book.began, *hold);
        hold.is_held = false;
        self.rerank(now, hold.account);
    }

    /// Moves the counter's clock up to the service of a flow whose turn has come.
    #[inline]
    pub(super) fn note_turn(&mut self, now: Nanos, account: u32) {
        let (account, book) = self.current(account);
        book.clock = book.clock.max(account.service(now));
    }

    /// Makes a line wait in an account with its first waiter's arrival, or takes it out.
    pub(super) fn set_line(&mut self, now: Nanos, id: u32, line: u32, arrival: Option<u64>) {
        let (account, book) = self.current(id);
        if account.lines.is_empty() {
            account.usage.base += (book.floor(account.flow) - account.rank(now)).max(0);
        }
        self.accounts[id].lines.set(line, arrival, &mut self.line_places);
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
        self.books[account.counter].waiting.set(id, rank, &mut self.account_places);
    }

    /// Returns an account and its counter's book, after wiping what is left of an earlier period.
    #[inline]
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
    #[inline]
    fn floor(&self, flow: Flow) -> Service {
        let turn = |weight| per_weight(self.mean_run.unwrap_or(1).into(), weight);
        let (weight, lightest) = (flow.weight.get(), self.lightest.max(1));
        self.clock - 1 - if lightest < weight { turn(lightest) - turn(weight) } else { 0 }
    }
}

impl Weights {
    #[inline]
    fn add(&mut self, weight: u32) {
        let at = self.0.iter().take_while(|&&(each, _)| each < weight).count();
        match self.0.get_mut(at) {
            Some((each, count)) if *each == weight => *count += 1,
            _ => self.0.insert(at, (weight, 1)),
        }
    }

    #[inline]
    fn remove(&mut self, weight: u32) {
        let at = self.0.iter().take_while(|&&(each, _)| each < weight).count();
        match &mut self.0[at] {
            (_, count @ 2..) => *count -= 1,
            _ => _ = self.0.remove(at),
        }
    }

    fn greatest(&self) -> Option<u32> {
        self.0.last().map(|&(weight, _)| weight)
    }

    fn sum(&self) -> u64 {
        self.0.iter().map(|&(weight, count)| u64::from(weight) * u64::from(count)).sum()
    }
}

impl Account {
    /// Ends a hold. Returns how long it has lasted within the period, which `began` then.
    #[inline]
    fn give_back(&mut self, now: Nanos, began: Nanos, hold: Hold) -> Nanos {
        let since = hold.since.max(began);
        // A request that takes no time still uses a turn.
        let time = now.saturating_sub(since).max(1);
        self.held -= u64::from(hold.weight);
        self.usage.starts -= i128::from(hold.weight) * i128::from(since);
        self.usage.ended += i128::from(hold.weight) * i128::from(time);
        time
    }

    /// Returns the slots times nanoseconds of the present holds.
    fn in_progress(&self, now: Nanos) -> i128 {
        i128::from(self.held) * i128::from(now) - self.usage.starts
    }

    #[inline(always)]
    fn service(&self, now: Nanos) -> Service {
        self.with(if self.held == 0 { 0 } else { self.in_progress(now) })
    }

    /// A running request is expected to go on for its flow's mean time, or for as long again as it
    /// has run. Without this, a flow of long requests would take every slot before it paid for one.
    #[inline(always)]
    fn rank(&self, now: Nanos) -> Service {
        if self.held == 0 {
            return self.with(0);
        }
        let so_far = self.in_progress(now);
        let usual = i128::from(self.held) * i128::from(self.usage.mean_run.unwrap_or(1));
        self.with(so_far + so_far.max(usual))
    }

    fn with(&self, more: i128) -> Service {
        self.usage.base + per_weight(self.usage.ended + more, self.flow.weight.get())
    }
}

#[inline]
fn per_weight(slot_nanos: i128, weight: u32) -> Service {
    if slot_nanos == 0 { 0 } else { divide(slot_nanos * SCALE, weight.into()) }
}

/// Dividing 128 bits takes several times as long as dividing 64, which are nearly always enough.
#[inline]
fn divide(amount: i128, by: u64) -> i128 {
    match u64::try_from(amount) {
        Ok(amount) => (amount / by).into(),
        Err(_) => amount / i128::from(by),
    }
}
