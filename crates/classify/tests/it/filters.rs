use ampgate_classify::FilterAction::{Reject, Warn};
use ampgate_classify::*;
use rstest::rstest;

use crate::criteria::{band, seconds, user};

const DAY: usize = 0;
const NIGHT: usize = 1;

fn filters() -> Filters {
    let filter = |criteria, action, states| Filter { criteria, action, states };
    Filters::new(vec![
        filter(Criteria::all_of([user(&["report_*", "ann"])]), Warn, None),
        filter(Criteria::all_of([user(&["report_*"])]), Reject, Some(vec![NIGHT])),
        filter(Criteria::all_of([user(&["guest"]), seconds(None, Some(5))]), Reject, None),
        filter(Criteria::all_of([user(&["etl"])]).excluding(band("job", "close")), Reject, None),
        filter(Criteria::all_of([user(&["bob"])]).excluding(seconds(Some(5), None)), Reject, None),
    ])
}

#[rstest]
#[case::warns("ann", NIGHT, None, Some(0))]
#[case::out_of_its_state("report_1", DAY, None, Some(0))]
#[case::rejecting_beats_warning("report_1", NIGHT, Some(1), Some(1))]
#[case::needs_a_query("guest", DAY, None, Some(2))]
#[case::a_transaction_may_be_exempt("etl", DAY, None, Some(3))]
#[case::a_query_may_be_exempt("bob", DAY, None, Some(4))]
fn filters_decide(
    #[case] name: &str,
    #[case] state: usize,
    #[case] at_logon: Option<usize>,
    #[case] acting: Option<usize>,
) {
    let (filters, source) = (filters(), Source::user(name));
    let shortlist = filters.classifier().shortlist(&source);
    assert_eq!(filters.refusing_logon(&shortlist, state, &source), at_logon);
    assert_eq!(filters.acting(&shortlist, state, &source, &Query::default()), acting);
}

#[test]
fn an_unknown_field_rejects_nothing() {
    let (filters, source) = (filters(), Source::user("guest"));
    let query = Query { unknown: [Field::EstimatedTime].into_iter().collect(), ..Query::default() };
    assert_eq!(
        filters.acting(&filters.classifier().shortlist(&source), DAY, &source, &query),
        None
    );
}
