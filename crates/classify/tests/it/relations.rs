use ampgate_classify::TargetKind::{Database, Table};
use ampgate_classify::*;
use rstest::rstest;

use crate::criteria::{band, seconds, target, user};

fn ip(pattern: &str) -> Criterion {
    Criterion::Ip(vec![pattern.parse().unwrap()])
}

#[rstest]
#[case(user(&["*"]), seconds(Some(1), None), true, true)]
#[case(user(&["web*"]), user(&["WEB_?", "web1*"]), true, true)]
#[case(user(&["web?"]), user(&["web*"]), false, true)]
#[case(user(&["a*"]), user(&["*z"]), false, true)]
#[case(user(&["a*x"]), user(&["a*y"]), false, false)]
#[case(Criterion::Profile(vec!["*".into()]), user(&["ann"]), false, true)]
#[case(seconds(Some(1), None), seconds(Some(1), Some(9)), true, true)]
#[case(seconds(None, Some(1)), seconds(Some(1), None), false, true)]
#[case(seconds(None, Some(1)), seconds(Some(2), None), false, false)]
#[case(ip("10.0.0.0/8"), ip("10.1.*"), true, true)]
#[case(ip("10.1.*.*"), ip("10.2.0.0/16"), false, false)]
#[case(band("Job", "c*"), band("job", "close"), true, true)]
#[case(band("job", "a"), band("team", "b"), false, true)]
#[case(target(Database, "sales"), target(Table, "sales.*"), true, true)]
#[case(target(Table, "a.t"), target(Table, "b.t"), false, true)]
#[case(Criterion::AllAmp(true), Criterion::AllAmp(false), false, false)]
fn one_criterion_against_another(
    #[case] earlier: Criterion,
    #[case] later: Criterion,
    #[case] hides: bool,
    #[case] overlaps: bool,
) {
    let (earlier, later) = (Criteria::all_of([earlier]), Criteria::all_of([later]));
    assert_eq!((earlier.hides(&later), earlier.can_overlap(&later)), (hides, overlaps));
}

#[test]
fn an_exclusion_leaves_room_unless_it_is_shared() {
    let but_bob = |pattern| Criteria::all_of([user(&[pattern])]).excluding(user(&["bob"]));
    assert!(!but_bob("*").hides(&Criteria::all_of([user(&["b*"])])));
    assert!(but_bob("*").hides(&but_bob("b*")));
    assert!(but_bob("*").hides(&Criteria::all_of([user(&["ann"])])));
}

#[rstest]
#[case(seconds(None, Some(5)), seconds(Some(5), None), true)]
#[case(seconds(None, Some(5)), seconds(Some(6), None), false)]
#[case(Criterion::AllAmp(true), Criterion::AllAmp(false), true)]
#[case(user(&["ann"]), user(&["bob"]), true)]
fn two_rules_can_hide_a_third(#[case] a: Criterion, #[case] b: Criterion, #[case] hidden: bool) {
    let earlier = [Criteria::all_of([a]), Criteria::all_of([b])];
    let later = Criteria::all_of([user(&["ann", "bob"])]);
    let later = later.excluding(Criterion::utilities(Utility::JOBS));
    assert_eq!(Criteria::can_meet([&later], &earlier), !hidden);
}

#[test]
fn rules_on_plans_leave_the_jobs_to_later_rules() {
    let earlier = [true, false].map(|flag| Criteria::all_of([Criterion::AllAmp(flag)]));
    for utility in Utility::ALL {
        let later = Criteria::all_of([Criterion::utilities([utility])]);
        assert_eq!(Criteria::can_meet([&later], &earlier), utility != Utility::TPump);
    }
}

/// Each of 300 rules names its own value and an application that all share.
#[rstest]
#[case::names(|n| user(&[&format!("u{n}")]))]
#[case::prefixes(|n| user(&[&format!("u{n}_*")]))]
#[case::middles(|n| user(&[&format!("*_{n}_*")]))]
#[case::bands(|n| band("team", &format!("t{n}")))]
#[case::tables(|n| target(Table, &format!("sales.t{n}")))]
#[case::addresses(|n| ip(&format!("10.{}.{}.0/24", n / 200, n % 200)))]
fn a_rule_has_no_rivals_among_those_on_other_names(#[case] own: fn(usize) -> Criterion) {
    let shared = Criterion::Application(vec!["reports".into()]);
    let rules = Vec::from_iter((0..300).map(|n| Criteria::all_of([shared.clone(), own(n)])));
    let order = RuleOrder::new(&rules);
    for (number, rule) in rules.iter().enumerate() {
        assert_eq!(order.rivals(rules.len(), rule), [number]);
    }
}

#[rstest]
#[case(ip("10.1.*"), ip("10.1.2.3"))]
#[case(ip("10.1.*.*"), ip("10.1.2.*"))]
#[case(ip("10.0.0.0/9"), ip("10.1.*"))]
#[case(ip("10.?.*"), ip("10.1.*"))]
#[case(ip("10.1.*"), ip("10.1.2.1?"))]
#[case(ip("*"), ip("::1"))]
#[case(target(Database, "sales"), target(Table, "Sales.orders"))]
fn a_wider_rule_is_a_rival(#[case] wider: Criterion, #[case] narrower: Criterion) {
    let [wider, narrower] = [wider, narrower].map(|it| Criteria::all_of([it]));
    assert!(!RuleOrder::new([&wider]).can_pass(1, [&narrower], []));
}

#[test]
fn a_rule_that_takes_what_another_excludes_is_a_rival() {
    let but_bob = Criteria::everything().excluding(user(&["bob"]));
    let rules = [Criteria::all_of([user(&["ann"])]), Criteria::all_of([user(&["bob"])]), but_bob];
    assert_eq!(RuleOrder::new(&rules).rivals(3, &Criteria::everything()), [1, 2]);
}

#[test]
fn names_overlap_only_their_patterns_and_the_rules_on_other_fields() {
    let rules = [user(&["ann"]), user(&["b*"]), user(&["bobby"]), seconds(Some(1), None)];
    let rules = rules.map(|it| Criteria::all_of([it]));
    let order = RuleOrder::new(&rules);
    assert_eq!(order.overlapping(&Criteria::all_of([user(&["Bob"])])), [1, 3]);
    assert_eq!(order.overlapping(&Criteria::all_of([user(&["bo*"])])), [1, 2, 3]);
}
