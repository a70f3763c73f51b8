//! The search for the basis in which measures differ most: its starts, and the ascent from them on
//! entropic plans and on exact ones.

mod components;
pub(crate) mod entropic;
mod joining;
mod levels;
pub(crate) mod lines;
pub(crate) mod moments;
pub(crate) mod pair;
pub(crate) mod prepared;
pub(crate) mod restarts;
pub(crate) mod search;
pub(crate) mod task;
