//! The priority hierarchy: how many cores each tier and each SLG workload gets.

use super::group::Group;

/// Sets the cores of each group, given highest tier first, and returns their sum.
#[inline]
pub(super) fn allot(cores: f64, groups: &mut [Group]) -> f64 {
    if let [only] = groups {
        // Whatever its share, the rest would flow back to it.
        only.cores = only.demand().min(cores);
        return only.cores;
    }
    let same_tier = |a: &Group, b: &Group| a.class.tier() == b.class.tier();
    let mut left = cores;
    let mut hungry = false;
    for tier in groups.chunk_by_mut(same_tier) {
        let reaching = left;
        for group in tier {
            group.cores = group.demand().min(reaching * group.class.fraction()).min(left);
            left -= group.cores;
            hungry |= group.cores < group.demand();
        }
    }
    if hungry && left > 0.0 {
        left = groups.chunk_by_mut(same_tier).rev().fold(left, hand_back);
    }
    cores - left
}

/// Offers a tier, by share, the cores that those below left unused. Returns what it cannot use.
fn hand_back(mut left: f64, tier: &mut [Group]) -> f64 {
    let is_hungry = |group: &Group| group.cores < group.demand();
    while left > 0.0 && tier.iter().any(is_hungry) {
        let fractions: f64 =
            tier.iter().filter(|group| is_hungry(group)).map(|group| group.class.fraction()).sum();
        let offer = std::mem::take(&mut left) / fractions;
        for group in tier.iter_mut().filter(|group| is_hungry(group)) {
            let offered = group.cores + offer * group.class.fraction();
            group.cores = offered.min(group.demand());
            left += offered - group.cores;
        }
    }
    left
}
