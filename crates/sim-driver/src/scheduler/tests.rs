use rstest::rstest;

use super::*;
use crate::time::SECOND;

const TOP: Class = Class::timeshare(8);
const LOW: Class = Class::timeshare(1);

impl Tasks for (usize, u32) {
    fn tasks(&self) -> u32 {
        self.1
    }
}

fn slg(tier: u8, workload: u32, percent: u8) -> Class {
    Class::slg(tier, workload, f64::from(percent) / 100.0)
}

fn start(cores: u32, requests: &[(Class, u32)], allowance: f64) -> Scheduler<(usize, u32)> {
    let whole = vec![Partition { share: 100.0, most: f64::INFINITY }];
    let mut scheduler = Scheduler::new(cores.into(), Supply::new(cores.into(), whole));
    for (request, &(class, tasks)) in requests.iter().enumerate() {
        scheduler.add(
            Nanos::ZERO,
            request,
            || SchedulingParams { class, allowance: allowance * SECOND },
            10.0 * SECOND,
            (request, tasks),
        );
    }
    scheduler
}

/// Runs to the next due moment, and returns it in seconds with who finished and who is overdrawn.
fn step(scheduler: &mut Scheduler<(usize, u32)>) -> (f64, Vec<usize>, Vec<usize>) {
    let now = scheduler.settle();
    let mut finished = Vec::new();
    let mut overdrawn = Vec::new();
    scheduler.collect(now, &mut finished, &mut overdrawn);
    let mut finished: Vec<usize> = finished.into_iter().map(|(request, _)| request).collect();
    finished.sort_unstable();
    (now.as_f64() / SECOND, finished, overdrawn)
}

#[rstest]
#[case::a_task_uses_one_core(8, &[(LOW, 2)], &[2.0])]
#[case::shares_go_to_requests(4, &[(LOW, 30), (LOW, 3)], &[2.0, 2.0])]
#[case::by_weight(9, &[(TOP, 20), (LOW, 20)], &[8.0, 1.0])]
#[case::what_one_cannot_use_goes_to_others(9, &[(TOP, 2), (LOW, 3), (LOW, 20)], &[2.0, 3.0, 4.0])]
#[case::tactical_first(4, &[(TOP, 9), (Class::TACTICAL, 3)], &[1.0, 3.0])]
#[case::tactical_can_starve_the_rest(
    2,
    &[(TOP, 9), (Class::TACTICAL, 3), (Class::TACTICAL, 1)],
    &[0.0, 1.0, 1.0]
)]
#[case::a_share_belongs_to_the_workload(
    10,
    &[(slg(1, 0, 20), 9), (slg(1, 0, 20), 9), (LOW, 9)],
    &[1.0, 1.0, 8.0]
)]
#[case::of_what_reaches_the_tier(
    10,
    &[(slg(2, 0, 50), 9), (slg(1, 1, 20), 9), (LOW, 9)],
    &[4.0, 2.0, 4.0]
)]
#[case::unused_flows_down(
    10,
    &[(slg(1, 0, 50), 1), (slg(1, 1, 20), 9), (LOW, 9)],
    &[1.0, 2.0, 7.0]
)]
#[case::and_back_up_by_share(
    10,
    &[(slg(1, 0, 10), 9), (slg(1, 1, 30), 9), (LOW, 2)],
    &[2.0, 6.0, 2.0]
)]
#[case::through_the_lower_tiers_first(10, &[(slg(1, 0, 20), 9), (slg(2, 1, 10), 7)], &[3.0, 7.0])]
#[case::a_hard_limit_binds_on_an_idle_node(10, &[(slg(1, 0, 50).limited_to(0.2), 9)], &[2.0])]
#[case::and_nothing_flows_back_past_it(
    10,
    &[(slg(1, 0, 30).limited_to(0.4), 9), (slg(1, 1, 10), 9)],
    &[4.0, 6.0]
)]
#[case::decay_halves_a_weight(5, &[(LOW.decayed(2), 9), (LOW, 9)], &[1.0, 4.0])]
fn divides_cores(#[case] cores: u32, #[case] requests: &[(Class, u32)], #[case] expected: &[f64]) {
    assert_cores(start(cores, requests, f64::INFINITY), requests, expected);
}

