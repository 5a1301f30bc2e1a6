//! Runs a transcript against the core.
//!
//! Each step is `TIME COMMAND => WHAT HAPPENS`, with the happenings joined by `; `. After a line
//! that ends in `;` or `,` the step goes on. Requests are named by their tags. What time
//! brought about before the step's moment comes first, marked `@TIME`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use ampgate::core::{
    Admission, AmpReading, CommandError, Notice, Readings, RequestId, RequestOutcome, SessionId,
    Submission, Usage, WorkloadReading,
};
use ampgate::dbql::EventKind;
use ampgate::file::{Size, TimeSpan};
use ampgate::{Core, Query, Ruleset, Source, SystemInfo};
use ampgate_classify::{Statement, Target};

const IDLE_AMP: AmpReading = AmpReading { available_awts: 50, awts_in_use: 0, flow_control: false };

pub(crate) fn rules(text: &str) -> Arc<Ruleset> {
    Arc::new(Ruleset::from_toml(text).unwrap_or_else(|error| panic!("{error:?}")))
}

#[track_caller]
pub(crate) fn play(ruleset: &str, transcript: &str) {
    play_with(SystemInfo::default(), &[ruleset], transcript);
}

/// Starts under the first ruleset. `activate N` switches to another.
#[track_caller]
pub(crate) fn play_with(system_info: SystemInfo, rulesets: &[&str], transcript: &str) {
    let rulesets: Vec<_> = rulesets.iter().map(|text| rules(text)).collect();
    let mut player = Player {
        core: Core::new(rulesets[0].clone(), system_info),
        rulesets,
        readings: Readings { amps: vec![IDLE_AMP; 4], cpu_percent: 0.0 },
        ids: HashMap::new(),
        sessions: HashMap::new(),
        outcomes: HashMap::new(),
        said: Vec::new(),
    };
    let lines = transcript.lines().map(str::trim).filter(|l| !l.is_empty() && !l.starts_with('#'));
    let mut steps: Vec<String> = Vec::new();
    for line in lines {
        match steps.last_mut() {
            Some(step) if step.contains("=>") && step.ends_with([';', ',']) => {
                *step += &format!(" {line}")
            }
            _ => steps.push(line.to_owned()),
        }
    }
    for step in &steps {
        let (command, expected) = step.split_once("=>").unwrap_or((step, ""));
        assert_eq!(player.run(command), expected.trim(), "after `{}`", command.trim());
    }
}

struct Player {
    core: Core,
    rulesets: Vec<Arc<Ruleset>>,
    readings: Readings,
    ids: HashMap<u64, RequestId>,
    sessions: HashMap<String, SessionId>,
    outcomes: HashMap<u64, RequestOutcome>,
    said: Vec<String>,
}

fn time(text: &str) -> Duration {
    text.parse::<TimeSpan>().unwrap().0
}

fn shown(time: Duration) -> String {
    TimeSpan(time).to_string().replace(' ', "")
}

fn pairs<'a>(words: &[&'a str]) -> impl Iterator<Item = (&'a str, &'a str)> {
    words.iter().map(|word| word.split_once('=').unwrap_or((word, "")))
}

/// Parses `3` or `1-5`.
fn tags(text: &str) -> std::ops::RangeInclusive<u64> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    first.parse().unwrap()..=last.parse().unwrap()
}

