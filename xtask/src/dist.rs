//! `cargo xtask dist`.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::workspace;

/// The files and folders that are copied from the workspace as they are.
const COPIED: [&str; 9] = [
    "README.md",
    "CHANGELOG.md",
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "crates/dbql/maps",
    "docs",
    "scenarios",
    "schemas",
    "sql",
];

/// Each generated file's path in the archive, and the arguments with which `ampgate` prints it.
const PRINTED: [(&str, [&str; 2]); 4] = [
    ("completions/ampgate.bash", ["completions", "bash"]),
    ("completions/_ampgate", ["completions", "zsh"]),
    ("completions/ampgate.fish", ["completions", "fish"]),
    ("completions/_ampgate.ps1", ["completions", "powershell"]),
];

pub(crate) fn run() -> Result<()> {
    let ampgate = workspace::build_ampgate("release")?;
    let staged = tempfile::tempdir()?;
    fs::copy(&ampgate, staged.path().join(format!("ampgate{EXE_SUFFIX}")))?;
    workspace::run(Command::new(&ampgate).arg("man").arg(staged.path().join("man")))?;
    for (file, arguments) in PRINTED {
        let path = staged.path().join(file);
        fs::create_dir_all(path.parent().unwrap_or(staged.path()))?;
        fs::write(path, workspace::output(Command::new(&ampgate).args(arguments))?)?;
    }

    let name = format!("ampgate-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let folder = workspace::root().join("target/dist");
    fs::create_dir_all(&folder)?;
    let draft = folder.join("archive.part");
    let path = folder.join(format!("{name}.tar.gz"));
    pack(staged.path(), Path::new(&name), File::create(&draft)?)?;
    fs::rename(draft, &path)?;
    println!("{}", path.display());
    Ok(())
}

fn pack(staged: &Path, top: &Path, file: File) -> Result<()> {
    let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::best()));
    archive.mode(tar::HeaderMode::Deterministic);
    archive.append_dir_all(top, staged)?;
    for name in COPIED {
        let (from, to) = (workspace::root().join(name), top.join(name));
        let added = if from.is_dir() {
            archive.append_dir_all(to, &from)
        } else {
            archive.append_path_with_name(&from, to)
        };
        added.with_context(|| format!("cannot add {name}"))?;
    }
    archive.into_inner()?.finish()?;
    Ok(())
}
