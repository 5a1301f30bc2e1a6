//! The engine, tested through `simulate`.

mod against_naive;
mod naive;
mod queueing;
mod support;
