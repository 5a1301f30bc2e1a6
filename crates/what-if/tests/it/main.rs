//! The questions, asked of whole simulations.

mod replay;
