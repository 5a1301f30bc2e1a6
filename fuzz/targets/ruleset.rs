//! Reads a ruleset, writes it back, reviews it and runs a fixed workload under it.
#![no_main]

use std::path::Path;
use std::sync::{Arc, LazyLock};

use ampgate::ruleset::RulesetSpec;
use ampgate::{Ruleset, advice};
use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::file::{self, Overrides};

static WORKLOAD: LazyLock<Scenario> = LazyLock::new(|| {
    let text = include_str!("workload.toml");
    file::load(Path::new("workload.toml"), text, &file::read_text, &Overrides::default()).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Ruleset::from_toml(text) {
        Ok(rules) => {
            let written = toml::to_string(rules.spec()).unwrap();
            assert_eq!(ampgate::file::parse::<RulesetSpec>(&written).as_ref(), Ok(rules.spec()));
            let _ = advice::review(&rules, None);
            ampgate_fuzz::run_if_short(&Scenario { rules: Arc::new(rules), ..WORKLOAD.clone() });
        }
        Err(error) => assert!(error.span.is_none_or(|span| text.get(span).is_some())),
    }
});
