//! Measures whether worker threads help. They do not when other programs have the cores.
//!
//! It times full windows on one thread for a stint, then keeps the workers on for as long as they
//! are ahead of that pace. Each time they fall behind, the next stint alone is longer.

/// The first stint on one thread. All times here are in seconds.
const FIRST_STINT: f64 = 0.002;
const LONGEST_STINT: f64 = 1.0;
/// The workers may lose this much time while they warm up, and save up at most `MOST_CREDIT`.
const FIRST_CREDIT: f64 = 0.001;
const MOST_CREDIT: f64 = 0.02;
/// A stint alone lasts this many times what the workers lost, which bounds the loss over a run.
const STINT_PER_LOSS: f64 = 25.0;
/// How long a measured pace is trusted, since the work changes.
const TRUSTED_FOR: f64 = 0.25;

#[derive(Debug)]
pub(super) struct Governor {
    /// The time spent in the present mode.
    spent: f64,
    mode: Mode,
}

#[derive(Debug)]
enum Mode {
    Alone { stint: f64, effort: u64 },
    Threaded { last_stint: f64, seconds_per_effort: f64, credit: f64 },
}

impl Default for Governor {
    fn default() -> Self {
        Self { spent: 0.0, mode: Mode::Alone { stint: FIRST_STINT, effort: 0 } }
    }
}

impl Governor {
    pub(super) fn wants_threads(&self) -> bool {
        matches!(self.mode, Mode::Threaded { .. })
    }

    pub(super) fn record(&mut self, work: u64, took: std::time::Duration) {
        self.spent += took.as_secs_f64();
        let next = match &mut self.mode {
            Mode::Alone { stint, effort } => {
                *effort += work;
                let seconds_per_effort = self.spent / (*effort).max(1) as f64;
                let threaded =
                    Mode::Threaded { last_stint: *stint, seconds_per_effort, credit: FIRST_CREDIT };
                (self.spent >= *stint).then_some(threaded)
            }
            Mode::Threaded { last_stint, seconds_per_effort, credit } => {
                *credit = (*credit + work as f64 * *seconds_per_effort - took.as_secs_f64())
                    .min(MOST_CREDIT);
                if *credit < 0.0 {
                    let stint = (STINT_PER_LOSS * (FIRST_CREDIT - *credit)).max(2.0 * *last_stint);
                    Some(Mode::Alone { stint: stint.min(LONGEST_STINT), effort: 0 })
                } else {
                    (self.spent >= TRUSTED_FOR)
                        .then_some(Mode::Alone { stint: FIRST_STINT, effort: 0 })
                }
            }
        };
        if let Some(mode) = next {
            *self = Self { spent: 0.0, mode };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use rstest::rstest;

    /// Windows take 20 µs alone. The result is the total against the better of the two modes.
    #[rstest]
    #[case::threads_help(11)]
    #[case::threads_hurt_a_little(24)]
    #[case::threads_stall(3000)]
    fn stays_close_to_the_faster_mode(#[case] threaded_micros: u64) {
        let (mut governor, mut total, windows) = (Governor::default(), 0, 50_000);
        for _ in 0..windows {
            let micros = if governor.wants_threads() { threaded_micros } else { 20 };
            governor.record(400, Duration::from_micros(micros));
            total += micros;
        }
        assert!(total as f64 <= 1.05 * (windows * threaded_micros.min(20)) as f64, "{total} µs");
    }
}
