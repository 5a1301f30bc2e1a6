//! What the fair order promises: shares by weight, a bounded wait, and no slot idle without need.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use ampgate_throttle::{
    Admission, DelayQueue, Flow, Need, Policy, Precedence, Reason, Refusal, Throttle, Ticket,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;

const FAIR: Policy = Policy { is_fair: true, max_queued: None };

fn at(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn flow(id: u64, weight: u32) -> Precedence<()> {
    Precedence { priority: (), flow: Flow { id, weight: weight.try_into().unwrap(), group: 0 } }
}

fn per_flow(limit: u32) -> Throttle {
    Throttle { is_per_flow: true, ..Throttle::delaying(limit) }
}

fn costing(weight: u32, throttle: usize) -> Need<u64> {
    Need { weight, ..Need::shared(throttle) }
}

/// Callers of one flow, each of which sends a request again as soon as its last has ended.
#[derive(Debug, Clone)]
struct Tenant {
    weight: u32,
    needs: Vec<Need<u64>>,
    /// The mean time of a request, in milliseconds.
    runs: u64,
    callers: usize,
    from: u64,
    /// Whether every request is of a flow that has never been seen.
    is_always_new: bool,
}

fn flooder(weight: u32, needs: &[Need<u64>], runs: u64) -> Tenant {
    Tenant { weight, needs: needs.to_vec(), runs, callers: 40, from: 0, is_always_new: false }
}

#[derive(Debug, Clone, Default)]
struct Served {
    /// The milliseconds that its requests ran, times the weight of their first need.
    held: u64,
    /// This counts a request that still waits at the end.
    longest_wait: u64,
}

/// Runs the tenants until `end`, and measures what each has held from `measured` on. Run times
/// vary by up to half, unless they are `exact`.
fn run(
    throttles: &[Throttle],
    tenants: &[Tenant],
    (measured, end): (u64, u64),
    exact: bool,
) -> Vec<Served> {
    let mut queue = DelayQueue::<u64, (), usize>::with_policy(throttles.iter().copied(), FAIR);
    let mut served = vec![Served::default(); tenants.len()];
    let callers = tenants.iter().enumerate().flat_map(|(n, it)| vec![(it.from, n); it.callers]);
    let mut due: BinaryHeap<Reverse<(u64, usize, Option<Ticket>)>> =
        callers.map(|(from, n)| Reverse((from, n, None))).collect();
    let (mut draw, mut sent) = (1_u64, 1000);
    while let Some(Reverse((now, n, ticket))) = due.pop().filter(|next| next.0.0 < end) {
        ticket.inspect(|&ticket| _ = queue.finish(at(now), ticket));
        sent += 1;
        let tenant = &tenants[n];
        let id = if tenant.is_always_new { sent } else { n as u64 };
        let mut started = Vec::new();
        if let Admission::Started(ticket) =
            queue.submit(at(now), &tenant.needs, flow(id, tenant.weight), n)
        {
            started.push(ticket);
        }
        started.extend(std::iter::from_fn(|| queue.admit_next(at(now))));
        for ticket in started {
            let n = *queue.get(ticket).unwrap();
            let Tenant { runs, needs, .. } = &tenants[n];
            draw = draw.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let ends = now + if exact { *runs } else { runs / 2 + (draw >> 33) % (runs + 1) };
            let time = ends.min(end).saturating_sub(now.max(measured));
            served[n].held += time * u64::from(needs[0].weight);
            let waited = queue.wait(at(now), ticket).unwrap().total.as_millis() as u64;
            served[n].longest_wait = served[n].longest_wait.max(waited);
            due.push(Reverse((ends, n, Some(ticket))));
        }
    }
    for ticket in queue.waiters() {
        let waited = queue.wait(at(end), ticket).unwrap().total.as_millis() as u64;
        let longest = &mut served[*queue.get(ticket).unwrap()].longest_wait;
        *longest = waited.max(*longest);
    }
    served
}

/// Asserts the mean number of slots that each tenant held, to within 5%.
#[track_caller]
fn assert_slots(served: &[Served], (measured, end): (u64, u64), expected: &[f64]) {
    let held: Vec<_> = served.iter().map(|it| it.held as f64 / (end - measured) as f64).collect();
    let is_close = |(held, expected): (&f64, &f64)| (held - expected).abs() <= 0.05 * expected;
    assert!(held.iter().zip(expected).all(is_close), "{held:?} is not {expected:?}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn flooders_hold_slots_by_weight_whatever_their_costs_and_run_times(
        slots in 1..12_u32,
        tenants in vec((0..4_u32, 1..4_u32, prop_oneof![Just(20_u64), Just(60), Just(200)]), 2..5),
        exact: bool,
    ) {
        let make = |&(level, cost, runs): &(u32, u32, u64)| {
            flooder(1 << level, &[costing(cost.min(slots), 0)], runs)
        };
        let tenants: Vec<_> = tenants.iter().map(make).collect();
        let span = (0, 600_000 / u64::from(slots));
        let served = run(&[Throttle::delaying(slots)], &tenants, span, exact);
        // A flow can be ahead or behind by the requests that are under way.
        let slack = 200.0 * 3.0 * f64::from(slots);
        let total = served.iter().map(|it| it.held).sum::<u64>() as f64;
        let weights = f64::from(tenants.iter().map(|it| it.weight).sum::<u32>());
        for (tenant, served) in tenants.iter().zip(&served) {
            let share = total * f64::from(tenant.weight) / weights;
            prop_assert!((served.held as f64 - share).abs() <= slack, "{served:?}, not {share}");
        }
        // Slots are idle only while they are fewer than the greatest cost.
        let most = tenants.iter().map(|it| it.needs[0].weight).max().unwrap();
        prop_assert!(total >= f64::from(slots - most + 1) * span.1 as f64);
    }

    /// Whatever the others need, a caller waits at most a few turns of each at each counter.
    #[test]
    fn nobody_starves(
        limits in vec(1..5_u32, 3),
        tenants in vec((vec(0..4_u32, 3), any::<bool>(), 0..2_u32, any::<bool>()), 2..6),
    ) {
        let throttles: Vec<_> =
            limits.iter().map(|&it| Throttle::delaying(it)).chain([per_flow(2)]).collect();
        let make = |(n, (costs, has_own, level, is_always_new)): (u64, (Vec<u32>, _, u32, _))| {
            let costs = costs.into_iter().enumerate().filter(|&(_, cost)| cost > 0);
            let needs = costs.map(|(at, cost)| costing(cost.min(limits[at]), at));
            let mut needs: Vec<_> = needs.collect();
            if has_own || needs.is_empty() {
                needs.push(Need::keyed(3, n));
            }
            Tenant { callers: 3, is_always_new, ..flooder(1 << level, &needs, 10) }
        };
        let tenants: Vec<_> = (0..).zip(tenants).map(make).collect();
        for served in run(&throttles, &tenants, (0, 20_000), false) {
            prop_assert!(served.longest_wait < 3_000, "{served:?}");
        }
    }
}

#[rstest]
fn long_requests_buy_no_more_slots_at_any_time(#[values(false, true)] exact: bool) {
    let tenants = [10, 1000].map(|runs| flooder(1, &[Need::shared(0)], runs));
    for from in (3000..10_000).step_by(2000) {
        let served = run(&[Throttle::delaying(8)], &tenants, (from, from + 2000), exact);
        assert!((6000..10_000).contains(&served[1].held), "{served:?} from {from}");
    }
}

#[rstest]
fn idle_time_earns_no_credit() {
    let early = flooder(1, &[Need::shared(0)], 10);
    let late = Tenant { from: 10_000, ..early.clone() };
    let span = (10_000, 11_000);
    assert_slots(&run(&[Throttle::delaying(4)], &[early, late], span, false), span, &[2.0, 2.0]);
}

#[rstest]
fn a_light_flow_gains_nothing_by_sending_one_request_at_a_time(
    #[values(1, 4, 20)] light: usize,
    #[values(2, 8)] weight: u32,
    #[values(1, 2)] slots: u32,
) {
    let mut tenants = vec![flooder(weight, &[Need::shared(0)], 10)];
    tenants.extend(vec![Tenant { callers: 1, ..flooder(1, &[Need::shared(0)], 10) }; light]);
    let weights = f64::from(weight) + light as f64;
    let shares = tenants.iter().map(|it| f64::from(slots * it.weight) / weights);
    let span = (0, 20_000);
    let served = run(&[Throttle::delaying(slots)], &tenants, span, false);
    assert_slots(&served, span, &Vec::from_iter(shares));
}

#[rstest]
fn time_at_its_own_limit_earns_a_flow_no_credit() {
    let capped = flooder(1, &[Need::shared(0), Need::keyed(1, 0)], 10);
    let other = flooder(1, &[Need::shared(0)], 10);
    let mut tenants = vec![capped, other.clone()];
    tenants.extend(vec![Tenant { from: 10_000, ..other }; 14]);
    let throttles = [Throttle::delaying(8), per_flow(1)];
    let span = (10_100, 13_000);
    assert_slots(&run(&throttles, &tenants, span, false), span, &[0.5; 16]);
}

#[rstest]
fn a_slow_counter_keeps_its_weights_beside_a_fast_one() {
    let tenants = [(1, 0, 10), (1, 0, 10), (8, 1, 100), (1, 1, 400)];
    let tenants = tenants.map(|(weight, at, runs)| flooder(weight, &[Need::shared(at)], runs));
    let span = (0, 40_000);
    let served = run(&[Throttle::delaying(20), Throttle::delaying(2)], &tenants, span, false);
    assert_slots(&served, span, &[10.0, 10.0, 16.0 / 9.0, 2.0 / 9.0]);
}

#[rstest]
fn a_narrow_counter_keeps_its_weights_within_a_full_wide_one() {
    let both = [Need::shared(1), Need::shared(0)];
    let tenants = [flooder(4, &both, 100), flooder(1, &both, 100), flooder(1, &both[1..], 10)];
    let span = (0, 40_000);
    let served = run(&[Throttle::delaying(10), Throttle::delaying(2)], &tenants, span, false);
    assert_slots(&served, span, &[1.6, 0.4, 8.0]);
}

#[rstest]
fn a_flooder_at_its_own_limit_leaves_the_shared_slots_to_others() {
    let needs = |tenant| [Need::shared(0), Need::keyed(1, tenant)];
    let tenants = [flooder(8, &needs(0), 1000), flooder(1, &[Need::shared(0)], 10)];
    let span = (0, 10_000);
    let served = run(&[Throttle::delaying(3), per_flow(2)], &tenants, span, false);
    assert_eq!(served[0].held + served[1].held, 3 * span.1);
    assert_slots(&served, span, &[2.0, 1.0]);
}

/// Behind semaphores, the quiet tenant would wait for every flooder's permits to pass.
#[rstest]
fn a_quiet_tenant_gets_the_next_slot(
    #[values(2, 10, 100)] flooders: u64,
    #[values(false, true)] exact: bool,
) {
    let needs = |tenant| [Need::shared(0), Need::keyed(1, tenant)];
    let mut tenants: Vec<_> = (0..flooders).map(|n| flooder(1, &needs(n), 100)).collect();
    tenants.push(Tenant { callers: 1, from: 5030, ..flooder(1, &needs(flooders), 10_000) });
    let served = run(&[Throttle::delaying(8), per_flow(4)], &tenants, (0, 8000), exact);
    assert!(served.last().unwrap().longest_wait <= 100, "{:?}", served.last());
}

type Queue = DelayQueue<u64>;

fn submit(queue: &mut Queue, needs: &[Need<u64>], flow: Precedence<()>) -> Ticket {
    queue.submit(at(0), needs, flow, ()).ticket().expect("not rejected")
}

/// Ends a request, and returns those that then start.
fn finish(queue: &mut Queue, millis: u64, ticket: Ticket) -> Vec<Ticket> {
    queue.finish(at(millis), ticket).expect("not ended before");
    std::iter::from_fn(|| queue.admit_next(at(millis))).collect()
}

#[rstest]
fn a_heavy_flow_s_first_request_passes_those_of_light_flows() {
    let mut queue = Queue::with_policy([Throttle::delaying(1)], FAIR);
    let light = [0, 1, 2].map(|id| submit(&mut queue, &[Need::shared(0)], flow(id, 1)));
    let heavy = submit(&mut queue, &[Need::shared(0)], flow(3, 8));
    assert_eq!(finish(&mut queue, 10, light[0]), [heavy]);
    assert_eq!(finish(&mut queue, 20, heavy), [light[1]]);
}

#[rstest]
fn a_heavy_flow_keeps_its_head_start_when_all_go_on_to_another_counter() {
    let mut queue = Queue::with_policy([Throttle::delaying(1), Throttle::delaying(2)], FAIR);
    let both = [Need::shared(0), Need::shared(1)];
    let running = [&both[..], &both[1..]].map(|needs| submit(&mut queue, needs, flow(0, 1)));
    submit(&mut queue, &both, flow(1, 1));
    let heavy = submit(&mut queue, &both, flow(2, 8));
    assert_eq!(finish(&mut queue, 10, running[1]), []);
    assert_eq!(finish(&mut queue, 20, running[0]), [heavy]);
}

#[rstest]
fn slots_are_kept_for_a_large_cost_until_it_starts_or_leaves(#[values(false, true)] leaves: bool) {
    let mut queue = Queue::with_policy([Throttle::delaying(3)], FAIR);
    let small = [0; 5].map(|_| submit(&mut queue, &[Need::shared(0)], flow(0, 1)));
    let large = submit(&mut queue, &[costing(3, 0)], flow(1, 1));
    assert_eq!(finish(&mut queue, 10, small[0]), []);
    assert_eq!(finish(&mut queue, 20, small[1]), []);
    match leaves {
        true => assert_eq!(finish(&mut queue, 30, large), small[3..]),
        false => assert_eq!(finish(&mut queue, 30, small[2]), [large]),
    }
}

#[rstest]
fn no_slot_is_kept_for_a_waiter_before_it_has_lost_a_turn() {
    let mut queue = Queue::with_policy([Throttle::delaying(1), per_flow(1)], FAIR);
    let (scans, own) = (Need::shared(0), [Need::keyed(1, 0)]);
    let others = [0; 3].map(|_| submit(&mut queue, &[Need::shared(0)], flow(1, 1)));
    let both = submit(&mut queue, &[scans, own[0].clone()], flow(0, 1));
    let plain = [0; 3].map(|_| submit(&mut queue, &own, flow(0, 1)));
    assert_eq!(finish(&mut queue, 10, plain[0]), [plain[1]]);
    // Its turn comes while its own counter is full, and the shared slot is not held back.
    assert_eq!(finish(&mut queue, 20, others[0]), [others[1]]);
    assert_eq!(finish(&mut queue, 30, plain[1]), []);
    assert_eq!(Vec::from_iter(queue.holders(both).map(|it| it.throttle())), [0]);
    assert_eq!(finish(&mut queue, 40, others[1]), [both]);
}

#[rstest]
fn a_full_queue_sheds_the_latest_of_the_flow_with_most_for_its_weight(
    #[values(Some(0), None)] throttle: Option<usize>,
) {
    let closed = Throttle { max_queued: throttle.map(|_| 5), ..Throttle::delaying(0) };
    let policy = Policy { max_queued: throttle.is_none().then_some(5), ..FAIR };
    let mut queue = Queue::with_policy([closed], policy);
    let (top, low) = (flow(0, 8), flow(1, 1));
    let waiters = [top, low, top, low, top].map(|it| submit(&mut queue, &[Need::shared(0)], it));
    let mut arrive = |flow| {
        let admission = queue.submit(at(0), &[Need::shared(0)], flow, ());
        let shed = queue.next_shed().map(|(ticket, refusal, _)| (ticket, refusal));
        assert_eq!((queue.waiting(), admission.ticket().is_some()), (5, shed.is_some()));
        shed.ok_or(admission)
    };
    let refused = Err(Admission::Rejected(Refusal { throttle, reason: Reason::MaxQueued }));
    let shed = |at: usize| Ok((waiters[at], Refusal { throttle, reason: Reason::Shed }));
    assert_eq!(arrive(low), refused);
    assert_eq!(arrive(top), shed(3));
    assert_eq!(arrive(flow(2, 1)), refused);
    assert_eq!(arrive(flow(3, 2)), shed(1));
}

#[rstest]
fn a_cost_above_the_present_limit_waits_aside_unless_it_can_never_fit(
    #[values(false, true)] is_fair: bool,
) {
    let memory = Throttle { max_weight: Some(10), ..Throttle::delaying(10) };
    let mut queue = Queue::with_policy([memory], Policy { is_fair, ..FAIR });
    let refusal = Refusal { throttle: Some(0), reason: Reason::TooHeavy };
    assert_eq!(queue.submit(at(0), &[costing(11, 0)], (), ()), Admission::Rejected(refusal));
    let [ten, six, five] =
        [10, 6, 5].map(|cost| submit(&mut queue, &[costing(cost, 0)], flow(0, 1)));

    queue.set_limit(at(1), 0, Some(5));
    assert_eq!(finish(&mut queue, 2, ten), [five]);
    assert_eq!(Vec::from_iter(queue.holders(six).map(|it| it.throttle())), [0]);
    queue.set_limit(at(3), 0, Some(10));
    assert_eq!(finish(&mut queue, 4, five), [six]);
    assert_eq!(queue.wait(at(4), six).unwrap().total, at(4));
}
