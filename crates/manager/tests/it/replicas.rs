//! One core that replays several replicas, against one core for each.

use std::sync::Arc;
use std::time::Duration;

use ampgate::core::{Admission, Notice, Submission};
use ampgate::{Core, Query, Reason, RequestId, Ruleset, SessionId, Source, SystemInfo};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rstest::rstest;

const RULES: &str = "
    workload = [{ name = 'W', match.user = ['a', 'b'], limit = 3, max_wait = '900ms' }]
    throttle = [
        { name = 'Each', per = 'user', limit = 2, limit_for = { a = 1 }, max_queued = 1 },
        { name = 'All', limit = 5, over_limit = 'reject' },
    ]
    meter = [{ name = 'Rate', match.user = ['c', 'd'], rate = '3/s' }]
    session_limit = [{ name = 'Logons', per = 'user', limit = 3 }]
";

/// When a request started, or why it never did.
type Fate = Result<Duration, Reason>;

/// A request's arrival, its source and its run time.
type Request = (Duration, Source, Duration);

/// Runs each request in a session of its own, and activates the rules anew half way through.
fn fates(rules: &str, requests: &[Request]) -> Vec<Fate> {
    let rules = Arc::new(Ruleset::from_toml(rules).unwrap());
    let mut core: Core<Query> = Core::new(rules.clone(), SystemInfo::default());
    let mut fates = vec![None; requests.len()];
    let mut sessions = vec![SessionId::default(); requests.len()];
    let mut running: Vec<(Duration, RequestId, usize)> = Vec::new();
    for now in (0..4000).map(|step| Duration::from_millis(10 * step)) {
        for (_, id, index) in running.extract_if(.., |it| it.0 <= now) {
            core.finish(now, id);
            core.log_off(sessions[index]);
        }
        if now == Duration::from_secs(5) {
            core.activate(now, rules.clone());
        }
        core.admit_waiters(now);
        let mut events = Vec::new();
        for (index, (_, source, _)) in requests.iter().enumerate().filter(|it| it.1.0 == now) {
            let submission = Submission { tag: index as u64, ..Submission::default() };
            let admission = core.log_on(source.clone().into()).map(|session| {
                sessions[index] = session;
                core.submit(now, session, Query::default(), submission)
            });
            match admission {
                Ok(Admission::Started(id)) => events.push((index, Ok(id))),
                Ok(Admission::Delayed(_)) => {}
                Ok(Admission::Rejected(it)) => events.push((index, Err(it.stopped.unwrap()))),
                Err(refusal) => events.push((index, Err(refusal.reason))),
            }
        }
        events.extend(std::iter::from_fn(|| core.poll()).filter_map(|notice| match notice {
            Notice::Started { id, tag } => Some((tag as usize, Ok(id))),
            Notice::Dropped { outcome, .. } => Some((outcome.tag as usize, Err(outcome.stopped?))),
            _ => None,
        }));
        for (index, event) in events {
            fates[index] = Some(event.map(|_| now));
            match event {
                Ok(id) => running.push((now + requests[index].2, id, index)),
                Err(_) => core.log_off(sessions[index]),
            }
        }
    }
    assert!(core.is_empty());
    fates.into_iter().map(Option::unwrap).collect()
}

fn load(seed: u64) -> Vec<Request> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let request = |_| {
        let user = Source::user(["a", "b", "c", "d", "e"][random.random_range(0..5)]);
        let replica = [None, Some("x"), Some("x"), Some("y")][random.random_range(0..4)];
        let [at, runs] =
            [1000, 150].map(|most| Duration::from_millis(10 * random.random_range(1..most)));
        (at, Source { replica: replica.map(Into::into), ..user }, runs)
    };
    (0..300).map(request).collect()
}

fn without_replicas(requests: impl IntoIterator<Item = Request>) -> Vec<Request> {
    let strip = |(at, source, runs)| (at, Source { replica: None, ..source }, runs);
    requests.into_iter().map(strip).collect()
}

#[rstest]
fn each_replica_fares_as_it_would_alone(#[values("time", "fair")] order: &str) {
    let rules = format!("settings = {{ queue_order = '{order}', max_queued = 4 }}\n{RULES}");
    let mut reasons = Vec::new();
    for seed in 0..4 {
        let requests = load(seed);
        let together = fates(&rules, &requests);
        for replica in [None, Some("x"), Some("y")] {
            let all = requests.iter().cloned().zip(together.iter().copied());
            let (own, among_others): (Vec<_>, Vec<_>) =
                all.filter(|(request, _)| request.1.replica.as_deref() == replica).unzip();
            assert_eq!(among_others, fates(&rules, &without_replicas(own)), "{seed} {replica:?}");
        }
        reasons.extend(together.into_iter().filter_map(Result::err));
    }
    use Reason::{MaxQueued, MaxWait, QueueFull, SessionLimit, Throttle};
    for reason in [MaxQueued, MaxWait, QueueFull, SessionLimit, Throttle] {
        assert!(reasons.contains(&reason), "{reason:?}");
    }
}

#[rstest]
#[case("throttle = { name = 'Each', per = 'user', limit = 4, shared = true }")]
#[case("meter = { name = 'Rate', rate = '20/s', shared = true }")]
fn a_shared_limit_counts_all_replicas_as_one(#[case] rules: &str) {
    let merged = fates(rules, &without_replicas(load(0)));
    assert_eq!(fates(rules, &load(0)), merged);
    assert_ne!(fates(&rules.replace("true", "false"), &load(0)), merged);
}
