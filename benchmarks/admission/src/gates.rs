//! The same limits twice: as a ruleset, and as a Rust service would build them by hand.

use std::fmt::{self, Write};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use ampgate::classify::{Target, TargetKind};
use ampgate::dbql::Record;
use ampgate::{Manager, Permit, Query, Ruleset, Session, Source};
use globset::{Glob, GlobSet, GlobSetBuilder};
use tokio::sync::{Semaphore, SemaphorePermit};

/// The limit of each of the three counters that every request takes.
const SLOTS: usize = 8;
const WORKLOADS: usize = 250;
/// A step through the workloads that reaches them all, in no order that a branch predictor likes.
const STRIDE: usize = 97;

#[derive(Clone, Copy, PartialEq)]
pub enum Rules {
    ThreeCounters,
    /// A pattern on the user chooses the workload. Ampgate tests it at logon, and the peer tests it
    /// at each request.
    ByUser,
    /// A pattern on the table chooses the workload, and each request names another table.
    ByTable,
}

impl Rules {
    pub const ALL: [Self; 3] = [Self::ThreeCounters, Self::ByUser, Self::ByTable];

    fn patterns(self) -> Vec<String> {
        let pattern = |n| match self {
            Self::ThreeCounters => None,
            Self::ByUser => Some(format!("team{n}_*")),
            Self::ByTable => Some(format!("mart{n}.sales_*")),
        };
        (0..WORKLOADS).filter_map(pattern).collect()
    }

    fn ruleset(self) -> Ruleset {
        let key = if self == Self::ByUser { "user" } else { "table" };
        let mut text = String::new();
        for (n, pattern) in self.patterns().iter().enumerate() {
            writeln!(text, "[[workload]]\nname = '{n}'\nmatch = {{ {key} = ['{pattern}'] }}")
                .unwrap();
        }
        for n in 0..3 {
            writeln!(text, "[[throttle]]\nname = 'T{n}'\nlimit = {SLOTS}").unwrap();
        }
        Ruleset::from_toml(&text).unwrap()
    }
}

fn user(client: usize) -> String {
    format!("team{}_service", (client + 1) * STRIDE % WORKLOADS)
}

fn tables() -> impl Iterator<Item = String> {
    (0..WORKLOADS).map(|n| format!("mart{}.sales_2024", n * STRIDE % WORKLOADS))
}

pub trait Gate: Send + Sync + 'static {
    /// What a connection keeps between its requests.
    type Client: Send + 'static;
    type Slots<'a>: Send;

    fn client(&self, number: usize) -> Self::Client;

    fn admit<'a>(
        &'a self,
        client: &'a mut Self::Client,
        request: usize,
    ) -> impl Future<Output = Self::Slots<'a>> + Send;
}

pub struct Ours {
    manager: Manager,
    queries: Vec<Query>,
    logs_on_each_time: bool,
}

impl Ours {
    pub fn new(rules: Rules) -> Self {
        let query = |table| match rules {
            Rules::ByTable => {
                Query { targets: vec![Target::new(TargetKind::Table, table)], ..Query::default() }
            }
            _ => Query::default(),
        };
        let queries = tables().map(query).collect();
        Self { manager: Manager::new(rules.ruleset()), queries, logs_on_each_time: false }
    }

    pub fn with_log(self) -> Self {
        let sink = |_: &[Record]| Ok(());
        Self { manager: Manager::builder(self.manager.rules()).log(sink).start(), ..self }
    }

    pub fn with_logons(self) -> Self {
        Self { logs_on_each_time: true, ..self }
    }
}

impl Gate for Ours {
    /// A session and its prepared statements. Like the peer's table name, each `Query` exists
    /// before the request does.
    type Client = (Arc<Source>, Session, Vec<Arc<Query>>);
    type Slots<'a> = Permit<'a>;

    fn client(&self, number: usize) -> Self::Client {
        let source = Arc::new(Source::user(user(number)));
        let queries = self.queries.iter().cloned().map(Arc::new).collect();
        (source.clone(), self.manager.log_on(source).unwrap(), queries)
    }

    async fn admit<'a>(&'a self, client: &'a mut Self::Client, request: usize) -> Permit<'a> {
        let (source, session, queries) = client;
        if self.logs_on_each_time {
            *session = self.manager.log_on(source.clone()).unwrap();
        }
        session.admit(queries[request % WORKLOADS].clone()).await.unwrap()
    }
}

pub struct Semaphores {
    rules: Rules,
    workloads: GlobSet,
    tables: Vec<String>,
    semaphores: [Semaphore; 3],
}

impl Semaphores {
    pub fn new(rules: Rules) -> Self {
        let mut workloads = GlobSetBuilder::new();
        for pattern in rules.patterns() {
            workloads.add(Glob::new(&pattern).unwrap());
        }
        let (workloads, semaphores) = (workloads.build().unwrap(), [SLOTS; 3].map(Semaphore::new));
        Self { rules, workloads, tables: tables().collect(), semaphores }
    }
}

impl Gate for Semaphores {
    /// The user, and a buffer for the matches.
    type Client = (String, Vec<usize>);
    type Slots<'a> = (Option<usize>, [SemaphorePermit<'a>; 3]);

    fn client(&self, number: usize) -> Self::Client {
        (user(number), Vec::new())
    }

    async fn admit<'a>(&'a self, client: &'a mut Self::Client, request: usize) -> Self::Slots<'a> {
        let (user, matches) = client;
        match self.rules {
            Rules::ThreeCounters => {}
            Rules::ByUser => self.workloads.matches_into(user, matches),
            Rules::ByTable => {
                self.workloads.matches_into(&self.tables[request % WORKLOADS], matches)
            }
        }
        let [a, b, c] = &self.semaphores;
        let slots =
            [a.acquire().await.unwrap(), b.acquire().await.unwrap(), c.acquire().await.unwrap()];
        (matches.first().copied(), slots)
    }
}

/// Polls a future once, and returns its output if it need not wait.
pub fn at_once<T>(future: impl Future<Output = T>) -> Option<T> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

/// Checks that both sides choose the same workloads, and delay a request over the limit.
pub fn assert_same_decisions(rules: Rules) {
    let (ours, theirs) = (Ours::new(rules), Semaphores::new(rules));
    for first in (0..WORKLOADS).step_by(SLOTS) {
        let mut clients: Vec<_> =
            (first..=first + SLOTS).map(|n| (ours.client(n), theirs.client(n))).collect();
        let mut held = Vec::new();
        for (n, (our, their)) in (first..).zip(&mut clients) {
            let (our, their) = (at_once(ours.admit(our, n)), at_once(theirs.admit(their, n)));
            let chosen = our.as_ref().map(|permit| permit.workload().parse().ok());
            assert_eq!(chosen, their.as_ref().map(|slots| slots.0));
            assert_eq!(
                chosen.map(|w| w.is_some()),
                (held.len() < SLOTS).then_some(rules != Rules::ThreeCounters)
            );
            held.push((our, their));
        }
    }
}

impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ThreeCounters => "three counters",
            Self::ByUser => "250 workloads by user",
            Self::ByTable => "250 workloads by table",
        })
    }
}
