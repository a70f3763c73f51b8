//! What a clustering is given.

use super::options::ClusterOptions;
use crate::data::Identity;
use crate::{Measures, Observer};

/// The data and the settings, which no round changes.
#[derive(Clone, Copy)]
pub(super) struct ClusterProblem<'a> {
    pub measures: &'a Measures<'a>,
    pub identities: &'a [Identity],
    pub options: &'a ClusterOptions,
    /// The number of atoms of a centre.
    pub atoms: usize,
    pub observer: &'a dyn Observer,
}
