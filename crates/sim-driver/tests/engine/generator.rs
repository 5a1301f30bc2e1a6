//! Random scenario files that use every feature. The seed picks the system and the rules too.

use rand::{Rng, SeedableRng};
use rand_xoshiro::SplitMix64;

const RULES: &str = r#"
settings = { queue_order = "<time|priority>", prevent_mid_transaction_delays = <false|false|true>, block_cycles = <1|2|"off">, block_action = "<release|abort|log>", exception_interval = "<1s|7s>", event_interval = "<1s|5s>", reserved_awts = <0|0|2> }
workload = [
  { name = "A", priority = "tactical", match.user = "a", demote_to = "C", demote_after = { cpu_per_node = "<0.2s|2s>", io_per_node = "<50MB|1GB>" } },
  { name = "B", priority = <"top"|{ tier = 1, share = 30 }, expedite = true|{ tier = 2, share = 100 }>, match.user = "b"<|, limit = LIMIT> },
  { name = "C", priority = "<low|high>", match.<user = "c"|all_amp = true><|, limit = LIMIT<|, max_wait = "9s">> },
]
throttle = [<|{ name = "All", limit = LIMIT<|, max_queued = 4|, over_limit = "reject"> },> <|{ name = "Each", per = "user", limit = <1|2|5> },> <||{ name = "Group", workloads = ["B", "C"], limit = LIMIT }>]
utility_limit = [<|{ name = "Loads", limit = 1 }>]
session_limit = [<|||{ name = "Logons", per = "user", limit = 3 }>]
filter = [<||{ name = "No", match.user = "d", states = ["Late"], action = "<reject|warn>" }>]
exception = [<|{ name = "X", workloads = ["B"], when = WHEN, action = <"log"|"abort"|{ move_to = "C" }> },> <||{ name = "Y", when = WHEN, action = "<abort|abort-selects>" }>]
event = [
  { name = "Load", when = <{ available_awts = 2 }|{ flow_control = true }|{ cpu_percent = 80 }|{ workload = "C", queue_depth = 2 }>, qualify = "<0s|2s>" },
  { name = "Clock", when = { from = "00:01", to = "<00:02|23:00>" } },
  { name = "Hand", when = "raised" },
]
health = [{ name = "Ill", events = ["Load", "Hand"], min_duration = "<0s|10s>" }]
environment = [{ name = "Later", events = ["Clock"], priority = { C = "medium" } }]
state = [{ name = "Late", environment = ["Later"] }, { name = "Busy", health = ["Ill"] }]
"#;

const WORDS: [(&str, &str); 5] = [
    ("LIMIT", "<1|2|3|8|40|{ default = <2|5|0>, Busy = <0|1|9>, Late = <0|1|4> }>"),
    (
        "WHEN",
        r#"{ <cpu = "1s"|elapsed = "6s"|blocked = "3s"|io = "300MB"|spool = "50MB"|cpu = "0.5s", cpu_skew_percent = 20> }"#,
    ),
    ("STAGE", "<STEP|STEP|STEP|{ parallel = [STEP, STEP] }>"),
    (
        "STEP",
        r#"{ <|amp = 0, |amp = "any", |amps = 2, |skew = 1.7, >cpu = "<0|0.25|1|3>s"<|, io = "400MB"><|, hold = "<1|2.5>s"><||, redistribute = true><|||, fallback = true><|||, spool = "<40|200>MB", writes = <1|3><|, keep_spool = true>><||, lock = { table = "<t|u|T>", mode = "<access|read|write|write|exclusive>" }> }"#,
    ),
    (
        "ROW",
        r#"{ amp = 0, hold = "1s", lock = { table = "t", mode = "<read|write>", row = <1|2> } }"#,
    ),
];

/// Replaces each `<a|b>` by one of its choices, and each of [`WORDS`] by its meaning.
fn expand(mut template: &str, random: &mut SplitMix64) -> String {
    let mut text = String::new();
    while let Some(first) = template.chars().next() {
        if let Some((word, meaning)) = WORDS.iter().find(|(word, _)| template.starts_with(word)) {
            text += &expand(meaning, random);
            template = &template[word.len()..];
        } else if first == '<' {
            let (mut depth, mut cuts) = (0, Vec::new());
            for (at, letter) in template.char_indices() {
                depth += i32::from(letter == '<');
                cuts.extend((depth == 1 && "<|>".contains(letter)).then_some(at));
                depth -= i32::from(letter == '>');
                if depth == 0 {
                    break;
                }
            }
            let choice = random.random_range(1..cuts.len());
            text += &expand(&template[cuts[choice - 1] + 1..cuts[choice]], random);
            template = &template[cuts[cuts.len() - 1] + 1..];
        } else {
            text.push(first);
            template = &template[1..];
        }
    }
    text
}

pub(crate) fn scenario_text(seed: u64) -> String {
    let random = &mut SplitMix64::seed_from_u64(seed);
    let mut template = format!(
        r#"seed = {seed}
system = {{ nodes = <1|2|3>, amps_per_node = <2|3>, cores_per_node = <1|2|5>, awts_per_amp = <31|34|80>, latency = "<0s|1ms|200ms>", log_interval = "<10s|600s>", deadlock_interval = "<5s|240s>" }}
user = [{{ name = "b", spool = "<300MB|1TB>" }}]
[rules]{RULES}
[[request]]
user = ["b", "c"]
count = 2
steps = [STEP]
"#
    );
    let mut requests = 2;
    for session in 1..random.random_range(2..10) {
        let head =
            format!("[[request]]\nat = \"{}s\"\n", [0, 0, 1, 3, 58][random.random_range(0..5)]);
        let (count, rest) = match random.random_range(0..8) {
            0 => (40, "count = 40\nsteps = [STEP]\n".into()),
            1 => (3, "count = 3\nutility = \"<fastload|multiload|fastexport>\"\nsteps = [{ hold = \"2s\" }, { cpu = \"1s\" }]\n".into()),
            2..5 => {
                let more = |mark| format!("{head}session = {session}\n{mark}steps = [<STAGE|ROW>]\n");
                let (middle, end) = (more(""), more("transaction = \"end\"\n"));
                (3, format!("session = {session}\ntransaction = \"begin\"\nsteps = [<STAGE|ROW>]\n{middle}{end}"))
            }
            _ => (2, "count = 2\nevery = \"<0s|1s>\"\nparse = \"<0s|1s>\"\nsteps = [STAGE<|, STAGE<|, STAGE>>]\n".into()),
        };
        template += &format!("{head}user = \"<a|b|b|c|d>\"\n{rest}");
        requests += count;
    }
    template += "<||[[stream]]\nuser = \"<a|b|c>\"\n<rate = \"2/s\"|sessions = 3>\nrequests = 9\nsteps = [{ cpu = { exponential = \"1s\" }, spread = 0.5 }]\n>";
    for _ in 0..random.random_range(0..5) {
        let id = random.random_range(1..=requests);
        template += &format!(
            "[[action]]\nat = \"<0|0.5|1|2|4|60>s\"\n<release = {id}|abort = {id}|move = {{ request = {id}, to = \"<A|B|C>\" }}|"
        );
        template += &format!(
            "<raise|lower> = \"Hand\"|spool = {{ user = \"<b|c>\", limit = \"30MB\" }}|[action.activate]{RULES}>\n"
        );
    }
    expand(&template, random)
}
