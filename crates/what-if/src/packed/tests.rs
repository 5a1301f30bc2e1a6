//! A packed list must give back exactly what a `Vec` would.

use std::time::Duration;

use ampgate_dbql::{Delay, Failure, LoggedTimes, NameAndId, Outcome, Record};
use ampgate_sim_driver::file::{self, Overrides};
use ampgate_sim_driver::model::Job;
use jiff::civil::DateTime;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;

use super::*;

type Value = (u64, f64, Option<Arc<str>>);

fn round_trip<T: Pack>(value: &T) -> T {
    let mut list = Packed::default();
    list.push(value);
    list.get(0)
}

fn values() -> impl Strategy<Value = Value> {
    let number = (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift);
    (number, any::<f64>(), proptest::option::of("[a-zé]{0,20}".prop_map(Arc::from)))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn it_follows_a_vec_through_gaps_and_changes(
        mut plain in proptest::collection::vec(values(), 1..3 * CHUNK),
        changes in proptest::collection::vec((any::<prop::sample::Index>(), values()), 0..CHUNK),
    ) {
        let mut packed = Packed::default();
        for first in [1, 0] {
            (first..plain.len()).step_by(2).rev().for_each(|at| packed.set(at, &plain[at]));
        }
        for (at, value) in changes {
            let at = at.index(plain.len());
            packed.change(at, |old| *old = value.clone());
            plain[at] = value;
        }
        prop_assert_eq!(&Vec::from_iter(packed.iter()), &plain);

        let change = |index: usize, value: &mut Value| value.0 ^= index as u64;
        packed.change_all(change);
        plain.iter_mut().enumerate().for_each(|(index, value)| change(index, value));
        prop_assert_eq!(Vec::from_iter(packed.iter()), plain);
    }
}

#[test]
fn a_number_takes_a_flag_and_a_byte_for_each_seven_bits() {
    for bits in 1..=64_u32 {
        for number in [1 << (bits - 1), u64::MAX >> (64 - bits)] {
            let list = Packed::from_iter([number]);
            let bytes = list.chunks[0].bytes.len() - PADDING - 1;
            assert_eq!((list.get(0), bytes), (number, bits.div_ceil(7).min(9) as usize));
        }
    }
}

#[test]
fn what_values_share_is_stored_once() {
    let name: Arc<str> = "a name that is long".into();
    let list = Packed::from_iter(vec![name.clone(); 1000]);
    assert!(list.iter().all(|each| Arc::ptr_eq(&each, &name)));
    assert_eq!(list.shared.all.len(), 1);
}

#[rstest]
fn a_record_keeps_every_field(
    #[values(DateTime::MIN, DateTime::MAX)] start: DateTime,
    #[values(Delay::NONE, Delay::logged(Duration::ZERO), Delay::whole_seconds(7))] delay: Delay,
) {
    let rule = NameAndId { id: Some(3), name: "Rule".into(), priority: None };
    let mut record = Record {
        text_id: Some(Arc::new("id".into())),
        session_id: 0.into(),
        query_band: Some("=T> trace=1;".into()),
        utc_offset: Some(-90),
        response: Duration::MAX.into(),
        delay,
        rule: Some(rule.into()),
        error: Some(Failure { code: 3151, text: "no".into() }.into()),
        outcome: Outcome::Aborted,
        ..Record::new(u64::MAX, start, Arc::default())
    };
    record.interventions_mut().defer = Duration::new(5, 1);
    record.logged = Some(LoggedTimes::from(&record).into());
    assert_eq!(round_trip(&record), record);
}

#[test]
fn a_job_keeps_every_kind_of_step() {
    let text = r#"
        system = { nodes = 1, amps_per_node = 2 }
        [[request]]
        steps = [
          { cpu = { exponential = "1s" }, skew = 1.5, spool = "1MB", repeat = 3 },
          { amp = 1, hold = { uniform = ["1s", "2s"] }, lock = { table = "t", mode = "write" } },
          { cpu_by_amp = ["1s", "3s"], redistribute = true },
        ]
    "#;
    let scenario = file::load("a.toml".as_ref(), text, &file::read_text, &Overrides::default());
    let job = Job::clone(&scenario.unwrap().requests.job(0));
    assert_eq!(round_trip(&job).stages, job.stages);
}
