//! The results of every built-in scenario, and of a replay of one, do not change by accident.
//!
//! `frozen.txt` has a checksum of each file in their output folders. Sentences are left out, so
//! rewording changes nothing. This proves that results stay the same, not that they are right.
//! After a deliberate change, run the test with `AMPGATE_FREEZE=1` to rewrite the file.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use serde_json::Value;

use crate::dir::TestDir;

const FILES_WITHOUT_SENTENCES: [&str; 5] =
    ["dbql.csv", "dbql.bin", "awt.csv", "slots.csv", "limits.csv"];
const KEYS_WITH_SENTENCES: [&str; 3] = ["warnings", "caveats", "waits_for"];

fn remove_sentences(json: &mut Value) {
    match json {
        Value::Object(object) => {
            object.retain(|key, _| !KEYS_WITH_SENTENCES.contains(&key.as_str()));
            object.values_mut().for_each(remove_sentences);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_sentences),
        _ => {}
    }
}

/// One line for each file in the output folder `name`.
fn checksums(dir: &TestDir, name: &str) -> String {
    let read = |file: &str| fs::read(dir.path(name).join(file)).unwrap();
    let mut summary: Value = serde_json::from_slice(&read("summary.json")).unwrap();
    remove_sentences(&mut summary);
    let mut events = Vec::new();
    for row in csv::Reader::from_reader(&read("events.csv")[..]).byte_records() {
        // The fifth column, `Detail`, is a sentence.
        events.extend(row.unwrap().iter().take(4).collect::<Vec<_>>().join(&b','));
    }

    let mut files = Vec::from(FILES_WITHOUT_SENTENCES.map(|file| (file, read(file))));
    files.extend([("events.csv", events), ("summary.json", summary.to_string().into_bytes())]);
    let mut lines = String::new();
    for (file, content) in files {
        writeln!(lines, "{:08x} {name}/{file}", crc32fast::hash(&content)).unwrap();
    }
    lines
}

#[test]
fn results_are_the_frozen_ones() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut scenarios: Vec<String> = fs::read_dir(package.join("scenarios"))
        .unwrap()
        .filter_map(|file| Some(file.ok()?.file_name().to_str()?.strip_suffix(".toml")?.into()))
        .collect();
    scenarios.sort();

    let dir = TestDir::new();
    let mut results = String::new();
    for name in &scenarios {
        dir.command(["run", name, "--out", &format!("run-{name}")]).output().unwrap();
        results += &checksums(&dir, &format!("run-{name}"));
    }
    dir.save("two.toml", r#"throttle = [{ name = "Two", limit = 2 }]"#);
    dir.run("replay run-month-end/dbql.csv --rules two.toml --out replay", 0);
    results += &checksums(&dir, "replay");

    let frozen = package.join("tests/it/frozen.txt");
    if env::var_os("AMPGATE_FREEZE").is_some() {
        fs::write(&frozen, &results).unwrap();
    }
    let frozen = fs::read_to_string(frozen).unwrap();
    let changed: Vec<_> = results.lines().filter(|line| !frozen.contains(line)).collect();
    assert!(changed.is_empty(), "these results have changed: {changed:#?}");
    assert_eq!(results.lines().count(), frozen.lines().count());
}
