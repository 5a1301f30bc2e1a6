//! `ampgate schema`, `completions` and `man`, which describe the command to other programs.

use std::path::Path;

use clap::CommandFactory;

use crate::status::Status;
use crate::{Cli, output, terminal};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub(crate) enum FileKind {
    Ruleset,
    Scenario,
}

pub(crate) fn schema(kind: FileKind) -> miette::Result<Status> {
    terminal::print_json(&match kind {
        FileKind::Ruleset => schemars::schema_for!(ampgate::ruleset::RulesetSpec),
        FileKind::Scenario => ampgate_sim_driver::file::schema(),
    })?;
    Ok(Status::Done)
}

pub(crate) fn completions(shell: clap_complete::Shell) -> miette::Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "ampgate", &mut script);
    terminal::stream(|out| out.write_all(&script))?;
    Ok(Status::Done)
}

pub(crate) fn man(folder: &Path) -> miette::Result<Status> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let shown = command.get_subcommands().filter(|command| !command.is_hide_set());
    output::create_folder(folder)?;
    for page in shown.chain([&command]).cloned().map(clap_mangen::Man::new) {
        output::write_file(&folder.join(page.get_filename()), |out| page.render(out))?;
    }
    Ok(Status::Done)
}
