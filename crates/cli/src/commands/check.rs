//! `ampgate check`.

use std::path::{Path, PathBuf};

use crate::words::counted;
use ampgate::ConfigError;
use ampgate::advice::{self, Finding};
use miette::Severity;
use serde::Serialize;

use crate::input::{self, Located, RulesArgument, TextFile};
use crate::status::Status;
use crate::terminal;

/// Find the rules that would not do what they seem to
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A ruleset, or a scenario whose ruleset is to be checked
    #[arg(value_name = "RULES", required_unless_present = "rules")]
    file: Option<PathBuf>,
    /// The ruleset to use [default: RULES, or that scenario's]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// A file with a [system] table [default: the scenario's, or else 80 AWTs on each AMP]
    #[arg(long, value_name = "FILE")]
    system: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Json<'a> {
    file: String,
    errors: usize,
    warnings: usize,
    findings: Vec<JsonFinding<'a>>,
}

#[derive(Serialize)]
struct JsonFinding<'a> {
    severity: &'static str,
    check: &'static str,
    line: Option<usize>,
    message: &'a str,
    help: &'a str,
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    let RulesArgument { rules, file: document, scenario } = RulesArgument::new(
        args.file.as_deref().map(TextFile::open).transpose()?,
        args.rules.as_deref(),
    )?
    .expect("clap requires one of the two");
    let given = args.system.as_deref().map(input::system).transpose()?;
    let system = given.or(scenario.map(|scenario| scenario.system)).map(|system| advice::System {
        nodes: system.nodes,
        amps: system.amps(),
        awts_per_amp: system.awts_per_amp,
    });
    let findings = advice::review(&rules, system).map_err(|error| document.error(error))?;
    let errors = findings.iter().filter(|finding| finding.check.is_error()).count();
    let warnings = findings.len() - errors;

    if args.json {
        let findings = findings.iter().map(|finding| JsonFinding {
            severity: severity(finding).0,
            check: finding.check.name(),
            line: error(finding).line(&document.text),
            message: &finding.message,
            help: &finding.help,
        });
        let file = document.path.display().to_string();
        terminal::print_json(&Json { file, errors, warnings, findings: findings.collect() })?;
    } else {
        findings.iter().try_for_each(|finding| terminal::print(shown(finding, &document)))?;
        terminal::print(tally(&document.path, errors, warnings))?;
    }
    Ok(if errors == 0 { Status::Done } else { Status::Failed })
}

fn severity(finding: &Finding) -> (&'static str, Severity) {
    if finding.check.is_error() {
        ("error", Severity::Error)
    } else {
        ("warning", Severity::Warning)
    }
}

fn error(finding: &Finding) -> ConfigError {
    ConfigError {
        message: terminal::name(&finding.message).into(),
        path: Default::default(),
        span: finding.span.clone(),
        help: Some(terminal::name(&finding.help).into()),
    }
}

fn shown(finding: &Finding, document: &TextFile) -> String {
    let mut located = Located::new(&document.path, &document.text, error(finding));
    let word;
    (word, located.severity) = severity(finding);
    format!("{word}: {}\n{}\n", finding.check.name(), terminal::render(&located))
}

fn tally(path: &Path, errors: usize, warnings: usize) -> String {
    let (errors, warnings) = (counted(errors as u64, "error"), counted(warnings as u64, "warning"));
    format!("{}: {errors}, {warnings}.", terminal::name(&path.to_string_lossy()))
}
