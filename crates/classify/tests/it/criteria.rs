use std::time::Duration;

use ampgate_classify::*;
use rstest::rstest;

pub(crate) fn user(patterns: &[&str]) -> Criterion {
    Criterion::User(patterns.iter().map(|&pattern| pattern.into()).collect())
}

pub(crate) fn band(name: &str, value: &str) -> Criterion {
    Criterion::QueryBand(vec![BandPattern { name: name.into(), values: vec![value.into()] }])
}

pub(crate) fn seconds(min: Option<u64>, max: Option<u64>) -> Criterion {
    let (min, max) = (min.map(Duration::from_secs), max.map(Duration::from_secs));
    Criterion::EstimatedTime(Bounds { min, max })
}

pub(crate) fn target(kind: TargetKind, name: &str) -> Criterion {
    Criterion::Targets(vec![TargetPattern::new(kind, name)])
}

#[rstest]
#[case("web_*", " WEB_07  ", true)]
#[case("web", "web_07", false)]
#[case("*_etl", "a_etl_etl", true)]
#[case("a?c", "aÉc", true)]
#[case("a?c", "ac", false)]
#[case("éric", "ÉRIC", true)]
#[case("a*b*c", "a*bxbc", true)]
#[case("*", "", true)]
#[case("[ab]", "a", false)]
fn wildcards_span_the_whole_value(#[case] pattern: &str, #[case] name: &str, #[case] is: bool) {
    assert_eq!(Pattern::new(pattern).matches(name), is);
}

#[test]
fn many_stars_do_not_backtrack_without_end() {
    assert!(!Pattern::new(&("*a".repeat(200) + "b")).matches(&"a".repeat(1_000)));
}

#[rstest]
#[case("10.1.0.0/16", "10.1.255.255", true)]
#[case("10.1.0.0/16", "10.2.0.0", false)]
#[case("10.1.2.3/16", "::ffff:10.1.0.9", true)]
#[case("0.0.0.0/0", "8.8.8.8", true)]
#[case("0.0.0.0/0", "fe80::1", false)]
#[case("::/0", "fe80::1", true)]
#[case("FE80::/10", "fe80::1", true)]
#[case("10.1.2.3", "10.1.2.30", false)]
#[case("10.1.*", "10.1.2.3", true)]
#[case("10.1.*", "10.11.2.3", false)]
fn addresses_match(#[case] pattern: &str, #[case] address: &str, #[case] is: bool) {
    assert_eq!(pattern.parse::<IpPattern>().unwrap().matches(address.parse().unwrap()), is);
}

#[rstest]
fn bad_addresses_are_refused(#[values("10.1", "10.0.0.0/33", "host*", "10.*/8", "")] text: &str) {
    assert!(text.parse::<IpPattern>().is_err());
}

#[rstest]
#[case("=T> a=t; =S> a=s; =P> a=p;", "t")]
#[case("=T> b=t; =S> A = s ; =P> a=p;", "s")]
#[case("=T> =s> b=1;=P>a=p", "p")]
#[case("a=bare", "bare")]
fn a_band_name_takes_its_nearest_value(#[case] logged: &str, #[case] value: &str) {
    let levels: BandLevels = logged.parse().unwrap();
    let (session_band, profile_band) = (levels.session.clone(), levels.profile.clone());
    let source = Source { session_band, profile_band, ..Source::default() };
    let query = Query { band: levels.transaction.clone(), ..Query::default() };
    for tried in ["t", "s", "p", "bare"] {
        let truth = Criteria::all_of([band("a", tried)]).test(&source, &query);
        assert_eq!(truth, Truth::from(tried == value), "{tried}");
    }
    assert_eq!(BandLevels::format(&source, &query).parse(), Ok(levels));
}

#[rstest]
fn a_band_needs_pairs(#[values("job", "a=1; b", "=1", "=X> a=1")] text: &str) {
    assert!(text.parse::<BandLevels>().is_err());
}

#[rstest]
#[case(TargetKind::Table, "sales.ord*", true)]
#[case(TargetKind::Table, "orders", true)]
#[case(TargetKind::Table, "hr.orders", false)]
#[case(TargetKind::View, "sales.orders", false)]
#[case(TargetKind::Database, "SALES", true)]
#[case(TargetKind::Database, "orders", false)]
fn targets_match(#[case] kind: TargetKind, #[case] pattern: &str, #[case] is: bool) {
    let query = Query { targets: vec![Target::table("Sales.Orders")], ..Query::default() };
    let criteria = Criteria::all_of([target(kind, pattern)]);
    assert_eq!(criteria.test(&Source::default(), &query), is.into());
}

#[rstest]
#[case(TargetKind::Table, "sales.*", &["sales.items", "sales.orders"])]
#[case(TargetKind::Database, "*", &["hr", "sales"])]
fn each_matched_object_is_named_once(
    #[case] kind: TargetKind,
    #[case] pattern: &str,
    #[case] objects: &[&str],
) {
    let names = ["Sales.Orders", "hr.staff", "sales.items", "SALES.ORDERS"];
    let query = Query { targets: names.map(Target::table).into(), ..Query::default() };
    let criteria = Criteria::all_of([target(kind, pattern)]);
    assert_eq!(criteria.matched_objects(&Source::default(), &query), objects);
}

#[rstest]
#[case("Select", Statement::Select)]
#[case(" Merge Into ", Statement::Merge)]
#[case("Create Table", Statement::Ddl)]
#[case("Commit Work", Statement::Other)]
fn logged_statement_types_are_read(#[case] logged: &str, #[case] statement: Statement) {
    assert_eq!(Statement::from_log(logged), statement);
}

#[test]
fn our_own_names_read_back() {
    for statement in Statement::ALL {
        assert_eq!(Statement::from_log(statement.name()), statement);
    }
    assert_eq!("Fast Load".parse(), Ok(Utility::FastLoad));
    assert_eq!(Statement::group("DML").unwrap(), Statement::DML);
    assert!(Statement::group("selct").unwrap_err().to_string().contains("select, insert"));
}

#[test]
fn a_miss_names_its_reason() {
    let (short, bob) = (seconds(None, Some(1)), user(&["bob"]));
    let criteria = Criteria::all_of([user(&["ann", "b*"]), short.clone()]).excluding(bob.clone());
    let long = Query { estimated_time: Duration::from_millis(1_500), ..Query::default() };
    let blind = Query { unknown: [Field::EstimatedTime].into_iter().collect(), ..Query::default() };
    let miss = |name, query| criteria.miss(&Source::user(name), query);

    let quick = Query::default();
    assert_eq!(miss("ann", &quick), None);
    assert_eq!(miss("ann", &long), Some(Miss::Failed(vec![&short])));
    assert_eq!(miss("ann", &blind), Some(Miss::Unknown(Field::EstimatedTime)));
    assert_eq!(miss("bob", &blind), Some(Miss::Excluded(&bob)));
    assert_eq!(short.to_string(), "estimated_time is at most 1s");
    let values = |field: Field, query| field.values(&Source::default(), query);
    assert_eq!(values(short.field(), &long), Some(vec!["1.5s".into()]));
    assert_eq!(values(short.field(), &blind), None);
    assert_eq!(values(Field::Account, &long), Some(vec![]));
}
