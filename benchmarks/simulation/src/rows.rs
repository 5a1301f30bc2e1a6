//! The comparisons. Each prints its lines as it finishes them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use tempfile::TempDir;

use crate::model::Answer;
use crate::programs::{self, Peer, scenario};
use crate::timing::{Timed, on_a_busy_machine, output, race};

/// How far two answers may be apart with fixed demands. The simulators round times differently.
const ROUNDING: f64 = 1e-5;

/// One comparison.
#[derive(Clone, Copy, ValueEnum)]
pub enum Row {
    /// One hot AMP in each step, against NeXosim
    Hot,
    /// Every AMP different, against NeXosim
    Spread,
    /// One hot AMP in each step, against SimPy, on fewer requests
    SimpyHot,
    /// Every AMP different, against SimPy, on fewer requests
    SimpySpread,
    /// 4,032 AMPs on two threads against one
    Wide,
    /// The default thread setting against one thread, on several inputs
    Default,
    /// The same while all other cores are busy
    Busy,
    /// A sweep on two threads against one
    Sweep,
}

pub struct Bench {
    ampgate: PathBuf,
    runs: usize,
    scratch: TempDir,
}

impl Bench {
    pub fn new(ampgate: PathBuf, runs: usize) -> Result<Self> {
        Ok(Self { ampgate, runs, scratch: TempDir::new()? })
    }

    pub fn run(&self, row: Row) -> Result<()> {
        match row {
            Row::Hot => self.against_nexosim("hot"),
            Row::Spread => self.against_nexosim("spread"),
            Row::SimpyHot => self.against(Peer::Simpy, "hot", &self.shortened("hot", 4000)?),
            Row::SimpySpread => {
                self.against(Peer::Simpy, "spread", &self.shortened("spread", 400)?)
            }
            Row::Wide => {
                self.against_one_thread("wide: 2 threads", &["run"], &scenario("wide"), Some("2"))
            }
            Row::Default => self.default_threads("default"),
            Row::Busy => on_a_busy_machine(|| self.default_threads("default, busy")),
            Row::Sweep => {
                let sweep = ["sweep", "--nodes", "24..31", "--seeds", "2"];
                self.against_one_thread(
                    "sweep: 2 threads",
                    &sweep,
                    &self.shortened("hot", 8000)?,
                    Some("2"),
                )
            }
        }
    }

    fn against_nexosim(&self, name: &str) -> Result<()> {
        let peer = Peer::fastest_nexosim(&self.shortened(name, 80)?)?;
        self.against(peer, name, &scenario(name))
    }

    fn against(&self, peer: Peer, name: &str, path: &Path) -> Result<()> {
        let exact = scenario("exact");
        let ours = output(&mut self.ampgate(&["run"], &exact, None))?;
        agree(&ours, &output(&mut peer.command(&exact)?)?, ROUNDING)
            .context("with fixed demands")?;

        let model = programs::model(path)?;
        let requests: f64 = model.stream.iter().map(|stream| f64::from(stream.requests)).sum();
        let [ours, theirs] =
            race([self.ampgate(&["run"], path, None), peer.command(path)?], self.runs)?;
        // Two standard errors of the difference between two means of so many exponential draws.
        let apart = agree(&ours.output, &theirs.output, 2.0 * (2.0 / requests).sqrt())?;
        let millions = requests * (model.system.nodes * model.system.amps_per_node) as f64 / 1e6;
        let note = format!(
            "{:.1} against {:.2} million AMP tasks a second; answers {:.2}% apart",
            millions / ours.seconds,
            millions / theirs.seconds,
            100.0 * apart
        );
        print(&format!("{name}, {requests} requests"), &peer.name(), [&ours, &theirs], &note);
        Ok(())
    }

    fn default_threads(&self, label: &str) -> Result<()> {
        let inputs = ["hot", "spread", "wide", "single-amp"].map(|name| (name, scenario(name)));
        inputs.into_iter().chain([("day", programs::built_in("day"))]).try_for_each(
            |(name, path)| {
                self.against_one_thread(&format!("{name}: {label}"), &["run"], &path, None)
            },
        )
    }

    fn against_one_thread(
        &self,
        label: &str,
        args: &[&str],
        path: &Path,
        threads: Option<&str>,
    ) -> Result<()> {
        let [ours, one] =
            race([threads, Some("1")].map(|threads| self.ampgate(args, path, threads)), self.runs)?;
        ensure!(ours.output == one.output, "{label}: the result depends on the number of threads");
        print(label, "1 thread", [&ours, &one], "same result");
        Ok(())
    }

    fn ampgate(&self, args: &[&str], path: &Path, threads: Option<&str>) -> Command {
        let mut command = Command::new(&self.ampgate);
        command
            .args(args)
            .arg(path)
            .arg("--json")
            .args(threads.into_iter().flat_map(|count| ["--threads", count]));
        command
    }

    /// A copy of a scenario that stops after so many requests.
    fn shortened(&self, name: &str, requests: i64) -> Result<PathBuf> {
        let mut file: toml::Table = fs::read_to_string(scenario(name))?.parse()?;
        file["stream"][0]["requests"] = requests.into();
        let path = self.scratch.path().join(format!("{name}-{requests}.toml"));
        fs::write(&path, file.to_string())?;
        Ok(path)
    }
}

/// How far a peer's answer is from ours. More than `tolerance` is an error.
fn agree(summary: &[u8], answer: &[u8], tolerance: f64) -> Result<f64> {
    let ours = Answer::of_summary(&serde_json::from_slice(summary)?)
        .context("ampgate printed no summary")?;
    let theirs: Answer = serde_json::from_slice(answer)?;
    let apart = ours.distance(&theirs);
    ensure!(
        apart <= tolerance,
        "the answers differ by {apart:e}: ours is {ours:?} and the peer's {theirs:?}"
    );
    Ok(apart)
}

pub fn print_heading() {
    println!("{:<28}{:<20}{:>9}{:>10}{:>10}", "Work", "Against", "Ours", "Theirs", "Ratio");
}

fn print(work: &str, against: &str, [ours, theirs]: [&Timed; 2], note: &str) {
    let (ours, theirs) = (ours.seconds, theirs.seconds);
    let ratio = theirs / ours;
    println!("{work:<28}{against:<20}{ours:>8.3}s{theirs:>9.3}s{ratio:>9.2}x  {note}");
}
