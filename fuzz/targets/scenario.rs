//! Reads a scenario, and runs it if it is short. Every ruleset that it names is the same small
//! file, and so is every plan.
#![no_main]

use std::path::Path;

use ampgate_sim_driver::file::{self, Overrides};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let read = |path: &Path| {
        Ok(String::from(if path.extension().is_some_and(|extension| extension == "toml") {
            include_str!("../../scenarios/rules/starter.toml")
        } else {
            include_str!("../../scenarios/plans/sales-by-store.txt")
        }))
    };
    if let Ok(scenario) = file::load(Path::new("s.toml"), text, &read, &Overrides::default()) {
        ampgate_fuzz::run_if_short(&scenario);
    }
});
