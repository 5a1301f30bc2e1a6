//! Tests of the engine through its public API.

mod against_naive;
mod backlogs;
mod behaviour;
mod following;
mod generator;
mod limits;
mod links;
mod low_points;
mod naive;
mod queueing;
mod random;
mod streaming;
mod support;
mod threads;
