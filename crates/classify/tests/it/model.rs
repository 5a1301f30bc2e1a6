//! Random rules and requests over a small alphabet, against a plain model.

use std::time::Duration;

use ampgate_classify::*;
use proptest::collection::vec;
use proptest::option::of as maybe;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

fn word(letters: &'static [char], most: usize) -> impl Strategy<Value = String> {
    vec(select(letters), 1..=most).prop_map(String::from_iter)
}

fn name() -> impl Strategy<Value = String> {
    word(&['a', 'B'], 3)
}

fn pattern(letters: &'static [char]) -> impl Strategy<Value = Pattern> {
    let case = select(&[Case::Ignored, Case::Ignored, Case::Exact][..]);
    (word(letters, 3), case).prop_map(|(text, case)| Pattern::with_case(&text, case))
}

fn patterns() -> impl Strategy<Value = Vec<Pattern>> {
    vec(pattern(&['A', 'B', '*', '?']), 1..3)
}

fn bounds<T: std::fmt::Debug>(unit: fn(u8) -> T) -> impl Strategy<Value = Bounds<T>> {
    (maybe(0..4_u8), maybe(0..4_u8))
        .prop_map(move |(min, max)| Bounds { min: min.map(unit), max: max.map(unit) })
}

fn time(seconds: u8) -> Duration {
    Duration::from_secs(seconds.into())
}

const KINDS: &[TargetKind] = &[TargetKind::Database, TargetKind::Table, TargetKind::View];
const BLOCKS: &[&str] = &["10.0.0.0/8", "10.1.*", "10.1.0.1", "*.1", "1?.*"];
const ADDRESSES: &[&str] = &["10.1.0.1", "10.2.0.2", "11.1.0.1"];

fn utility() -> impl Strategy<Value = UtilityKind> {
    const FAMILIES: &[Utility] = &[Utility::FastLoad, Utility::Restore, Utility::TPump];
    (select(FAMILIES), maybe(select(&[Variant::Standalone, Variant::NonTeradata][..])))
        .prop_map(|(family, variant)| UtilityKind { family, variant })
}

fn account() -> impl Strategy<Value = String> {
    (select(&["", "", "$", "$aBa"][..]), name())
        .prop_map(|(prefix, name)| format!("{prefix}{name}"))
}

fn criterion() -> impl Strategy<Value = Criterion> {
    let band = (select(&["x", "Y"][..]), patterns())
        .prop_map(|(name, values)| BandPattern { name: name.into(), values });
    let target = (select(KINDS), pattern(&['a', 'b', '*', '?', '.']))
        .prop_map(|(kind, name)| TargetPattern { kind, name });
    prop_oneof![
        3 => patterns().prop_map(Criterion::User),
        1 => patterns().prop_map(Criterion::Account),
        1 => patterns().prop_map(Criterion::AccountName),
        1 => patterns().prop_map(Criterion::Profile),
        1 => patterns().prop_map(Criterion::Application),
        1 => patterns().prop_map(Criterion::ClientId),
        1 => select(BLOCKS).prop_map(|block| Criterion::Ip(vec![block.parse().unwrap()])),
        2 => vec(band, 1..3).prop_map(Criterion::QueryBand),
        2 => vec(target, 1..3).prop_map(Criterion::Targets),
        1 => subsequence(Statement::DML, 1..3).prop_map(Criterion::Statement),
        1 => any::<bool>().prop_map(Criterion::AllAmp),
        1 => bounds(u32::from).prop_map(Criterion::Amps),
        2 => bounds(time).prop_map(Criterion::EstimatedTime),
        1 => bounds(u64::from).prop_map(Criterion::FinalRows),
        1 => bounds(u64::from).prop_map(Criterion::StepRows),
        1 => subsequence(&Join::ALL[..3], 1..3).prop_map(Criterion::Join),
        1 => any::<bool>().prop_map(Criterion::FullScan),
        1 => bounds(f64::from).prop_map(Criterion::TablePercent),
        2 => vec(utility(), 1..4).prop_map(Criterion::Utility),
    ]
}

fn criteria() -> impl Strategy<Value = Criteria> {
    (vec(vec(criterion(), 0..3), 0..3), vec(criterion(), 0..2))
        .prop_map(|(any_of, exclude)| Criteria { any_of, exclude })
}

fn by_one_criterion() -> impl Strategy<Value = Criteria> {
    criterion().prop_map(|criterion| Criteria::all_of([criterion]))
}

fn band() -> impl Strategy<Value = QueryBand> {
    vec((select(&["X", "y"][..]), name()), 0..3).prop_map(QueryBand::from_iter)
}

