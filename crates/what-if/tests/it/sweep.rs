//! Sweeps and their shards.

use ampgate_what_if::sweep::{Axis, Plan, Setting, Shard, Subject, Sweep};
use rstest::rstest;

use crate::scenarios::subject;

/// Under a limit of n, these end in waves of n, 10 s apart.
const WAVES: &str = "
    system.latency = '0s'
    rules.workload = [{ name = 'A', match = { user = ['a'] }, limit = 2, goal = { response = '20s', percent = 100 } }]
    request = [{ user = 'a', count = 6, steps = [{ hold = '10s' }] }]";

const RANDOM: &str = "
    rules.workload = [{ name = 'A', match = { user = ['a'] }, limit = 2 }]
    stream = [{ user = 'a', rate = '1/s', requests = 60, steps = [{ hold = { exponential = '1.5s' } }] }]";

fn plan(subject: &Subject, limit: &str, seeds: Option<usize>) -> Plan {
    Plan::new(subject, vec![Axis::limit(limit).unwrap()], seeds).unwrap()
}

fn sweep(text: &str, axes: &[(Setting, &str)], limits: &[&str]) -> Sweep {
    let subject = subject(text);
    let axes = axes.iter().map(|(setting, list)| Axis::new(setting.clone(), list));
    let axes = axes
        .chain(limits.iter().map(|limit| Axis::limit(limit)))
        .collect::<Result<_, _>>()
        .unwrap();
    Plan::new(&subject, axes, None).unwrap().run(&subject, || {}).unwrap()
}

fn means(sweep: &Sweep) -> Vec<f64> {
    sweep.points.iter().map(|point| (point.workloads[0].mean.mean * 1e3).round() / 1e3).collect()
}

#[test]
fn a_limit_gives_the_figures_of_its_waves() {
    let sweep = sweep(WAVES, &[], &["A=1..3,unlimited"]);
    assert_eq!(
        (means(&sweep), sweep.seeds.len(), sweep.reference),
        (vec![35.0, 20.0, 15.0, 10.0], 1, 1)
    );
    let figures = sweep.points.iter().map(|point| {
        (point.goals_met, point.peak_awts.mean, point.workloads[0].per_hour.mean.round())
    });
    assert_eq!(
        figures.collect::<Vec<_>>(),
        [(false, 1.0, 360.0), (false, 2.0, 720.0), (true, 3.0, 1080.0), (true, 6.0, 2160.0)]
    );
}

#[test]
fn a_state_s_limit_counts_only_in_that_state() {
    let states = "rules.health = [{ name = 'Ill', events = ['Alarm'] }]
        rules.event = [{ name = 'Alarm', when = 'raised' }]
        rules.state = [{ name = 'Busy', health = ['Ill'] }]";
    assert_eq!(
        means(&sweep(&format!("{WAVES}\n{states}"), &[], &["A@Busy=1", "A@Base=1,6"])),
        [35.0, 10.0]
    );
}

#[test]
fn nodes_and_load_combine() {
    // All share all cores: the requests times 8 s, over 4 cores a node.
    let work = "system.latency = '0s'\nrequest = [{ count = 2, steps = [{ cpu = '8s' }] }]";
    let sweep = sweep(work, &[(Setting::Nodes, "1,2"), (Setting::Scale, "1,3")], &[]);
    assert_eq!(
        (means(&sweep), &*sweep.points[1].label),
        (vec![4.0, 12.0, 2.0, 6.0], "nodes=1 scale=3")
    );
}

#[test]
fn a_reserve_lowers_the_exhaustion_point() {
    let points = sweep(WAVES, &[(Setting::Reserve, "0,5,9")], &[]).points;
    assert!(points.iter().map(|point| point.exhaustion_point).eq([62, 50, 42].map(Some)));
}

#[test]
fn paired_seeds_give_a_narrower_interval_for_the_change() {
    let sweep = sweep(RANDOM, &[], &["A=5,6"]);
    let figures = &sweep.points[1].workloads[0];
    assert_eq!(sweep.seeds, [1, 2, 3, 4, 5]);
    assert!(
        figures.change.unwrap().margin.unwrap() < figures.mean.margin.unwrap() / 3.0,
        "{figures:#?}"
    );
}

#[test]
fn rejecting_is_shown_as_no_improvement() {
    let sweep = sweep(
        &RANDOM.replace("limit = 2", "limit = 50, over_limit = 'reject'").replace("hold", "cpu"),
        &[],
        &["A=1,50"],
    );
    let [tight, loose] = [0, 1].map(|point| &sweep.points[point].workloads[0]);
    assert!(tight.mean.mean < loose.mean.mean && tight.lost.mean > 0.0);
    assert_eq!(
        (tight.change, tight.p95.mean, &sweep.points[0].less_done[..]),
        (None, f64::INFINITY, &["A".to_owned()][..])
    );
}

#[rstest]
#[case(&["B=1"], "unknown workload or throttle `B`")]
#[case(&["A@Bussy=2"], "unknown state `Bussy`")]
#[case(&["A=1", "a=2"], "named twice")]
#[case(&["A"], "no values")]
#[case(&["A=1..1000", "WD-Default=1..1000"], "100000 simulations")]
fn a_bad_plan_is_refused_before_any_run(#[case] limits: &[&str], #[case] words: &str) {
    let axes = limits.iter().map(|limit| Axis::limit(limit).unwrap()).collect();
    let error = Plan::new(&subject(WAVES), axes, None).unwrap_err();
    assert!(error.message.contains(words), "{error}");
}

/// Through JSON, as it travels between machines.
fn shard(text: &str, limit: &str, share: &str) -> (String, Shard) {
    let subject = subject(text);
    let shard = Shard::run(&subject, plan(&subject, limit, Some(2)), share.parse().unwrap(), || {})
        .unwrap();
    (
        format!("file {share}"),
        serde_json::from_str(&serde_json::to_string(&shard).unwrap()).unwrap(),
    )
}

#[rstest]
#[case::one(1)]
#[case::uneven(4)]
#[case::more_than_runs(7)]
fn merged_shards_equal_the_whole_sweep(#[case] count: usize) {
    let shards = (1..=count)
        .rev()
        .map(|index| shard(RANDOM, "A=0..2", &format!("{index}/{count}")))
        .collect();
    let subject = subject(RANDOM);
    assert_eq!(Shard::merge(shards), plan(&subject, "A=0..2", Some(2)).run(&subject, || {}));
}

#[rstest]
#[case::missing(vec![], "missing from the 2 shards: 2")]
#[case::twice(vec![shard(RANDOM, "A=1", "2/2"), shard(RANDOM, "A=1", "1/2")], "shard 1/2 is given twice")]
#[case::other_split(vec![shard(RANDOM, "A=1", "2/3")], "another number of shards")]
#[case::other_values(vec![shard(RANDOM, "A=2", "2/2")], "other settings or values")]
#[case::other_seeds(vec![shard(&format!("seed = 9\n{RANDOM}"), "A=1", "2/2")], "other seeds")]
#[case::other_work(vec![shard(&RANDOM.replace("1.5s", "1.6s"), "A=1", "2/2")], "scenario, log, system or rules differ")]
#[case::other_rules(vec![shard(&RANDOM.replace("limit", "priority = 'low', limit"), "A=1", "2/2")], "rules differ")]
fn a_merge_notices(#[case] mut shards: Vec<(String, Shard)>, #[case] words: &str) {
    shards.push(shard(RANDOM, "A=1", "1/2"));
    let error = Shard::merge(shards).unwrap_err();
    assert!(error.message.contains(words), "{error}");
}
