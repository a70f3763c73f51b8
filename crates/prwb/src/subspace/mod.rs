//! The search for the basis in which measures differ most: its starts, and the ascent from them on
//! entropic plans and on exact ones.

pub(crate) mod entropic;
mod levels;
pub(crate) mod moments;
pub(crate) mod pair;
pub(crate) mod prepared;
pub(crate) mod task;