/// The node hands out 10 of its 20 cores. The last partition is fixed.
#[rstest]
#[case::before_priority(&[(LOW, 20), (Class::TACTICAL.in_partition(1), 20)], &[6.25, 3.75])]
#[case::what_one_leaves_goes_to_another(&[(LOW, 2), (LOW.in_partition(1), 20)], &[2.0, 8.0])]
#[case::but_not_to_a_fixed_one(&[(LOW, 2), (Class::TACTICAL.in_partition(2), 20)], &[2.0, 2.0])]
#[case::a_hard_limit_is_of_all_cores_and_frees_the_rest(
    &[(slg(1, 0, 50).limited_to(0.15), 20), (LOW.in_partition(1), 20)],
    &[3.0, 7.0]
)]
#[case::the_lower_binds(&[(slg(1, 0, 50).limited_to(0.15).in_partition(2), 20)], &[2.0])]
fn divides_among_partitions(#[case] requests: &[(Class, u32)], #[case] expected: &[f64]) {
    let partitions = [(50.0, f64::INFINITY), (30.0, f64::INFINITY), (20.0, 2.0)];
    let partitions = partitions.map(|(share, most)| Partition { share, most }).into();
    let mut scheduler = start(20, requests, f64::INFINITY);
    scheduler.set_supply(Nanos::ZERO, &Supply::new(10.0, partitions));
    assert_cores(scheduler, requests, expected);
}

/// Checks how many cores each request gets in the first second.
fn assert_cores(
    mut scheduler: Scheduler<(usize, u32)>,
    requests: &[(Class, u32)],
    expected: &[f64],
) {
    let second = Nanos::round(SECOND);
    scheduler.settle();
    for (request, (&(_, tasks), cores)) in requests.iter().zip(expected).enumerate() {
        let (_, left) = scheduler.remaining(second, request).next().unwrap();
        let got = (10.0 - left / SECOND) * f64::from(tasks);
        assert!((got - cores).abs() < 1e-9, "request {request} got {got} cores, not {cores}");
    }
    assert!((scheduler.handed_out(second) / SECOND - expected.iter().sum::<f64>()).abs() < 1e-9);
}

#[test]
fn a_finish_speeds_up_the_rest() {
    let mut scheduler = start(2, &[(LOW, 1), (LOW, 4)], f64::INFINITY);
    assert_eq!(step(&mut scheduler), (10.0, vec![0], vec![]));
    // 30 of the 40 seconds are left, on two cores.
    assert_eq!(step(&mut scheduler), (25.0, vec![1], vec![]));
    assert_eq!(scheduler.settle(), Nanos::NEVER);
}

#[rstest]
#[case::passed(5.0, (2.5, vec![], vec![0]))]
#[case::exactly_used(20.0, (10.0, vec![0], vec![]))]
fn an_allowance_counts_all_tasks(
    #[case] allowance: f64,
    #[case] first: (f64, Vec<usize>, Vec<usize>),
) {
    assert_eq!(step(&mut start(2, &[(Class::TACTICAL, 2)], allowance)), first);
}

#[test]
fn a_demoted_request_keeps_its_progress() {
    let mut scheduler = start(1, &[(Class::TACTICAL, 1), (LOW, 1)], f64::INFINITY);
    scheduler.settle();
    let at = |seconds| Nanos::round(seconds * SECOND);
    scheduler.reclassify(at(4.0), 0, SchedulingParams { class: LOW, allowance: f64::INFINITY });
    assert_eq!(step(&mut scheduler), (16.0, vec![0], vec![]));
    scheduler.remove(at(16.0), 1);
    assert_eq!(scheduler.settle(), Nanos::NEVER);
}
