//! Finds the pairs of query bands that used the most. Where each request's band has its own id, a
//! log has millions of pairs, so they are sorted in a compact list and never kept in a map.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use ampgate_classify::{Case, fold};
use foldhash::quality::RandomState;
use itertools::Itertools;
use rayon::prelude::*;

use super::builder::Sums;

/// One pair of one band.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pair {
    /// A random hash of its name and its value, which stands for them. Among a million pairs, the
    /// chance that two have the same is 3 in 100 million.
    hash: u64,
    /// The index of its band, and where it starts in that.
    band: u32,
    start: u32,
}

/// Returns the `most` largest pairs of the `bands`, each under the least of its spellings.
/// `case` applies to their values.
pub(super) fn largest_pairs<'a>(
    bands: &[(&'a str, Sums)],
    case: Case,
    most: usize,
) -> Vec<(&'a str, Sums)> {
    let hasher = &RandomState::default();
    let hash = move |(name, value)| hasher.hash_one((fold(name), case.key(value)));
    let of_bands = bands.par_iter().enumerate().flat_map_iter(|(band, &(text, _))| {
        pairs(text).map(move |pair| Pair {
            hash: hash(pair.split_once('=').unwrap_or_default()),
            band: band as u32,
            start: (pair.as_ptr().addr() - text.as_ptr().addr()) as u32,
        })
    });
    let mut all: Vec<_> = of_bands.collect();
    all.par_sort_unstable();
    all.dedup_by_key(|pair| (pair.hash, pair.band));
    let summed = all.chunk_by(|one, next| one.hash == next.hash).map(|alike| {
        let mut sums = Sums::default();
        alike.iter().for_each(|pair| sums += bands[pair.band as usize].1);
        (alike, sums)
    });
    // Only the pairs that can be among the largest are read again, for their spellings.
    let most = most.min(all.len());
    let least = summed.clone().map(|(_, sums)| sums).k_largest(most).next_back();
    let spelling = |pair: &Pair| pairs(&bands[pair.band as usize].0[pair.start as usize..]).next();
    let large = summed.filter(|&(_, sums)| Some(sums) >= least);
    let named =
        large.filter_map(|(alike, sums)| Some((alike.iter().filter_map(spelling).min()?, sums)));
    named.k_smallest_by_key(most, |&(name, sums)| (Reverse(sums), name)).collect()
}

/// Returns the pairs of a band as a log writes it: `=T> a=1; =S> b=2;`.
fn pairs(band: &str) -> impl Iterator<Item = &str> {
    let pairs = band.split(';').map(|part| {
        let mut pair = part.trim();
        while let Some((_, rest)) = pair.strip_prefix('=').and_then(|it| it.split_once('>')) {
            pair = rest.trim_start();
        }
        pair
    });
    pairs.filter(|pair| pair.contains('='))
}
