//! Timing whole processes side by side.

use std::hint;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// One command's median time, and what it printed.
pub struct Timed {
    pub seconds: f64,
    pub output: Vec<u8>,
}

/// Runs `command` to its end and gives what it printed.
pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(output.stdout)
}

/// Runs the commands in turn, `runs` times over, so that a slow spell of the machine falls on both.
pub fn race(mut commands: [Command; 2], runs: usize) -> Result<[Timed; 2]> {
    let mut results = [(); 2].map(|()| (Vec::new(), Vec::new()));
    for _ in 0..runs {
        for (command, (times, printed)) in commands.iter_mut().zip(&mut results) {
            let start = Instant::now();
            *printed = output(command)?;
            times.push(start.elapsed().as_secs_f64());
        }
    }
    Ok(results.map(|(mut times, output)| {
        times.sort_by(f64::total_cmp);
        Timed { seconds: times[times.len() / 2], output }
    }))
}

/// Does `work` while every core but one is kept busy.
pub fn on_a_busy_machine<T>(work: impl FnOnce() -> T) -> T {
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 1..thread::available_parallelism().map_or(2, usize::from) {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    hint::spin_loop();
                }
            });
        }
        let result = work();
        done.store(true, Ordering::Relaxed);
        result
    })
}
