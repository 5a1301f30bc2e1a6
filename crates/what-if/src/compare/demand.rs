//! Finds whose demand differs most between two runs that are not of the same work.

use std::sync::Arc;

use ampgate_classify::Case;
use ampgate_dbql::Record;
use itertools::Itertools;
use serde::Serialize;

use crate::by_name::ByName;

/// What one user asked of the first run and of the second.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct UserDemand {
    /// The user's name.
    pub name: Arc<str>,
    /// The number of requests in each run.
    pub requests: [u64; 2],
    /// The CPU time in each run, summed over all AMPs.
    pub cpu_seconds: [f64; 2],
}

/// Returns the `most` users whose CPU time differs most.
pub(super) fn users<'a>(
    before: impl Iterator<Item = &'a Record>,
    after: impl Iterator<Item = &'a Record>,
    case: Case,
    most: usize,
) -> Vec<UserDemand> {
    let mut users = ByName::<UserDemand>::new(case);
    for (side, record) in before.map(|it| (0, it)).chain(after.map(|it| (1, it))) {
        let Some(name) = record.user() else { continue };
        let user = users.get_or_insert_with(name, UserDemand::default);
        user.requests[side] += 1;
        user.cpu_seconds[side] += record.cpu.or_zero().as_secs_f64();
    }
    let change = |user: &UserDemand| (user.cpu_seconds[1] - user.cpu_seconds[0]).abs();
    let users = users.entries.into_iter().map(|(name, user)| UserDemand { name, ..user });
    let changed = users.filter(|user| change(user) > 0.0);
    changed.sorted_by(|a, b| change(b).total_cmp(&change(a))).take(most).collect()
}
