//! Edits change the value and not a byte more, however the ruleset is laid out.

use ampgate_what_if::sweep::{Axis, RulesText, Setting};
use rstest::rstest;

/// `changes` are like `A=2 A@Busy=1 reserve=3`.
fn edited(text: &RulesText, changes: &str) -> Result<String, ampgate::ConfigError> {
    let axis = |change: &str| match change.strip_prefix("reserve=") {
        Some(value) => Axis::new(Setting::Reserve, value),
        None => Axis::limit(change),
    };
    let axes: Vec<_> = changes.split(' ').map(|change| axis(change).unwrap()).collect();
    text.with(&axes.iter().map(|axis| (&axis.setting, axis.values[0])).collect::<Vec<_>>())
}

#[rstest]
#[case::comments(
    "# top\n[[workload]] # w\nname  = 'A'\nlimit =  8   # why\n\n# end\n",
    "a=2",
    "# top\n[[workload]] # w\nname  = 'A'\nlimit =  2   # why\n\n# end\n"
)]
#[case::from_windows(
    "\u{feff}# top\r\n[[workload]]\r\nname = 'A'\r\n",
    "A=2",
    "\u{feff}# top\r\n[[workload]]\r\nname = 'A'\r\nlimit = 2\r\n"
)]
#[case::new_key(
    "[[workload]]\nname = 'A' # a\n\n[[workload]]\nname = 'B'\n",
    "A=2",
    "[[workload]]\nname = 'A' # a\nlimit = 2\n\n[[workload]]\nname = 'B'\n"
)]
#[case::inline(
    "workload = [{ name = 'A' }, { name = 'B' }]\n",
    "A=2",
    "workload = [{ name = 'A', limit = 2 }, { name = 'B' }]\n"
)]
#[case::one_table(
    "[throttle]\nname = 'A'\nlimit = '8'\n",
    "A=unlimited",
    "[throttle]\nname = 'A'\nlimit = \"unlimited\"\n"
)]
#[case::first_state(
    "[[throttle]]\nname = 'A'\nlimit = 8 # why\n",
    "A@Busy=2",
    "[[throttle]]\nname = 'A'\nlimit = { default = 8, Busy = 2 } # why\n"
)]
#[case::known_state(
    "throttle = [{ name = 'A', limit = {Default=8, BUSY=4} }]\n",
    "A@Busy=2 A=9",
    "throttle = [{ name = 'A', limit = {Default=9, BUSY=2} }]\n"
)]
#[case::dotted(
    "[[throttle]]\nname = 'A'\nlimit.default = 8\n",
    "A@Busy=2",
    "[[throttle]]\nname = 'A'\nlimit.default = 8\nlimit.Busy = 2\n"
)]
#[case::state_stays_as_the_default_moves(
    "throttle = [{ name = 'A', limit = 8 }]\n",
    "A@Busy=8 A=9",
    "throttle = [{ name = 'A', limit = { default = 9, Busy = 8 } }]\n"
)]
#[case::no_change(
    "throttle = [{ name = 'A', limit = 0x8 }]\n",
    "A=8 A@Busy=8 reserve=0 WD-Default=unlimited",
    "throttle = [{ name = 'A', limit = 0x8 }]\n"
)]
#[case::by_kind(
    "workload = [{ name = 'A', limit = 1 }]\nthrottle = [{ name = 'A', limit = 1 }]\n",
    "throttle:A=2",
    "workload = [{ name = 'A', limit = 1 }]\nthrottle = [{ name = 'A', limit = 2 }]\n"
)]
#[case::implicit_workload("", "wd-default=2", "[[workload]]\nname = \"WD-Default\"\nlimit = 2\n")]
#[case::reserve(
    "[[workload]]\nname = 'A'\n",
    "reserve=3",
    "[[workload]]\nname = 'A'\n\n[settings]\nreserved_awts = 3\n"
)]
fn in_a_ruleset(#[case] before: &str, #[case] changes: &str, #[case] after: &str) {
    assert_eq!(edited(&RulesText::of_ruleset(before).unwrap(), changes).unwrap(), after);
}

#[rstest]
#[case::dotted("seed = 1\nrules.workload = [{ name = 'A', limit = 8 }] # a\n[[request]]\nid = 8\n")]
#[case::tables("seed = 1\n\n[[rules.workload]]\nname = 'A'\nlimit = 8\n\n[[request]]\nid = 8\n")]
#[case::inline("rules = { workload = [{ name = 'A', limit = 8 }] }\n")]
fn in_a_scenario(#[case] before: &str) {
    let text = RulesText::of_scenario(before).unwrap();
    assert_eq!(edited(&text, "A=2").unwrap(), before.replace("limit = 8", "limit = 2"));
}

#[rstest]
#[case("Bach=2", "did you mean `Batch`?")]
#[case("Both=2", "throttle:Both")]
fn a_name_must_pick_one_rule(#[case] change: &str, #[case] help: &str) {
    let text = RulesText::of_ruleset(
        "workload = [{ name = 'Batch' }, { name = 'Both' }]\nthrottle = [{ name = 'Both' }]",
    );
    assert!(edited(&text.unwrap(), change).unwrap_err().help.unwrap().contains(help));
}

#[test]
fn the_limits_that_it_has_leave_out_closed_and_open_ones() {
    let text = "workload = [{ name = 'A', limit = { default = 4, Night = 0, Busy = 2 } }, { name = 'B' }, { name = 'C', limit = 'unlimited' }]
        throttle = [{ name = 'B', limit = 1 }]";
    let limits: Vec<_> =
        RulesText::of_ruleset(text).unwrap().limits().iter().map(Setting::to_string).collect();
    assert_eq!(limits, ["A", "A@Busy", "throttle:B"]);
}
