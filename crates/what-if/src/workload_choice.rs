//! This file is empty, and goes with its line in lib.rs.
