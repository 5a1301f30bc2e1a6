//! What `sweep` and `tune` print and write, and how they guard their outputs.

use rstest::{fixture, rstest};

use crate::dir::TestDir;

/// On two cores a request takes 10 s alone, and the second waits for the first.
const TWO: &str = "
system = { amps_per_node = 2, latency = '0s' }
request = [{ user = 'a', count = 2, steps = [{ cpu = '2s' }, { cpu = '18s' }] }]
rules.workload = [{ name = 'A', match.user = 'a', limit = 1, goal = '25s' }]";

/// Eight requests hold their slots for 10 s each, so a goal of 25 s needs four slots.
const EIGHT: &str = "
request = [{ user = 'a', count = 8, steps = [{ hold = '10s' }] }]
rules.workload = [{ name = 'A', match.user = 'a', limit = 1, goal = '25s' }]";

#[fixture]
fn dir() -> TestDir {
    TestDir::with(&[("two.toml", TWO), ("eight.toml", EIGHT), ("log.csv", "no,log\n1,2\n")])
}

fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[rstest]
fn the_manual_s_examples_run(dir: TestDir) {
    let pages =
        [include_str!("../../../../docs/sweep.md"), include_str!("../../../../docs/tune.md")];
    let lines = pages.iter().flat_map(|page| page.lines());
    let lines = Vec::from_iter(lines.filter_map(|line| line.strip_prefix("ampgate ")));
    assert!(lines.len() > 5);
    for line in lines {
        dir.run(line, 0);
    }
}

#[rstest]
fn a_sweep_over_growth_says_when_the_goal_fails(dir: TestDir) {
    // The second answer takes 24.2 s after two months of 10%, and 26.62 s after three.
    let (text, _) = dir.run("sweep two.toml --grow 1.21,1.331 --growth-rate 10%/month", 0);
    let text = unwrapped(&text);
    let expected = "is met up to 1.21 times the data (2.0 months), and first fails at 1.331 times \
                    the data (3.0 months).";
    assert!(text.contains(expected) && text.contains("2.0 to 3.0"), "{text}");
    assert!(text.contains("In the peak hour the CPUs are busy 100%"), "{text}");
}

#[rstest]
fn a_sweep_names_the_most_room_beside_today_s(dir: TestDir) {
    let text = unwrapped(&dir.run("sweep eight.toml --limit A=4,8", 0).0);
    let expected = "The most room is in A=8. Its tightest goal is that of A, with 60.0% to spare. \
                    Today's is that of A, with 220.0% over.";
    assert!(text.contains(expected), "{text}");
}

/// Two tenants each send two requests of 10 s at once, so a limit of 1 delays half of them.
#[rstest]
fn a_sweep_of_a_log_keeps_the_pair_of_the_band_that_a_rule_counts_by(dir: TestDir) {
    let row = |n| format!("2024-01-01 09:00:00,2024-01-01 09:00:10,Tenant={};trace={n};\n", n / 2);
    let rows = String::from_iter((0..4).map(row));
    dir.save("log.csv", format!("StartTime,FirstRespTime,QueryBand\n{rows}"));
    dir.save("rules.toml", "throttle = { name = 'Each', per = 'query_band.tenant', limit = 1 }");
    let sweep = dir.json("sweep log.csv --rules rules.toml --limit Each=1,2");
    let delays = [0, 1].map(|at| sweep["points"][at]["workloads"][0]["delay"]["mean"].as_f64());
    assert_eq!(delays, [Some(5.0), Some(0.0)]);
}

#[rstest]
fn an_answer_opens_with_its_change_request(dir: TestDir) {
    let (text, _) = dir.run("tune eight.toml --report request", 0);
    let titles = ["What changes", "Who gains and who pays", "To roll back", "What to look for"];
    for text in [text, dir.read("request/report.html")] {
        let places = titles.map(|title| text.find(title).expect(title));
        assert!(places.is_sorted() && places[0] < text.rfind("Goals").unwrap(), "{text}");
    }
    let json = dir.json("tune eight.toml --force");
    let change = serde_json::json!([{ "rule": "A", "key": "limit", "before": 1, "after": 4 }]);
    for key in ["rule", "key", "before", "after"] {
        assert_eq!(json["rule_changes"][0][key], change[0][key]);
    }
}

/// The log cannot be read, so any other error shows that the output was checked first.
#[rstest]
#[case("--out missing/tuned.toml", "a folder that exists")]
#[case("--out two.toml", "exists already")]
#[case("--report two.toml", "two.toml")]
fn tune_checks_its_outputs_first(dir: TestDir, #[case] output: &str, #[case] words: &str) {
    dir.save("rules.toml", "workload = [{ name = 'A', goal = '1s' }]");
    let (_, error) = dir.run(&format!("tune log.csv --rules rules.toml {output}"), 2);
    assert!(unwrapped(&error).contains(words), "{error}");
}

#[rstest]
fn no_command_replaces_another_s_report(
    dir: TestDir,
    #[values(0, 1, 2)] first: usize,
    #[values(0, 1, 2)] second: usize,
) {
    let commands =
        ["run two.toml --out", "sweep two.toml --nodes 2 --out", "tune two.toml --report"];
    dir.run(&format!("{} out", commands[first]), 0);
    let report = dir.read("out/report.html");
    let (_, error) = dir.run(&format!("{} out", commands[second]), 2 * i32::from(first != second));
    assert_eq!(error.contains("would be overwritten"), first != second, "{error}");
    assert_eq!(dir.read("out/report.html"), report);
}

#[cfg(target_os = "linux")]
#[rstest]
fn an_interrupted_search_prints_its_best_and_fails(dir: TestDir) {
    use std::process::{Command, Stdio};

    // No ruleset meets this goal, and the budget outlasts the test.
    dir.save("eight.toml", EIGHT.replace("25s", "5s"));
    let line =
        "tune eight.toml --limit A=1..9000 --limit WD-Default=1..9000 --budget 100000 --json";
    let mut command = Command::new(env!("CARGO_BIN_EXE_ampgate"));
    command.current_dir(dir.path(".")).args(line.split(' ')).stdout(Stdio::piped());
    let mut search = command.spawn().unwrap();
    // The 14th field is its CPU time in hundredths of a second, of which one ruleset needs none.
    let stat = format!("/proc/{}/stat", search.id());
    let cpu = || std::fs::read_to_string(&stat).ok()?.split(' ').nth(13)?.parse::<u32>().ok();
    while cpu() < Some(100) && search.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    Command::new("sh").arg("-c").arg(format!("kill -INT {}", search.id())).status().unwrap();
    let output = search.wait_with_output().unwrap();
    let json: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &json["interrupted"]), (Some(1), &true.into()));
    assert_eq!(json["settings"][0]["to"], 8);
}
