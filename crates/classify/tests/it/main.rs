//! Tests of the public interface.

mod criteria;
mod filters;
mod model;
mod plans;
mod relations;
