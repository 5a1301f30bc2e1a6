//! The manager, tested through its public interface.

mod activation;
mod blocker;
mod classification;
mod exceptions;
mod known_faults;
mod live;
mod logons;
mod over_limit;
mod random;
mod records;
mod route;
mod states;
mod throttles;
mod transcript;
mod utilities;
