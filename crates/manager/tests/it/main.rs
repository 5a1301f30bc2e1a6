//! The manager, tested through its public interface.

mod activation;
mod backlogs;
mod blocker;
mod classification;
mod events;
mod exceptions;
mod fairness;
mod flex;
mod ids;
mod known_faults;
mod live;
mod logons;
mod meters;
mod over_limit;
mod random;
mod records;
mod replicas;
mod route;
mod service;
mod skew;
mod states;
mod throttles;
mod transcript;
mod utilities;
