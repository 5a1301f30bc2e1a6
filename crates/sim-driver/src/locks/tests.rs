use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;

use super::*;
use LockMode::{Access, Exclusive, Read, Write};

const A: Object = Object { table: 0, row: None };
const B: Object = Object { table: 1, row: None };

fn row(number: u64) -> Object {
    Object { table: 0, row: Some((0, number)) }
}

fn table(requests: &[(u64, Object, LockMode)]) -> (LockTable, Vec<bool>) {
    let mut locks = LockTable::default();
    let granted = requests
        .iter()
        .map(|&(owner, object, mode)| locks.request(Owner(owner), object, mode))
        .collect();
    (locks, granted)
}

#[rstest]
#[case(Access, [true, true, true, false])]
#[case(Read, [true, true, false, false])]
#[case(Write, [true, false, false, false])]
#[case(Exclusive, [false, false, false, false])]
fn modes_conflict_as_documented(#[case] held: LockMode, #[case] shared_with: [bool; 4]) {
    assert_eq!(LockMode::ALL.map(|mode| table(&[(1, A, held), (2, A, mode)]).1[1]), shared_with);
}

#[rstest]
#[case::read_queues_behind_a_waiting_write(&[(1, A, Read), (2, A, Write), (3, A, Read)], false)]
#[case::access_passes_a_waiting_write(&[(1, A, Read), (2, A, Write), (3, A, Access)], true)]
#[case::an_upgrade_passes_those_who_wait_for_it(
    &[(1, A, Read), (2, A, Write), (1, A, Write)],
    true
)]
#[case::another_row_is_free(&[(1, row(1), Write), (2, row(2), Write)], true)]
#[case::a_row_blocks_its_table(&[(1, row(1), Write), (2, A, Read)], false)]
#[case::a_table_blocks_its_rows(&[(1, A, Read), (2, row(1), Write)], false)]
#[case::another_table_is_free(&[(1, row(1), Write), (2, B, Write)], true)]
fn the_last_request(#[case] requests: &[(u64, Object, LockMode)], #[case] granted: bool) {
    assert_eq!(table(requests).1.last(), Some(&granted));
}

#[rstest]
#[case::opposite_orders(&[(1, A, Write), (2, B, Write), (1, B, Write), (2, A, Write)], Some(2))]
#[case::two_upgrades(&[(1, A, Read), (2, A, Read), (2, A, Write), (1, A, Write)], Some(2))]
#[case::through_a_line(
    &[(1, A, Read), (2, B, Write), (3, A, Write), (2, A, Read), (1, B, Read)],
    Some(2)
)]
#[case::a_chain_is_no_cycle(&[(1, A, Write), (2, B, Write), (2, A, Write), (3, B, Write)], None)]
fn deadlocks(#[case] requests: &[(u64, Object, LockMode)], #[case] victim: Option<u64>) {
    assert_eq!(table(requests).0.find_deadlock().map(|(_, victim)| victim.0), victim);
}

fn clash(a: &(u64, Object, LockMode), b: &(u64, Object, LockMode)) -> bool {
    let rows_meet = a.1.row.is_none() || b.1.row.is_none() || a.1.row == b.1.row;
    a.0 != b.0 && a.1.table == b.1.table && rows_meet && a.2.conflicts_with(b.2)
}

/// A plain lock table: two lists that are searched in full.
#[derive(Default)]
struct Plain {
    held: Vec<(u64, Object, LockMode)>,
    line: Vec<(u64, Object, LockMode)>,
}

impl Plain {
    fn has_table(&self, (owner, object, _): (u64, Object, LockMode)) -> bool {
        self.held.iter().any(|held| held.0 == owner && held.1.table == object.table)
    }

    fn grant_all(&mut self) -> Vec<Owner> {
        let mut line = std::mem::take(&mut self.line);
        line.sort_by_key(|&wait| !self.has_table(wait));
        let mut granted = Vec::new();
        for wait in line {
            let ahead = if self.has_table(wait) { &[][..] } else { &self.line };
            if self.held.iter().chain(ahead).any(|other| clash(&wait, other)) {
                self.line.push(wait);
            } else {
                self.held.push(wait);
                granted.push(Owner(wait.0));
            }
        }
        granted
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn grants_as_a_plain_search_does(
        moves in prop::collection::vec((0..8u64, 0..6u8, 0..4usize, 0..4usize), 0..80)
    ) {
        let mut locks = LockTable::default();
        let mut plain = Plain::default();
        for (owner, action, object, mode) in moves {
            if action == 0 {
                plain.held.retain(|held| held.0 != owner);
                plain.line.retain(|wait| wait.0 != owner);
                prop_assert_eq!(locks.release(Owner(owner)), plain.grant_all());
            } else if plain.line.iter().all(|wait| wait.0 != owner) {
                let (object, mode) = ([A, B, row(1), row(2)][object], LockMode::ALL[mode]);
                plain.line.push((owner, object, mode));
                let granted = locks.request(Owner(owner), object, mode);
                prop_assert_eq!(granted, plain.grant_all() == [Owner(owner)]);
            } else if action == 1 {
                plain.line.retain(|wait| wait.0 != owner);
                prop_assert_eq!(locks.cancel(Owner(owner)), plain.grant_all());
            }
            let mut own = plain.held.iter().filter(|held| held.0 == owner);
            prop_assert_eq!(locks.strongest(Owner(owner)), own.clone().map(|held| held.2).max());
            let is_awaited = own.any(|held| plain.line.iter().any(|wait| clash(held, wait)));
            prop_assert_eq!(locks.holds_awaited_lock(Owner(owner)), is_awaited);
        }
        for owner in 0..8 {
            locks.release(Owner(owner));
        }
        prop_assert!(locks.queues.is_empty() && locks.held.is_empty() && locks.waits.is_empty());
    }
}
