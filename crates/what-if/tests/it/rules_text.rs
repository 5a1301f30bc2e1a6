//! An edit changes the value and not a byte more, however the ruleset is laid out.

use std::sync::Arc;

use ampgate::Ruleset;
use ampgate::ruleset::RulesetSpec;
use ampgate_what_if::sweep::{Axis, RulesText, Setting, Subject, SweepError};
use rstest::rstest;

use crate::scenarios::subject;

const WORK: &str = "request = [{ steps = [{ hold = '1s' }] }]\n";

/// Defines the state `Busy`.
const BUSY: &str = "event = [{ name = 'Alarm', when = 'raised' }]
health = [{ name = 'Ill', events = ['Alarm'] }]
state = [{ name = 'Busy', health = ['Ill'] }]
";

fn from_ruleset(text: &str) -> Subject {
    let mut subject = Subject { rules: RulesText::new(text), ..subject(WORK) };
    subject.scenario.rules = Arc::new(Ruleset::from_toml(text).unwrap());
    subject
}

/// Makes `changes` such as `A=2 A@Busy=1 reserve=3`.
fn edited(subject: &Subject, changes: &str) -> Result<String, SweepError> {
    let axis = |change: &str| match change.strip_prefix("reserve=") {
        Some(value) => Axis::new(Setting::Reserve, value),
        None => Axis::limit(change),
    };
    let axes: Vec<_> = changes.split(' ').map(|change| axis(change).unwrap()).collect();
    subject.rewrite(&Vec::from_iter(axes.iter().map(|axis| (&axis.setting, axis.values[0]))))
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
#[case::implicit_workload_after_a_plain_table(
    "[workload] # w\nname = 'A'\n",
    "WD-Default=2",
    "[[workload]] # w\nname = 'A'\n\n[[workload]]\nname = \"WD-Default\"\nlimit = 2\n"
)]
#[case::reserve(
    "[[workload]]\nname = 'A'\n",
    "reserve=3",
    "[[workload]]\nname = 'A'\n\n[settings]\nreserved_awts = 3\n"
)]
fn in_a_ruleset(#[case] before: &str, #[case] changes: &str, #[case] after: &str) {
    let states = if changes.contains("@Busy") { BUSY } else { "" };
    let subject = from_ruleset(&format!("{states}{before}"));
    assert_eq!(edited(&subject, changes).unwrap(), format!("{states}{after}"));
}

#[rstest]
#[case::dotted("seed = 8\nrules.workload = [{ name = 'A', limit = 8 }] # a\n[system]\nnodes = 8\n")]
#[case::tables("seed = 1\n\n[[rules.workload]]\nname = 'A'\nlimit = 8\n\n[system]\nnodes = 8\n")]
#[case::inline("rules = { workload = [{ name = 'A', limit = 8 }] }\n")]
fn in_a_scenario(#[case] before: &str) {
    let text = format!("{WORK}{before}");
    assert_eq!(edited(&subject(&text), "A=2").unwrap(), text.replace("limit = 8", "limit = 2"));
}

#[rstest]
#[case::no_rules("seed = 1\n")]
#[case::inline_rules("rules = {}\n")]
#[case::dotted_table("rules.workload.name = 'A'\nseed = 1\n")]
#[case::inline_table("rules.workload = { name = 'A' }\n")]
#[case::dotted_in_inline("rules = { workload.name = 'A' }\n")]
fn missing_tables_are_added_to_any_layout(#[case] before: &str) {
    let text = edited(&subject(&format!("{WORK}{before}")), "WD-Default=2 reserve=3").unwrap();
    let rules = subject(&text).scenario.rules;
    assert_eq!(rules.spec().limit("WD-Default", None), Ok(Some(2)));
    assert_eq!(rules.settings().reserved_awts, 3);
}

#[rstest]
#[case("Bach=2", "did you mean `Batch`?")]
#[case("Both=2", "throttle:Both")]
fn a_name_must_pick_one_rule(#[case] change: &str, #[case] help: &str) {
    let subject = from_ruleset(
        "workload = [{ name = 'Batch' }, { name = 'Both' }]
        throttle = [{ name = 'Both', limit = 1 }]",
    );
    let Err(SweepError::Rules(error)) = edited(&subject, change) else { panic!("it was accepted") };
    assert!(error.help.unwrap().contains(help));
}

#[test]
fn a_text_that_would_not_give_the_simulated_rules_is_not_written() {
    let text = RulesText::new("workload = [{ name = 'A', limit = 1 }]");
    let ran = RulesetSpec::from_toml("workload = [{ name = 'A', limit = 2, priority = 'low' }]");
    assert!(matches!(text.with(&ran.unwrap()), Err(SweepError::Rewrite)));
}
