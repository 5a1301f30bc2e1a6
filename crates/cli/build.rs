//! Compiles `scenarios/` into the binary, so that an installed `ampgate` can run them anywhere.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    // `scenarios` is a link to the workspace's folder, which `cargo package` copies. A checkout
    // without links has a plain file there.
    let linked = package.join("scenarios");
    let root = if linked.is_dir() { linked } else { package.join("../../scenarios") };
    println!("cargo::rerun-if-changed={}", root.display());

    let mut files = Vec::new();
    list(&root, &mut files)?;
    files.sort();
    let mut table = String::new();
    for file in files {
        writeln!(table, "({:?}, include_str!({file:?})),", file.strip_prefix(&root)?)?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("built_in.rs"), format!("&[{table}]"))?)
}

fn list(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            list(&path, files)?;
        } else if path
            .extension()
            .is_some_and(|extension| extension == "toml" || extension == "txt")
        {
            files.push(path);
        }
    }
    Ok(())
}
