//! The questions, asked of whole simulations.

mod compare;
mod explain;
mod inspect;
mod replay;
mod rules_text;
mod scenarios;
mod sweep;
mod tune;
