//! What it costs to drop a permit, and so to start the next waiter, as the queue grows.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use ampgate::live::Admit;
use ampgate::{Manager, Permit, Query, Ruleset, Session, Source};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const SLOTS: usize = 8;
const RELEASES: usize = 200_000;

/// How the user of the next arrival is chosen.
#[derive(Clone, Copy)]
pub enum Order {
    InTurn,
    /// This is the worst case for the processor's caches.
    Random,
}

/// Enough sessions for a queue of a given length.
pub struct Crowd {
    waiters: usize,
    sessions: Vec<Session>,
    order: Order,
}

/// All slots are taken, and each request that ends is replaced by an arrival.
pub struct Queue<'a> {
    crowd: &'a Crowd,
    last_user: usize,
    random: Xoshiro256PlusPlus,
    running: Vec<Permit<'a>>,
    waiting: VecDeque<Admit<'a>>,
}

impl Crowd {
    /// With `users`, each of them also has a limit of one. There are no more users than waiters.
    pub fn new(waiters: usize, users: Option<usize>, order: Order) -> Self {
        let mut rules = format!("[[throttle]]\nname = 'System'\nlimit = {SLOTS}\n");
        if users.is_some() {
            rules += "[[throttle]]\nname = 'PerUser'\nper = 'user'\nlimit = 1\n";
        }
        let manager = Manager::new(Ruleset::from_toml(&rules).unwrap());
        let log_on = |n| manager.log_on(Source::user(format!("user{n}"))).unwrap();
        Self {
            waiters,
            order,
            sessions: (0..users.unwrap_or(1).min(waiters)).map(log_on).collect(),
        }
    }

    pub fn queue(&self) -> Queue<'_> {
        let mut queue = Queue {
            crowd: self,
            last_user: 0,
            random: Xoshiro256PlusPlus::seed_from_u64(1),
            running: Vec::new(),
            waiting: VecDeque::new(),
        };
        while queue.waiting.len() < self.waiters {
            queue.arrive();
        }
        queue
    }
}

impl<'a> Queue<'a> {
    /// Returns the nanoseconds for each release.
    pub fn time_releases(&mut self) -> f64 {
        let mut spent = Duration::ZERO;
        for _ in 0..RELEASES / SLOTS {
            let start = Instant::now();
            self.running.clear();
            spent += start.elapsed();

            let mut at = 0;
            while self.running.len() < SLOTS {
                match poll(&mut self.waiting[at]) {
                    Some(permit) => {
                        self.running.push(permit);
                        self.waiting.remove(at);
                    }
                    None => at += 1,
                }
            }
            (0..SLOTS).for_each(|_| self.arrive());
        }
        spent.as_secs_f64() * 1e9 / RELEASES as f64
    }

    fn arrive(&mut self) {
        let sessions = &self.crowd.sessions;
        self.last_user = match self.crowd.order {
            Order::InTurn => (self.last_user + 1) % sessions.len(),
            Order::Random => self.random.random_range(0..sessions.len()),
        };
        let mut admit = sessions[self.last_user].admit(Query::default());
        match poll(&mut admit) {
            Some(permit) => self.running.push(permit),
            None => self.waiting.push_back(admit),
        }
    }
}

fn poll<'a>(admit: &mut Admit<'a>) -> Option<Permit<'a>> {
    match Pin::new(admit).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(answer) => Some(answer.unwrap()),
        Poll::Pending => None,
    }
}
