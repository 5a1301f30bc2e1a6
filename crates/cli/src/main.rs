//! The `ampgate` command.

fn main() {}