fn request() -> impl Strategy<Value = (Source, Query)> {
    let source = (
        name(),
        (maybe(account()), vec(maybe(name()), 3)),
        maybe(select(ADDRESSES)),
        band(),
        band(),
    );
    let source =
        source.prop_map(|(user, (account, mut names), ip, session_band, profile_band)| Source {
            account,
            profile: names.remove(0),
            application: names.remove(0),
            client_id: names.remove(0),
            ip: ip.map(|ip| ip.parse().unwrap()),
            session_band,
            profile_band,
            ..Source::user(user)
        });
    let target = (select(KINDS), word(&['a', 'B', '.'], 3)).prop_map(|(k, n)| Target::new(k, n));
    let kinds = (maybe(select(Statement::DML)), proptest::option::weighted(0.3, utility()));
    let joins = subsequence(&Join::ALL[..3], 0..3);
    let query = (kinds, joins, vec(target, 0..3), band(), any::<[bool; 2]>(), vec(0..5_u8, 5));
    let query = query.prop_map(|((statement, utility), joins, targets, band, flags, n)| Query {
        statement,
        targets,
        doubtful_targets: Vec::new(),
        band,
        all_amp: flags[0],
        amps: n[0].into(),
        estimated_time: time(n[1]),
        final_rows: n[2].into(),
        step_rows: n[3].into(),
        joins,
        full_scan: flags[1],
        table_percent: n[4].into(),
        utility: utility.map(|kind| kind.family),
        variant: utility.and_then(|kind| kind.variant).unwrap_or_default(),
        ..Query::default()
    });
    (source, query)
}

fn glob(pattern: &[u8], text: &[u8]) -> bool {
    match (pattern, text) {
        ([], _) => text.is_empty(),
        ([b'*', rest @ ..], _) => (0..=text.len()).any(|skip| glob(rest, &text[skip..])),
        ([p, rest @ ..], [t, more @ ..]) => (*p == b'?' || p == t) && glob(rest, more),
        _ => false,
    }
}

fn named(patterns: &[Pattern], name: Option<&str>) -> bool {
    let fits = |pattern: &Pattern, name: &str| {
        let [pattern, name] = [pattern.as_str(), name].map(|text| match pattern.case() {
            Case::Ignored => text.to_lowercase(),
            Case::Exact => text.to_owned(),
        });
        glob(pattern.as_bytes(), name.as_bytes())
    };
    name.is_some_and(|name| patterns.iter().any(|pattern| fits(pattern, name)))
}

fn within<T: PartialOrd + Copy>(bounds: &Bounds<T>, value: T) -> bool {
    bounds.min.is_none_or(|min| min <= value) && bounds.max.is_none_or(|max| value <= max)
}

fn uses(pattern: &TargetPattern, target: &Target) -> bool {
    let is = |name| named(std::slice::from_ref(&pattern.name), name);
    let (database, short) = target.name.split_once('.').unzip();
    if pattern.kind == target.kind {
        let bare = pattern.kind != TargetKind::Database && !pattern.name.as_str().contains('.');
        is(Some(&target.name)) || (bare && is(short))
    } else {
        pattern.kind == TargetKind::Database && is(database)
    }
}

fn is_job(query: &Query) -> bool {
    !matches!(query.utility, None | Some(Utility::TPump))
}

fn needs_plan(criterion: &Criterion) -> bool {
    use Criterion::*;
    matches!(criterion, AllAmp(_) | Amps(_) | Join(_) | FullScan(_) | TablePercent(_))
        || matches!(criterion, EstimatedTime(_) | FinalRows(_) | StepRows(_))
}

fn holds(criterion: &Criterion, (s, q): &(Source, Query)) -> bool {
    match criterion {
        _ if is_job(q) && needs_plan(criterion) => false,
        Criterion::AccountName(p) => {
            let account = s.account.as_deref().unwrap_or_default();
            let name = if account.starts_with('$') { account.get(4..) } else { Some(account) };
            named(p, name.filter(|name| !name.is_empty()))
        }
        Criterion::User(p) => named(p, Some(&s.user)),
        Criterion::Account(p) => named(p, s.account.as_deref()),
        Criterion::Profile(p) => named(p, s.profile.as_deref()),
        Criterion::Application(p) => named(p, s.application.as_deref()),
        Criterion::ClientId(p) => named(p, s.client_id.as_deref()),
        Criterion::Ip(p) => {
            let pattern = Pattern::new(&p[0].to_string().replace("0.0.0/8", "*"));
            named(&[pattern], s.ip.map(|ip| ip.to_string()).as_deref())
        }
        Criterion::QueryBand(names) => names.iter().all(|wanted| {
            let mut pairs = q.band.iter().chain(s.session_band.iter()).chain(s.profile_band.iter());
            let pair = pairs.find(|(name, _)| name.eq_ignore_ascii_case(&wanted.name));
            named(&wanted.values, pair.map(|(_, value)| value))
        }),
        Criterion::Targets(p) => p.iter().any(|p| q.targets.iter().any(|t| uses(p, t))),
        Criterion::Statement(kinds) => kinds.iter().any(|&kind| Some(kind) == q.statement),
        Criterion::AllAmp(flag) => *flag == q.all_amp,
        Criterion::Amps(b) => within(b, q.amps),
        Criterion::EstimatedTime(b) => within(b, q.estimated_time),
        Criterion::FinalRows(b) => within(b, q.final_rows),
        Criterion::StepRows(b) => within(b, q.step_rows),
        Criterion::Join(kinds) => kinds.iter().any(|kind| {
            q.joins.contains(kind)
                || (*kind == Join::Product && q.joins.contains(&Join::UnconstrainedProduct))
        }),
        Criterion::FullScan(flag) => *flag == q.full_scan,
        Criterion::TablePercent(b) => within(b, q.table_percent),
        Criterion::Utility(kinds) => kinds.iter().any(|kind| {
            Some(kind.family) == q.utility && [None, Some(q.variant)].contains(&kind.variant)
        }),
        other => panic!("the model lacks {other:?}"),
    }
}

