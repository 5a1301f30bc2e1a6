//! Reads EXPLAIN text, and runs the request that the plan describes.
#![no_main]

use std::path::Path;

use ampgate::classify::Plan;
use ampgate_sim_driver::file::{self, Overrides};

const SCENARIO: &str = r#"request = [{ user = "ann", plan = "plan.txt" }]"#;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match text.parse::<Plan>() {
        Ok(plan) => drop(plan.query(4)),
        Err(error) => return assert!(text.is_char_boundary(error.offset)),
    }
    let read = |_: &Path| Ok(text.to_owned());
    if let Ok(scenario) = file::load(Path::new("s.toml"), SCENARIO, &read, &Overrides::default()) {
        ampgate_fuzz::run_if_short(&scenario);
    }
});
