//! How a simulation is carried out.

use std::num::NonZeroUsize;

/// Choices that change a simulation's cost and never its outcome.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Options {
    /// The most threads that run the nodes, including the caller's. `None` goes by the machine's
    /// cores. Threads are used for as long as they are measured to help.
    pub threads: Option<NonZeroUsize>,
    /// Whether to report who waited for and held each throttle's slots.
    pub trace_slots: bool,
    /// Whether to fill [`Totals::awts_close_up`](crate::run::Totals::awts_close_up).
    pub awt_close_up: bool,
}

impl Options {
    /// Uses one thread and traces nothing, which suits running many simulations side by side.
    pub const LEAN: Self =
        Self { threads: Some(NonZeroUsize::MIN), trace_slots: false, awt_close_up: false };
}
