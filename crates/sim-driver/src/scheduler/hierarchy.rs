//! The priority hierarchy: how many cores each partition, each tier and each SLG workload gets.

use smallvec::SmallVec;

use super::group::{Group, lesser};

/// What a node may hand out of one resource, in cores.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Supply {
    /// The most that all requests together may use.
    cores: f64,
    partitions: Vec<Partition>,
}

impl Supply {
    /// Divides `cores` among virtual partitions, of which there must be at least one.
    pub(crate) fn new(cores: f64, partitions: Vec<Partition>) -> Self {
        let most = partitions.iter().map(|partition| partition.most).sum();
        Self { cores: cores.min(most), partitions }
    }

    #[inline]
    fn partition_of(&self, group: &Group) -> &Partition {
        // While a new ruleset is being put in force, a group may name a partition that has gone.
        self.partitions
            .get(usize::from(group.class.partition))
            .unwrap_or_else(|| &self.partitions[0])
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Partition {
    /// Its weight against the other partitions that have work.
    pub share: f64,
    /// The most that it may use. This is infinite unless the partition is fixed.
    pub most: f64,
}

/// A group or a partition, which competes with its peers for cores.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Allotment {
    pub share: f64,
    /// The most cores that it can and may use.
    pub demand: f64,
    pub cores: f64,
}

impl Allotment {
    fn is_hungry(&self) -> bool {
        self.cores < self.demand
    }
}

/// Sets and returns the cores of a group that has no peer. Whatever its share, the rest would flow
/// back to it.
#[inline(always)]
pub(super) fn allot_alone(supply: &Supply, group: &mut Group) -> f64 {
    let most = lesser(supply.cores, supply.partition_of(group).most);
    group.allotment.cores = lesser(group.demand(), most);
    group.allotment.cores
}

/// Sets the cores of each group, given by partition and then by tier, and returns their sum.
#[inline]
pub(super) fn allot(supply: &Supply, groups: &mut [Group]) -> f64 {
    match supply.partitions.len() {
        1 => allot_by_tier(supply.cores, groups),
        _ => allot_by_partition(supply, groups),
    }
}

#[inline(never)]
fn allot_by_partition(supply: &Supply, groups: &mut [Group]) -> f64 {
    let same_partition = |a: &Group, b: &Group| a.class.partition == b.class.partition;
    let claim = |groups: &[Group]| {
        let Partition { share, most } = *supply.partition_of(&groups[0]);
        Allotment { share, demand: most.min(groups.iter().map(Group::demand).sum()), cores: 0.0 }
    };
    let mut partitions: SmallVec<[_; 10]> = groups.chunk_by(same_partition).map(claim).collect();
    offer(supply.cores, &mut partitions, |partition| partition);
    let allotted = groups.chunk_by_mut(same_partition).zip(partitions);
    allotted.map(|(groups, partition)| allot_by_tier(partition.cores, groups)).sum()
}

#[inline(always)]
fn allot_by_tier(cores: f64, groups: &mut [Group]) -> f64 {
    let same_tier = |a: &Group, b: &Group| a.class.tier == b.class.tier;
    let mut left = cores;
    let mut hungry = false;
    for tier in groups.chunk_by_mut(same_tier) {
        let reaching = left;
        for group in tier {
            let (share, demand) = (group.class.fraction, group.demand());
            let cores = lesser(lesser(demand, reaching * share), left);
            group.allotment = Allotment { share, demand, cores };
            left -= cores;
            hungry |= group.allotment.is_hungry();
        }
    }
    if hungry && left > 0.0 {
        // What the lower tiers left unused flows back up.
        let tiers = groups.chunk_by_mut(same_tier).rev();
        left = tiers.fold(left, |left, tier| offer(left, tier, |group| &mut group.allotment));
    }
    cores - left
}

/// Offers cores to some peers by share, and returns those that none of them can use.
fn offer<T>(mut left: f64, peers: &mut [T], allotment: impl Fn(&mut T) -> &mut Allotment) -> f64 {
    while left > 0.0 {
        let hungry = peers.iter_mut().map(&allotment).filter(|peer| peer.is_hungry());
        let shares: f64 = hungry.map(|peer| peer.share).sum();
        if shares == 0.0 {
            break;
        }
        let offer = std::mem::take(&mut left) / shares;
        for peer in peers.iter_mut().map(&allotment).filter(|peer| peer.is_hungry()) {
            let offered = peer.cores + offer * peer.share;
            peer.cores = offered.min(peer.demand);
            left += offered - peer.cores;
        }
    }
    left
}
