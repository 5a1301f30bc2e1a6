//! The replay of the logs of two replicas.

use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use ampgate::jiff::Timestamp;
use ampgate::live::Clock;
use ampgate::{BinaryLog, Manager, Query, Ruleset, Source};
use rstest::rstest;

use crate::dir::TestDir;

const ROUNDS: usize = 20;

#[derive(Clone, Default)]
struct SetClock(Arc<Mutex<Timestamp>>);

impl Clock for SetClock {
    fn now(&self) -> Timestamp {
        *self.0.lock().unwrap()
    }

    fn wake_at(&self, _: Timestamp, _: Waker) {}
}

fn rules(limit: u32, more: &str) -> String {
    format!("[[throttle]]\nname = 'Db'\nlimit = {limit}\n{more}")
}

/// Each minute, four requests of a second come to `a` and two to `b`, under a limit of 3 on each.
/// The replicas start at one instant, and so give out the same ids.
fn logs() -> TestDir {
    let logged = rules(3, "over_limit = 'reject'");
    let (dir, clock) = (TestDir::with(&[("logged.toml", &logged)]), SetClock::default());
    let managers = ["a", "b"].map(|name| {
        let log = BinaryLog::create(dir.path(&format!("{name}.bin"))).unwrap();
        let builder = Manager::builder(Ruleset::from_toml(&logged).unwrap());
        builder.clock(clock.clone()).replica(name).log(log).start()
    });
    for _ in 0..ROUNDS {
        let sessions =
            [0, 0, 0, 0, 1, 1].map(|it| managers[it].log_on(Source::user("ann")).unwrap());
        let permits = sessions.each_ref().map(|session| session.try_admit(Query::default()));
        *clock.0.lock().unwrap() += Duration::from_secs(1);
        drop(permits);
        *clock.0.lock().unwrap() += Duration::from_secs(59);
    }
    managers.iter().for_each(|manager| manager.close_log().unwrap());
    dir
}

/// Returns the cells of one column of the predicted log.
fn column(dir: &TestDir, name: &str) -> Vec<String> {
    let log = dir.read("out/dbql.csv");
    let mut rows = csv::Reader::from_reader(log.as_bytes());
    let place = rows.headers().unwrap().iter().position(|it| it == name).unwrap();
    rows.records().map(|row| row.unwrap()[place].to_owned()).collect()
}

#[rstest]
#[case::as_logged(3, "", 1)]
#[case::looser(4, "", 0)]
#[case::tighter(1, "", 3 + 1)]
#[case::shared(3, "shared = true", 6 - 3)]
#[case::shared_by_user(5, "shared = true\nper = 'user'", 6 - 5)]
fn each_replica_has_its_own_counters_but_the_shared_ones(
    #[case] limit: u32,
    #[case] more: &str,
    #[case] rejected_each_round: usize,
    #[values("", " --logged-rules logged.toml")] logged: &str,
) {
    let dir = logs();
    dir.save("new.toml", rules(limit, &format!("over_limit = 'reject'\n{more}")));
    let (out, errors) =
        dir.run(&format!("replay a.bin b.bin --rules new.toml --out out{logged}"), 0);
    let count = |name, value| column(&dir, name).iter().filter(|it| *it == value).count();
    assert_eq!(count("Outcome", "rejected"), ROUNDS * rejected_each_round);
    assert_eq!([count("Replica", "a"), count("Replica", "b")], [ROUNDS * 4, ROUNDS * 2]);
    assert!((out + &errors).contains("2 replicas wrote the log"));
}

#[rstest]
fn a_wait_is_explained_by_the_replicas_own_counter() {
    let dir = logs();
    let event = "[[workload]]\nname = 'W'\nmatch = {}\n\
                 [[event]]\nname = 'Busy'\nwhen = { workload = 'W', active = 9 }";
    dir.save("new.toml", rules(1, &format!("per = 'user'\n{event}")));
    let (out, errors) = dir.run("replay a.bin b.bin --rules new.toml --out out", 0);
    assert!((out + &errors).contains("The event Busy measures all replicas together"));

    let on_b = column(&dir, "Replica").into_iter().zip(column(&dir, "QueryID"));
    let second = on_b.filter(|(replica, _)| replica == "b").nth(1).unwrap().1;
    let wait = &dir.json(&format!("explain out {second}"))["holds"][0];
    assert_eq!((&wait["key"], &wait["replica"]), (&"ann".into(), &"b".into()), "{wait}");
    assert_eq!((&wait["holder_count"], &wait["seconds"]), (&1.into(), &1.0.into()), "{wait}");
}
