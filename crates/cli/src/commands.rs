//! The subcommands. Each module has its `Args` and a `run` that takes them.

mod check;
mod classify;
mod compare;
mod completions;
mod explain;
mod export;
mod init;
mod inspect;
mod man;
mod replay;
mod run;
mod schema;
mod sweep;
mod tune;

use crate::status::Status;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    Run(run::Args),
    Replay(Box<replay::Args>),
    Check(check::Args),
    Classify(Box<classify::Args>),
    Inspect(inspect::Args),
    Export(export::Args),
    Explain(explain::Args),
    Compare(compare::Args),
    Sweep(sweep::Args),
    Tune(tune::Args),
    Init(init::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Man(man::Args),
}

impl Command {
    pub(crate) fn run(self) -> miette::Result<Status> {
        match self {
            Self::Run(args) => run::run(args),
            Self::Replay(args) => replay::run(*args),
            Self::Check(args) => check::run(args),
            Self::Classify(args) => classify::run(*args),
            Self::Inspect(args) => inspect::run(args),
            Self::Export(args) => export::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Compare(args) => compare::run(args),
            Self::Sweep(args) => sweep::run(args),
            Self::Tune(args) => tune::run(args),
            Self::Init(args) => init::run(args),
            Self::Schema(args) => schema::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Man(args) => man::run(args),
        }
    }
}