fn takes(criteria: &Criteria, request: &(Source, Query)) -> bool {
    let must_be_named = is_job(&request.1) && criteria.exclude.iter().any(needs_plan);
    let names_utility = |table: &&Vec<_>| table.iter().any(|c| matches!(c, Criterion::Utility(_)));
    let mut tables = criteria.any_of.iter().filter(|table| !must_be_named || names_utility(table));
    tables.any(|table| table.iter().all(|criterion| holds(criterion, request)))
        && !criteria.exclude.iter().any(|criterion| holds(criterion, request))
}

fn config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn the_classifier_agrees_with_a_scan(
        rules in prop_oneof![vec(criteria(), 0..12), vec(criteria(), 250..600)],
        requests in vec(request(), 20),
    ) {
        let classifier = Classifier::new(rules.clone());
        for request @ (source, query) in &requests {
            let scanned: Vec<_> = (0..rules.len()).filter(|&r| takes(&rules[r], request)).collect();
            let shortlist = classifier.shortlist(source);
            let found: Vec<_> = classifier.matches(&shortlist, source, query).collect();
            prop_assert_eq!(found, scanned.iter().map(|&r| (r, Truth::Yes)).collect::<Vec<_>>());
            let first = scanned.first().map_or(Choice::NoMatch, |&rule| Choice::Rule(rule));
            prop_assert_eq!(classifier.first(&shortlist, source, query), first);
        }
    }

    #[test]
    fn hiding_fields_never_turns_an_answer_round(
        rules in vec(criteria(), 0..60),
        requests in vec((request(), subsequence(Field::ALL.to_vec(), 1..8)), 20),
    ) {
        let classifier = Classifier::new(rules.clone());
        for (request, hidden) in &requests {
            let unknown: Fields = hidden.iter().copied().collect();
            let source = Source { unknown, ..request.0.clone() };
            let query = Query { unknown, ..request.1.clone() };
            let shortlist = classifier.shortlist(&source);
            let found: Vec<_> = classifier.matches(&shortlist, &source, &query).collect();
            for (rule, criteria) in rules.iter().enumerate() {
                let truth = found.iter().find(|(r, _)| *r == rule).map_or(Truth::No, |f| f.1);
                prop_assert_eq!(truth, criteria.test(&source, &query));
                prop_assert_eq!(truth == Truth::Yes, criteria.miss(&source, &query).is_none());
                match truth {
                    Truth::Unknown(field) => prop_assert!(hidden.contains(&field)),
                    known => prop_assert_eq!(known, takes(criteria, request).into()),
                }
            }
        }
    }

    #[test]
    fn an_order_proves_what_a_search_of_all_its_rules_does(
        rules in vec(prop_oneof![criteria(), by_one_criterion()], 1..9),
        questions in vec(prop_oneof![criteria(), by_one_criterion()], 100),
    ) {
        let order = RuleOrder::new(&rules);
        for (asked, count) in questions.iter().zip((0..=rules.len()).cycle()) {
            let can_pass = Criteria::can_meet([asked], &rules[..count]);
            prop_assert_eq!(order.can_pass(count, [asked], []), can_pass, "{:?}", asked);
            let rivals = order.rivals(count, asked).into_iter().map(|rule| &rules[rule]);
            prop_assert_eq!(Criteria::can_meet([asked], rivals), can_pass, "{:?}", asked);
            let listed = order.overlapping(asked);
            for rule in (0..rules.len()).filter(|&rule| rules[rule].can_overlap(asked)) {
                prop_assert!(listed.contains(&rule), "{:?} {:?}", rules[rule], asked);
            }
        }
    }

    #[test]
    fn no_request_contradicts_a_proof(
        rules in vec(criteria(), 40),
        requests in vec(request(), 100),
    ) {
        let taken = |rule| requests.iter().map(|request| takes(rule, request)).collect::<Vec<_>>();
        let taken: Vec<_> = rules.iter().map(taken).collect();
        for (a, b) in (0..rules.len()).flat_map(|a| (1..rules.len()).map(move |b| (a, b))) {
            let seen = |is: &dyn Fn(usize) -> bool| (0..requests.len()).any(is);
            if seen(&|r| taken[a][r] && taken[b][r]) {
                prop_assert!(rules[a].can_overlap(&rules[b]), "{:?} {:?}", rules[a], rules[b]);
            }
            if seen(&|r| taken[a][r] && !taken[b][r] && !taken[b - 1][r]) {
                let earlier = &rules[b - 1..=b];
                let can_meet = Criteria::can_meet([&rules[a]], earlier);
                prop_assert!(can_meet, "{:?} {earlier:?}", rules[a]);
            }
        }
    }
}
