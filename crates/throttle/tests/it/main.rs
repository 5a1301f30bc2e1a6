//! The delay queue, through its public interface.

mod against_a_history;
mod against_a_scan;
mod behaviour;
mod fairness;
mod leases;
mod scan;
