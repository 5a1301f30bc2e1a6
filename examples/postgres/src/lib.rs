//! The workload manager in front of a real PostgreSQL.
//!
//! - A [`Connection`] plans each statement, has the manager admit it, and watches it run.
//! - [`Server`] is a throwaway server for the demonstration and the tests.

mod connection;
mod plan;
mod server;

pub use connection::{Connection, Error, Gateway};
pub use server::Server;
