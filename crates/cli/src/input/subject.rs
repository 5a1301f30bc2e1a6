//! The input that `sweep` and `tune` share: a scenario or a log, and the text of its rules.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use ampgate_sim_driver::Options;
use ampgate_what_if::sweep::{Caveat, RulesText, Subject};
use miette::{IntoDiagnostic, bail};

use super::integrity::Integrity;
use super::replaying::LogArgs;
use super::{Input, TextFile, reading};
use crate::values;

#[derive(Debug, clap::Args)]
#[group(id = "subject")]
pub(crate) struct Args {
    /// A scenario (a .toml file or a built-in name), or the files of a query log
    #[arg(value_name = "SCENARIO | LOG", required = true)]
    pub(crate) paths: Vec<PathBuf>,
    /// The ruleset to use [default: the scenario's; a log has none]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// The first seed of the random draws; further seeds count up [default: the scenario's]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many threads to use; the results do not depend on it [default: one for each core]
    #[arg(long, value_name = "N", value_parser = values::threads())]
    threads: Option<usize>,
    #[command(flatten)]
    log: LogArgs,
}

/// The files of a subject. A scenario and a ruleset have been read, but a log has not.
pub(crate) struct Opened<'a> {
    args: &'a Args,
    content: Content,
    /// The file that has the text of the rules. For a built-in file, this is its bare name.
    pub(crate) rules_path: PathBuf,
    /// Every file that is read.
    pub(crate) inputs: Vec<PathBuf>,
}

enum Content {
    Scenario(Box<Subject>),
    Log { rules: Option<TextFile> },
}

impl Args {
    /// Does all that is quick, and sets the number of threads. A log has no rules of its own, so it
    /// needs `--rules` if the command `varies_rules`.
    pub(crate) fn open(&self, varies_rules: bool) -> miette::Result<Opened<'_>> {
        let (mut texts, _) = Input::open_all(&self.paths)?;
        if varies_rules && self.rules.is_none() && texts.is_empty() {
            bail!(
                help = "`ampgate inspect LOG --write-rules FILE` writes one to start from",
                "with a log, name the ruleset to vary with --rules"
            );
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0));
        pool.build_global().into_diagnostic()?;
        let rules = self.rules.as_deref().map(TextFile::read).transpose()?;
        let mut opened = match texts.pop() {
            Some(file) => self.open_scenario(file, rules)?,
            None => Opened {
                args: self,
                rules_path: rules.as_ref().map(|file| file.path.clone()).unwrap_or_default(),
                inputs: reading::files(&self.paths).into_iter().chain(self.log.inputs()).collect(),
                content: Content::Log { rules },
            },
        };
        opened.inputs.extend(self.rules.clone());
        Ok(opened)
    }

    fn open_scenario(&self, file: TextFile, rules: Option<TextFile>) -> miette::Result<Opened<'_>> {
        let [path] = &self.paths[..] else {
            let help = "a ruleset goes after --rules, and a system after --system";
            bail!(help = help, "give one scenario, or the files of a log");
        };
        if self.log != LogArgs::default() {
            let path = path.display();
            bail!("{path} is a scenario; --system and the options for reading apply only to a log");
        }
        let loaded = file.scenario(rules, None)?;
        let file = loaded.rules_file().unwrap_or(&loaded.files[0]);
        let rules = match loaded.rules_file() {
            Some(file) => RulesText::new(&file.text),
            None => RulesText::of_scenario(&file.text).map_err(|error| file.error(error))?,
        };
        let bare_name = file.path.file_name().filter(|_| file.is_built_in);
        let rules_path = bare_name.map_or(file.path.clone(), PathBuf::from);
        let inputs = loaded.paths();
        let subject = Subject { scenario: loaded.scenario, rules, caveats: Vec::new() };
        Ok(Opened { args: self, content: Content::Scenario(subject.into()), rules_path, inputs })
    }

    fn load_log(&self, rules: Option<TextFile>) -> miette::Result<(Subject, Integrity)> {
        let ruleset = rules.as_ref().map(TextFile::ruleset).transpose()?;
        let threads = self.threads.and_then(NonZeroUsize::new);
        let options = Options { threads, ..Options::default() };
        let prepared = self.log.prepare(&self.paths, ruleset, false, options)?;
        let file = rules.unwrap_or_default();
        let mut subject = Subject::replayed(prepared.replayed, RulesText::new(&file.text));
        subject.caveats.splice(0..0, prepared.unedited_system.map(Caveat::Note));
        Ok((subject, prepared.integrity))
    }
}

impl Opened<'_> {
    /// Makes the subject. For a log, this reads it and derives its demand.
    pub(crate) fn load(self) -> miette::Result<(Subject, Integrity)> {
        let (mut subject, integrity) = match self.content {
            Content::Scenario(subject) => (*subject, Integrity::Whole),
            Content::Log { rules } => self.args.load_log(rules)?,
        };
        subject.scenario.seed = self.args.seed.unwrap_or(subject.scenario.seed);
        Ok((subject, integrity))
    }
}