/// Builds a request from words such as `user=ann table=db.t locks`. The default is Ann's SELECT.
pub(crate) fn describe<'a>(words: &[&'a str]) -> (Source, Query, Submission<'a>) {
    let mut source = Source::user("ann");
    let mut query = Query { statement: Some(Statement::Select), ..Query::default() };
    let mut submission = Submission::default();
    for (key, value) in pairs(words) {
        match key {
            "user" => source.user = value.into(),
            "account" => source.account = Some(value.into()),
            "profile" => source.profile = Some(value.into()),
            "application" => source.application = Some(value.into()),
            "client_id" => source.client_id = Some(value.into()),
            "ip" => source.ip = Some(value.parse().unwrap()),
            "profile_band" => source.profile_band = value.parse().unwrap(),
            "session_band" => source.session_band = value.parse().unwrap(),
            "band" => query.band = value.parse().unwrap(),
            "statement" => query.statement = Some(value.parse().unwrap()),
            "all_amp" => query.all_amp = true,
            "cost" => query.cost = value.parse().unwrap(),
            "amps" => query.amps = value.parse().unwrap(),
            "estimate" => query.estimated_time = time(value),
            "no_estimate" => query.unknown.insert(ampgate_classify::Field::EstimatedTime),
            "final_rows" => query.final_rows = value.parse().unwrap(),
            "step_rows" => query.step_rows = value.parse().unwrap(),
            "join" => query.joins.push(value.parse().unwrap()),
            "full_scan" => query.full_scan = true,
            "table_percent" => query.table_percent = value.parse().unwrap(),
            "utility" => query.utility = Some(value.parse().unwrap()),
            "arrived" => submission.arrived = Some(time(value)),
            "locks" => submission.holds_locks = true,
            "has_written" => submission.has_written = true,
            "in" => submission.workload = Some(value),
            "logged" => submission.fallback_workload = Some(value),
            "session" => {}
            kind => query.targets.push(Target::new(kind.parse().unwrap(), value)),
        }
    }
    (source, query, submission)
}

fn usage(words: &[&str]) -> Usage {
    let mut usage = Usage::default();
    for (key, value) in pairs(words) {
        match key {
            "cpu" => usage.cpu = time(value),
            "max_amp_cpu" => usage.max_amp_cpu = time(value),
            "amps" => usage.amps = value.parse().unwrap(),
            "io" => usage.io_bytes = value.parse::<Size>().unwrap().0,
            "spool" => usage.spool_bytes = value.parse::<Size>().unwrap().0,
            "blocked" => usage.blocked = time(value),
            "is_blocked" => usage.is_blocked = true,
            _ => panic!("no such usage: {key}"),
        }
    }
    usage
}

impl Player {
    fn run(&mut self, line: &str) -> String {
        let words: Vec<&str> = line.split_whitespace().collect();
        let (now, command, rest) = (time(words[0]), words[1], &words[2..]);
        while let Some(due) = self.core.next_deadline().filter(|&due| due < now) {
            let before = self.said.len();
            self.settle(due);
            if let Some(first) = self.said.get_mut(before) {
                *first = format!("@{} {first}", shown(due));
            }
        }
        // Within an instant, completions and reports come before the tick, and the rest after it.
        if !["end", "complete", "use", "read", "load", "blocks", "clock"].contains(&command) {
            self.settle(now);
        }
        if let Err(error) = self.command(now, command, rest) {
            self.said.push(error.to_string());
        }
        self.settle(now);
        std::mem::take(&mut self.said).join("; ")
    }

    fn id(&self, tag: &str) -> RequestId {
        self.ids[&tag.parse().unwrap()]
    }

