//! A change of one limit, which leaves the sessions and requests as they are.

use ampgate::{Manager, Ruleset};
use rstest::rstest;

use super::history::{RULES, Setup, USUAL, history};
use super::{Logged, ONE_SLOT, answer, poll, queue, start};

fn activate_with_limit(manager: &Manager, rule: &str, limit: Option<u32>) -> bool {
    let mut spec = manager.rules().spec().clone();
    let is_known = spec.set_limit(rule, None, limit).is_ok();
    manager.activate(Ruleset::compile(spec).unwrap());
    is_known
}

/// An activation also samples the events and wipes the fair queue's ledgers, so there are neither.
#[rstest]
fn it_gives_the_answers_of_an_activation() {
    let setup = Setup { queue_order: "time", rules: &RULES[..RULES.len() - 1], ..USUAL };
    let activating = Setup { set_limit: activate_with_limit, ..setup };
    for seed in 0..100 {
        assert_eq!(history(seed, setup), history(seed, activating), "seed {seed}");
    }
}

#[rstest]
fn a_flow_keeps_its_charge() {
    let logged = Logged::by_hand(ONE_SLOT);
    let [ann, bob] = ["ann", "bob"].map(|user| logged.log_on(user));
    let (first, mut second, other) = (start(&ann), queue(&ann), queue(&bob));
    logged.advance(10);
    logged.manager.set_limit("One", None, Some(0)).unwrap();
    drop(first);
    logged.manager.set_limit("One", None, Some(1)).unwrap();
    let _other = answer(other).unwrap();
    assert!(poll(&mut second).is_pending());
}
