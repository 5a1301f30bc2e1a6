//! `report.html`: one page, with no script and no link to another file, for a run, a comparison or a sweep.
//!
//! Names come from users' files. maud escapes all text of the page and plotters all text of a chart. Every list and
//! chart has a bound, so the page stays small however large the run, and says what it leaves off.

mod activity;
mod chart;
mod comparison;
mod course;
mod cpu;
mod curves;
mod events;
mod findings;
mod heat_map;
mod logged;
mod page;
mod pressure;
mod response;
mod run;
mod sweep;
mod time_axis;
mod timeline;

pub(crate) use comparison::comparison;
pub(crate) use run::run;
pub(crate) use sweep::sweep;
