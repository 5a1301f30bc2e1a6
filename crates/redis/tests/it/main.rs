//! The store against a real server. The tests that start one are ignored by default.
//!
//! Run them with `cargo test --package ampgate-redis -- --ignored --test-threads=1`. They start
//! `redis-server`, or the program that `REDIS_SERVER` names, such as `valkey-server`.
#![cfg(unix)]

mod connection;
mod fleet;
mod processes;
mod script;
mod server;

use std::time::{Duration, Instant};

use ampgate::sharing::Update;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Waits until `is_true` holds, and returns how long that took.
#[track_caller]
fn wait_until(mut is_true: impl FnMut() -> bool) -> Duration {
    let began = Instant::now();
    while !is_true() {
        assert!(began.elapsed() < ms(20_000), "it did not come about");
        std::thread::sleep(ms(2));
    }
    began.elapsed()
}

/// Returns a replica's first update, which has no holdings.
fn first_update() -> Update {
    Update {
        replica: 1,
        number: 1,
        confirmed: None,
        lease: ms(600_000),
        is_whole: true,
        holdings: Vec::new(),
        patience: ms(5000),
    }
}
