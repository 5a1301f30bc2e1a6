//! A random ruleset as plain values, and its text.

use std::fmt::Write;

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};

pub(super) const DEFAULT: &str = "WD-Default";
/// Exceptions move requests only to the right, so that there is no cycle.
pub(super) const WORKLOADS: [&str; 5] = ["A", "B", "C", DEFAULT, "D"];
pub(super) const USERS: [&str; 4] = ["ann", "bob", "cy", "dbc"];
/// The priorities, highest first.
pub(super) const PRIORITIES: [&str; 5] = ["tactical", "top", "high", "medium", "low"];
/// Event 0 brings the environment `Night`, and event 1 or 2 the health condition `Bad`.
pub(super) const EVENTS: usize = 3;
/// The states, indexed by `Night` + 2 × `Bad`.
pub(super) const STATES: [&str; 4] = ["Base", "Late", "Busy", "Both"];

/// A limit for each state.
pub(super) type Limit = [Option<u32>; 4];

#[derive(Debug, Clone)]
pub(super) struct Match {
    pub(super) users: Vec<&'static str>,
    pub(super) all_amp: Option<bool>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Terms {
    pub(super) limit: Limit,
    pub(super) rejects: bool,
    pub(super) max_wait: Option<u64>,
    pub(super) max_queued: Option<usize>,
}

#[derive(Debug, Clone)]
pub(super) struct Workload {
    pub(super) name: &'static str,
    pub(super) matches: Match,
    /// Indexes into [`PRIORITIES`], by day and at night.
    pub(super) priority: [usize; 2],
    pub(super) terms: Option<Terms>,
}

#[derive(Debug, Clone)]
pub(super) enum ThrottleScope {
    System(Match),
    Group(Vec<&'static str>),
    Utility,
}

#[derive(Debug, Clone)]
pub(super) struct Throttle {
    pub(super) name: &'static str,
    pub(super) scope: ThrottleScope,
    pub(super) per_user: bool,
    pub(super) terms: Terms,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Action {
    Log,
    Abort,
    MoveTo(&'static str),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Exception {
    pub(super) name: &'static str,
    pub(super) workload: &'static str,
    pub(super) cpu: Option<u64>,
    pub(super) elapsed: Option<u64>,
    pub(super) action: Action,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum When {
    /// In seconds from midnight.
    Period(u64, u64),
    Raised,
    FewAwts {
        amps: usize,
        same_amps: bool,
    },
    Active(&'static str),
    QueueDepth(&'static str),
    QueueTime(&'static str),
}

/// The thresholds of the events above.
pub(super) const FEW_AWTS: u16 = 48;
pub(super) const MANY: usize = 2;
pub(super) const LONG_WAIT: u64 = 9;

#[derive(Debug, Clone)]
pub(super) struct Spec {
    pub(super) by_priority: bool,
    pub(super) mid_transaction: bool,
    pub(super) block_cycles: Option<u64>,
    pub(super) block_action: &'static str,
    pub(super) exception_interval: u64,
    pub(super) event_interval: u64,
    pub(super) workloads: Vec<Workload>,
    pub(super) throttles: Vec<Throttle>,
    pub(super) sessions_per_user: Limit,
    /// It rejects in one state.
    pub(super) filter: (Match, usize),
    pub(super) exceptions: Vec<Exception>,
    /// Each with its qualifying time.
    pub(super) events: [(When, u64); EVENTS],
    pub(super) min_duration: u64,
}

pub(super) fn pick<T: Copy>(rng: &mut impl Rng, choices: &[T]) -> T {
    *choices.choose(rng).unwrap()
}

fn some_of(rng: &mut impl Rng, all: &[&'static str]) -> Vec<&'static str> {
    let count = rng.random_range(1..=all.len());
    all.choose_multiple(rng, count).copied().collect()
}

fn limit(rng: &mut impl Rng, counts: &[Option<u32>]) -> Limit {
    let usual = pick(rng, counts);
    [(); 4].map(|()| if rng.random_bool(0.4) { pick(rng, counts) } else { usual })
}

impl Match {
    fn random(rng: &mut impl Rng) -> Self {
        Self {
            users: some_of(rng, &USERS),
            all_amp: pick(rng, &[None, None, Some(true), Some(false)]),
        }
    }

    fn text(&self) -> String {
        let all_amp = self.all_amp.map(|wanted| format!(", all_amp = {wanted}"));
        format!("match = {{ user = {:?}{} }}\n", self.users, all_amp.unwrap_or_default())
    }
}

fn limit_text(limit: &Limit) -> String {
    let entries =
        STATES.iter().zip(limit).filter_map(|(state, n)| Some(format!(", {state} = {}", (*n)?)));
    format!("limit = {{ default = 'unlimited'{} }}\n", entries.collect::<String>())
}

fn seconds_text(key: &str, seconds: Option<u64>) -> String {
    seconds.map(|seconds| format!("{key} = '{seconds}s'\n")).unwrap_or_default()
}

impl Terms {
    fn random(rng: &mut impl Rng) -> Self {
        Self {
            limit: limit(
                rng,
                &[Some(0), Some(1), Some(1), Some(2), Some(2), Some(3), Some(5), None],
            ),
            rejects: rng.random_bool(0.1),
            max_wait: rng.random_bool(0.15).then(|| rng.random_range(0..40)),
            max_queued: rng.random_bool(0.15).then(|| rng.random_range(0..4)),
        }
    }

    fn text(&self) -> String {
        let over_limit = if self.rejects { "over_limit = 'reject'\n" } else { "" };
        let max_queued = self.max_queued.map(|n| format!("max_queued = {n}\n")).unwrap_or_default();
        limit_text(&self.limit)
            + over_limit
            + &seconds_text("max_wait", self.max_wait)
            + &max_queued
    }
}

impl When {
    fn random(rng: &mut impl Rng, workloads: &[&'static str]) -> Self {
        match rng.random_range(0..8) {
            0 | 1 => Self::Period(pick(rng, &[0, 31, 90, 250]), pick(rng, &[20, 120, 200])),
            2 | 3 => Self::Raised,
            4 => Self::FewAwts { amps: rng.random_range(1..=2), same_amps: rng.random() },
            5 => Self::Active(pick(rng, workloads)),
            6 => Self::QueueDepth(pick(rng, workloads)),
            _ => Self::QueueTime(pick(rng, workloads)),
        }
    }

    fn text(self) -> String {
        let clock = |seconds| format!("'00:{:02}:{:02}'", seconds / 60, seconds % 60);
        match self {
            Self::Period(from, to) => format!("{{ from = {}, to = {} }}", clock(from), clock(to)),
            Self::Raised => "'raised'".into(),
            Self::FewAwts { amps, same_amps } => {
                format!("{{ available_awts = {FEW_AWTS}, amps = {amps}, same_amps = {same_amps} }}")
            }
            Self::Active(name) => format!("{{ workload = '{name}', active = {MANY} }}"),
            Self::QueueDepth(name) => format!("{{ workload = '{name}', queue_depth = {MANY} }}"),
            Self::QueueTime(name) => {
                format!("{{ workload = '{name}', queue_time = '{LONG_WAIT}s' }}")
            }
        }
    }
}

impl Spec {
    pub(super) fn random(rng: &mut impl Rng) -> Self {
        let names: Vec<_> =
            WORKLOADS.into_iter().filter(|&w| w == DEFAULT || rng.random_bool(0.6)).collect();
        let mut workloads: Vec<_> = (names.iter())
            .map(|&name| Workload {
                name,
                matches: Match::random(rng),
                priority: match name == "A" && rng.random() {
                    true => [0, 0],
                    false => [rng.random_range(1..5), rng.random_range(1..5)],
                },
                terms: rng.random_bool(0.6).then(|| Terms::random(rng)),
            })
            .collect();
        workloads.shuffle(rng);
        let mut throttles: Vec<_> = (0..rng.random_range(0..4))
            .map(|n| Throttle {
                name: ["T0", "T1", "T2"][n],
                scope: match rng.random_range(0..6) {
                    0 => ThrottleScope::Utility,
                    1 | 2 => ThrottleScope::Group(some_of(rng, &names)),
                    _ => ThrottleScope::System(Match::random(rng)),
                },
                per_user: rng.random(),
                terms: Terms::random(rng),
            })
            .collect();
        throttles.shuffle(rng);
        let exceptions = (0..rng.random_range(0..4)).map(|n| {
            let from = rng.random_range(0..names.len());
            let mut actions = vec![Action::Log, Action::Abort];
            actions.extend(names[from + 1..].iter().map(|&to| Action::MoveTo(to)));
            let cpu = rng.random_bool(0.6).then(|| rng.random_range(0..6));
            let elapsed = (cpu.is_none() || rng.random()).then(|| rng.random_range(0..60));
            Exception {
                name: ["X0", "X1", "X2"][n],
                workload: names[from],
                cpu,
                elapsed,
                action: pick(rng, &actions),
            }
        });
        Self {
            exceptions: exceptions.collect(),
            by_priority: rng.random(),
            mid_transaction: rng.random_bool(0.3),
            block_cycles: pick(rng, &[None, Some(1), Some(2)]),
            block_action: pick(rng, &["release", "abort", "log"]),
            exception_interval: pick(rng, &[1, 4, 7, 10]),
            event_interval: pick(rng, &[1, 3, 5, 10]),
            workloads,
            throttles,
            sessions_per_user: limit(rng, &[Some(0), Some(2), Some(3), None, None, None]),
            filter: (Match::random(rng), rng.random_range(1..4)),
            events: [(); EVENTS].map(|()| (When::random(rng, &names), pick(rng, &[0, 0, 4, 15]))),
            min_duration: pick(rng, &[0, 8, 45]),
        }
    }

    pub(super) fn text(&self) -> String {
        let Self {
            mid_transaction,
            block_action,
            exception_interval,
            event_interval,
            min_duration,
            ..
        } = self;
        let order = if self.by_priority { "priority" } else { "time" };
        let cycles = self.block_cycles.map_or("'off'".into(), |cycles| cycles.to_string());
        let mut text = format!(
            "state = [{{ name = 'Late', environment = 'Night' }},
                      {{ name = 'Busy', health = 'Bad' }},
                      {{ name = 'Both', environment = 'Night', health = 'Bad' }}]
             health = {{ name = 'Bad', events = ['E1', 'E2'], min_duration = '{min_duration}s' }}
             [settings]
             queue_order = '{order}'
             prevent_mid_transaction_delays = {mid_transaction}
             block_cycles = {cycles}
             block_action = '{block_action}'
             exception_interval = '{exception_interval}s'
             event_interval = '{event_interval}s'\n"
        );
        let mut rule = |kind: &str, name: &str, keys: String| {
            write!(text, "[[{kind}]]\nname = '{name}'\n{keys}").unwrap()
        };
        let mut night = "events = 'E0'\n".to_owned();
        for Workload { name, matches, priority, terms } in &self.workloads {
            let terms = terms.as_ref().map(Terms::text).unwrap_or_default();
            rule(
                "workload",
                name,
                format!("priority = '{}'\n{}{terms}", PRIORITIES[priority[0]], matches.text()),
            );
            night += &format!("priority.{name} = '{}'\n", PRIORITIES[priority[1]]);
        }
        rule("environment", "Night", night);
        for Throttle { name, scope, per_user, terms } in &self.throttles {
            let keys = terms.text() + if *per_user { "per = 'user'\n" } else { "" };
            match scope {
                ThrottleScope::System(matches) => rule("throttle", name, keys + &matches.text()),
                ThrottleScope::Group(workloads) => {
                    rule("throttle", name, format!("{keys}workloads = {workloads:?}\n"))
                }
                ThrottleScope::Utility => rule("utility_limit", name, keys),
            }
        }
        rule("session_limit", "S", limit_text(&self.sessions_per_user) + "per = 'user'\n");
        rule(
            "filter",
            "F",
            format!("{}states = '{}'\n", self.filter.0.text(), STATES[self.filter.1]),
        );
        for Exception { name, workload, cpu, elapsed, action } in &self.exceptions {
            let action = match action {
                Action::MoveTo(to) => format!("{{ move_to = '{to}' }}"),
                word => format!("'{word:?}'"),
            };
            let when = seconds_text("when.cpu", *cpu) + &seconds_text("when.elapsed", *elapsed);
            rule("exception", name, format!("workloads = '{workload}'\naction = {action}\n{when}"));
        }
        for (n, (when, qualify)) in self.events.iter().enumerate() {
            rule(
                "event",
                &format!("E{n}"),
                format!("when = {}\nqualify = '{qualify}s'\n", when.text()),
            );
        }
        text
    }
}
