//! Works out whether the limits admit more all-AMP requests than the AWTs can serve.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use ampgate_awt_core::{Limits, WorkType};
use ampgate_classify::Criteria;

use super::finding::{Check, Finding, listed};
use super::reach::{Reach, System, all_amp_work, enforced_limit};
use crate::ruleset::{Counts, EnvironmentId, IdVec, StateId, ThrottleId, WorkloadId};

/// A step that redistributes rows holds one AWT to send and one to receive.
const AWTS_PER_REQUEST: u64 = 2;
/// More throttles than this on parts of one workload are taken to count different requests.
const MOST_COMPARED: usize = 32;

/// The throttles on one workload's all-AMP requests.
struct WorkloadThrottles {
    workload: WorkloadId,
    /// The throttles that count every such request.
    on_all: Vec<ThrottleId>,
    /// The throttles that count only some of them.
    on_some: Vec<ThrottleId>,
    /// The answers of `distinct`, since most states ask the same question.
    known: RefCell<BTreeMap<Vec<ThrottleId>, Vec<ThrottleId>>>,
}

impl WorkloadThrottles {
    /// Sorts the `throttles` that may count requests of the workload.
    fn new(
        reach: &Reach<'_>,
        workload: WorkloadId,
        wide: &Criteria,
        throttles: &[ThrottleId],
    ) -> Self {
        let everything = Criteria::everything();
        let is_default = workload == reach.rules.default_workload();
        let own =
            if is_default { &everything } else { &reach.rules.workloads()[workload].criteria };
        let (mut on_all, mut on_some) = (Vec::new(), Vec::new());
        for &id in throttles {
            let throttle = &reach.rules.throttles()[id];
            match throttle.criteria() {
                // With a counter for each user there is no total, and a cost is in another unit.
                _ if throttle.counts == Counts::Cost => {}
                _ if !throttle.per.is_empty() || throttle.counts_only_jobs() => {}
                Some(c) if !Criteria::can_meet([own, wide, c], []) => {}
                Some(c) if Criteria::can_meet([own, wide], [c]) => on_some.push(id),
                _ => on_all.push(id),
            }
        }
        Self { workload, on_all, on_some, known: RefCell::default() }
    }

    /// Drops, in order, each throttle that counts no request of the workload but those which the
    /// remaining ones count too.
    fn distinct(
        &self,
        reach: &Reach<'_>,
        wide: &Criteria,
        throttles: Vec<ThrottleId>,
    ) -> Vec<ThrottleId> {
        if throttles.len() > MOST_COMPARED {
            return throttles;
        }
        let criteria = |id: ThrottleId| reach.rules.throttles()[id].criteria();
        let mut known = self.known.borrow_mut();
        let distinct = known.entry(throttles).or_insert_with_key(|throttles| {
            let mut kept = throttles.clone();
            for &id in throttles {
                let own: Vec<_> = criteria(id).into_iter().chain([wide]).collect();
                let others = kept.iter().filter(|&&other| other != id);
                let others: Vec<_> = others.filter_map(|&other| criteria(other)).collect();
                if !reach.can_enter(self.workload, &own, &others) {
                    kept.retain(|&other| other != id);
                }
            }
            kept
        });
        distinct.clone()
    }
}

/// Fills one workload after another, and counts the requests under the throttle that limited them.
/// Work that nothing limits is left out, since the question is what the limits themselves allow.
fn admitted(
    reach: &Reach<'_>,
    wide: &Criteria,
    workloads: &[WorkloadThrottles],
    state: StateId,
) -> IdVec<ThrottleId, u64> {
    let mut room = reach.rules.throttles().map(|t| enforced_limit(t, state));
    let mut admitted = room.map(|_| 0);
    for workload @ WorkloadThrottles { on_all, on_some, .. } in workloads {
        if let Some((count, tightest)) = on_all.iter().filter_map(|&t| Some((room[t]?, t))).min() {
            admitted[tightest] += u64::from(count);
            for &throttle in on_all {
                room[throttle] = room[throttle].map(|left| left - count);
            }
        } else {
            // Of two throttles on the same requests, the looser is dropped.
            let mut limited: Vec<_> =
                on_some.iter().copied().filter(|&t| room[t].is_some()).collect();
            limited.sort_by_key(|&throttle| Reverse(room[throttle]));
            for throttle in workload.distinct(reach, wide, limited) {
                admitted[throttle] += room[throttle].as_mut().map_or(0, std::mem::take) as u64;
            }
        }
    }
    admitted
}

pub(super) fn exhaustion(
    reach: &Reach<'_>,
    pools: &IdVec<EnvironmentId, Limits>,
    system: Option<System>,
) -> Option<Finding> {
    let rules = reach.rules;
    let wide = &all_amp_work(system);
    let mut throttles = rules.workloads().map(|_| Vec::new());
    for (id, throttle) in rules.throttles().entries() {
        for workload in reach.workloads_under(throttle) {
            throttles[workload].push(id);
        }
    }
    let ordinary = rules.workloads().entries();
    let ordinary =
        ordinary.filter(|&(id, own)| !own.expedited && reach.can_enter(id, &[wide], &[]));
    let workloads: Vec<_> =
        ordinary.map(|(id, _)| WorkloadThrottles::new(reach, id, wide, &throttles[id])).collect();

    // Each state is judged by the smallest pool of the environments in which it is selected.
    let situations = reach.situations().into_iter();
    let by_pool = situations.map(|(e, h)| (rules.select_state(e, h), pools[e].exhaustion_point()));
    let mut by_pool = Vec::from_iter(by_pool.collect::<BTreeSet<_>>());
    by_pool.dedup_by_key(|&mut (state, _)| state);
    let cap = pools[EnvironmentId::ALWAYS].cap(WorkType::NEW);
    let safe = |usable| (u64::from(usable) / AWTS_PER_REQUEST).min(cap.into());
    let excesses = by_pool.into_iter().rev().filter_map(|(state, usable)| {
        let admitted = admitted(reach, wide, &workloads, state);
        let total: u64 = admitted.iter().sum();
        (total > safe(usable)).then_some((total, state, usable, admitted))
    });
    let (total, state, usable, admitted) =
        excesses.max_by_key(|&(total, _, usable, _)| total - safe(usable))?;

    let mut parts: Vec<_> =
        rules.throttles().iter().zip(admitted.iter().copied()).filter(|p| p.1 > 0).collect();
    parts.sort_by_key(|&(_, count)| Reverse(count));
    let message = format!(
        "in the state `{}` the limits admit {total} all-AMP requests at once ({}), which can want \
         {} AWTs on each AMP; it has {usable} for such work, and at most {cap} for new steps",
        rules.states()[state].name,
        listed(parts.iter().map(|(rule, count)| format!("{count} by `{}`", rule.name))),
        total * AWTS_PER_REQUEST,
    );
    let safe = safe(usable);
    let help = format!(
        "lower the limits to {safe} in all, or put the workloads under one `[[throttle]]` of {safe}"
    );
    let (largest, _) = parts[0];
    Some(Check::AwtExhaustion.at(largest.path.join("limit"), message, help))
}