    fn command(
        &mut self,
        now: Duration,
        command: &str,
        words: &[&str],
    ) -> Result<(), CommandError> {
        match (command, words) {
            ("wait", []) => {}
            ("submit", [which, rest @ ..]) => {
                tags(which).for_each(|tag| self.submit(now, tag, rest))
            }
            ("fill", [which, rest @ ..]) => tags(which).for_each(|tag| {
                self.submit(now, tag, rest);
                assert_eq!(self.said.pop(), Some(format!("{tag} starts")));
            }),
            ("end", [which]) => {
                tags(which).for_each(|tag| match self.core.finish(now, self.ids[&tag]) {
                    Some(outcome) => self.ended(outcome),
                    None => self.said.push(format!("{tag} had ended")),
                })
            }
            ("complete", [which]) => tags(which).for_each(|tag| {
                let hold = self.core.complete(now, self.ids[&tag]);
                self.said.extend((!hold.is_zero()).then(|| format!("{tag} held {}", shown(hold))));
                let outcome = self.core.finish(now, self.ids[&tag]).unwrap();
                self.ended(outcome);
            }),
            ("load", [workload, cpu_percent, awt_wait]) => {
                let reading = WorkloadReading {
                    cpu_percent: cpu_percent.parse().unwrap(),
                    awt_wait: time(awt_wait),
                };
                self.core.set_workload_reading(now, workload, reading)?;
            }
            ("logon", [name, rest @ ..]) => match self.core.log_on(Arc::new(describe(rest).0)) {
                Ok(session) => drop(self.sessions.insert(name.to_string(), session)),
                Err(refusal) => self.said.push(refusal.to_string()),
            },
            ("logoff", [name]) => self.core.log_off(self.sessions[*name]),
            ("use", [tag, rest @ ..]) => self.core.report(now, self.id(tag), usage(rest)),
            ("step", [tag, rest @ ..]) => {
                self.core.report(now, self.id(tag), usage(rest));
                self.core.step_ended(now, self.id(tag));
            }
            ("blocks", [tag, answer]) => {
                self.core.set_blocking(now, self.id(tag), *answer == "yes")
            }
            ("phase", [which, phase]) => tags(which).for_each(|tag| {
                self.core.set_utility_phase(now, self.ids[&tag], phase.parse().unwrap());
            }),
            ("read", _) => self.read(now, words),
            ("clock", [clock]) => self.core.set_clock(now, clock.parse().unwrap()),
            ("release", [tag]) => self.core.release(now, self.id(tag))?,
            ("abort", [tag]) => self.core.abort(now, self.id(tag))?,
            ("move", [tag, to]) => self.core.move_to(now, self.id(tag), to)?,
            ("raise", [event]) => self.core.set_event(now, event, true)?,
            ("lower", [event]) => self.core.set_event(now, event, false)?,
            ("activate", [n]) => {
                self.core.activate(now, self.rulesets[n.parse::<usize>().unwrap()].clone())
            }
            _ => {
                let answer = self.answer(now, command, words);
                self.said.push(answer);
            }
        }
        Ok(())
    }

    fn answer(&mut self, now: Duration, question: &str, words: &[&str]) -> String {
        let when = |time: Option<Duration>| time.map_or("never".into(), shown);
        match (question, words) {
            ("deadline?", []) => when(self.core.next_deadline()),
            ("unblocks?", []) => when(self.core.unblocks_at(now, &self.readings)),
            ("empty?", []) => self.core.is_empty().to_string(),
            ("watched?", [tag]) => self.core.is_watched(self.id(tag)).to_string(),
            ("priority?", [tag]) => {
                self.core.service_class(self.id(tag)).unwrap().priority.to_string()
            }
            ("outcome?", [tag]) => {
                let ended = self.outcomes.get(&tag.parse().unwrap()).copied();
                self.in_words(&ended.or_else(|| self.core.outcome(now, self.id(tag))).unwrap())
            }
            ("claims?", [tag]) => {
                let claims = self.core.claims(self.id(tag)).map(|claim| {
                    let counter = claim.counter;
                    let key = counter.key.map(|key| format!("[{key}]")).unwrap_or_default();
                    let limit = counter.limit.map_or("-".into(), |limit| limit.to_string());
                    format!("{}{key} {}/{limit}", counter.rule, counter.used)
                });
                claims.collect::<Vec<_>>().join(", ")
            }
            _ => panic!("no such command: {question} {words:?}"),
        }
    }

    fn in_words(&self, outcome: &RequestOutcome) -> String {
        let named = |id| {
            let named = self.core.name(id);
            format!("{}#{}", named.name, named.id.unwrap())
        };
        let (first, last) = (named(outcome.workload), named(outcome.final_workload));
        let parts = [
            Some(first.clone()),
            (last != first).then(|| format!("then {last}")),
            outcome.defer_rule.map(|rule| {
                format!("defer {} by {}", shown(outcome.defer), self.core.name(rule).name)
            }),
            (!outcome.delay.is_zero()).then(|| format!("delay {}", shown(outcome.delay))),
            (!outcome.workload_delay.is_zero())
                .then(|| format!("own {}", shown(outcome.workload_delay))),
            outcome.rule.map(|rule| format!("rule {}", self.core.name(rule).name)),
            outcome.flex_released.then(|| "flex".into()),
            outcome.warned.then(|| "warned".into()),
            outcome.throttle_bypassed.then(|| "bypassed".into()),
            (outcome.exception_value != 0).then(|| format!("bits {:#x}", outcome.exception_value)),
            outcome.stopped.map(|reason| format!("error {}", reason.code())),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// `read available=4,50 cpu=95`: lists begin at AMP 0, and all that is not given is idle.
    fn read(&mut self, now: Duration, words: &[&str]) {
        self.readings = Readings { amps: vec![IDLE_AMP; 4], cpu_percent: 0.0 };
        for (key, list) in pairs(words) {
            if key == "nodes" {
                self.core.set_node_cpu(list.split(',').map(|percent| percent.parse().unwrap()));
                continue;
            }
            for (amp, value) in self.readings.amps.iter_mut().zip(list.split(',')) {
                match key {
                    "available" => amp.available_awts = value.parse().unwrap(),
                    "in_use" => amp.awts_in_use = value.parse().unwrap(),
                    "flow_control" => amp.flow_control = value == "yes",
                    "cpu" => self.readings.cpu_percent = value.parse().unwrap(),
                    _ => panic!("no such reading: {key}"),
                }
            }
        }
        self.core.readings_changed(now);
    }

    /// Without `session=`, the request gets a session of its own, which logs off at once.
    fn submit(&mut self, now: Duration, tag: u64, words: &[&str]) {
        let (source, query, submission) = describe(words);
        let submission = Submission { tag, ..submission };
        let shared =
            pairs(words).find(|pair| pair.0 == "session").map(|pair| self.sessions[pair.1]);
        let session =
            shared.map_or_else(|| self.core.log_on_for(source.into(), &query, submission), Ok);
        let admission = match session {
            Ok(session) => self.core.submit(now, session, query.into(), submission),
            Err(outcome) => Admission::Rejected(outcome),
        };
        if let (None, Ok(own)) = (shared, session) {
            self.core.log_off(own);
        }
        self.listen();
        let (id, verb) = match admission {
            Admission::Started(id) => (id, "starts"),
            Admission::Delayed(id) if self.core.is_deferred(id) => (id, "is deferred"),
            Admission::Delayed(id) => (id, "waits"),
            Admission::Rejected(outcome) => return self.stopped(outcome),
        };
        self.ids.insert(tag, id);
        self.said.push(format!("{tag} {verb}"));
    }

    fn stopped(&mut self, outcome: RequestOutcome) {
        self.said.push(format!("{} {}", outcome.tag, self.core.refusal(&outcome).unwrap()));
        self.ended(outcome);
    }

    fn ended(&mut self, outcome: RequestOutcome) {
        assert_eq!(self.outcomes.insert(outcome.tag, outcome), None, "a request ends once");
    }

    fn settle(&mut self, now: Duration) {
        self.core.tick(now, &self.readings);
        self.core.admit_waiters(now);
        self.listen();
    }

    fn listen(&mut self) {
        while let Some(notice) = self.core.poll() {
            match notice {
                Notice::Started { tag, .. } => self.said.push(format!("{tag} starts")),
                Notice::Dropped { outcome, .. } => self.stopped(outcome),
                Notice::Abort { tag, refusal, .. } => {
                    self.said.push(format!("{tag} must stop, {refusal}"))
                }
                Notice::Queued { tag, .. } => self.said.push(format!("{tag} waits")),
                Notice::Moved { tag, .. } => self.said.push(format!("{tag} moves")),
                Notice::PrioritiesChanged => self.said.push("new priorities".into()),
                Notice::Log(entry) => {
                    let parts = [
                        Some(entry.kind.to_string()),
                        entry.query_id.map(|tag| tag.to_string()),
                        entry.rule.map(|rule| rule.to_string()),
                        matches!(entry.kind, EventKind::OverLimit)
                            .then(|| format!("({})", entry.detail)),
                    ];
                    self.said.push(parts.into_iter().flatten().collect::<Vec<_>>().join(" "));
                }
            }
        }
    }
}
