//! The jobs that a remote worker can run.

use crate::atlas::{Describe, DrawPieces};
use crate::cluster::jobs::{FetchShapes, SampleShapes};
use crate::cluster::pass::AssignmentPass;
use crate::data::measures::{Handler, Header, handler};
use crate::data::moments::{Covariance, Scatter, Variances};
use crate::data::reduce::bins::Bin;
use crate::data::subsample::{Count, Draw, Subsample};
use crate::data::{Identify, Part};
use crate::distance::pairwise::{Against, FetchClouds};
use crate::exec::with_threads;
use crate::infer::CostMeter;
use crate::subspace::lines::Slices;
use crate::subspace::moments::Roots;
use crate::transport::entropic::pass::Pass;
use crate::{Error, Measure, Observer, Result, Scaling};

/// Every [`crate::data::measures::Job`] must be listed here.
const HANDLERS: &[Handler] = &[
    handler::<Pass<'static>>(),
    handler::<Roots>(),
    handler::<Slices>(),
    handler::<Scatter>(),
    handler::<Variances>(),
    handler::<Covariance>(),
    handler::<Count>(),
    handler::<Draw>(),
    handler::<Subsample>(),
    handler::<Bin>(),
    handler::<FetchClouds>(),
    handler::<Against>(),
    handler::<Identify>(),
    handler::<DrawPieces>(),
    handler::<Describe>(),
    handler::<CostMeter>(),
    handler::<SampleShapes>(),
    handler::<FetchShapes>(),
    handler::<AssignmentPass>(),
];

/// A worker's side of a [`crate::data::measures::Remote`]. It keeps its part between requests, and with
/// that what jobs have cached.
pub struct Server<'a> {
    measures: &'a [Measure<'a>],
    part: Part<'a>,
    scaling: Option<Scaling>,
}

impl<'a> Server<'a> {
    /// A server for these measures.
    pub fn new(measures: &'a [Measure<'a>]) -> Self {
        Self {
            measures,
            part: Part::new(0, measures.iter().map(Measure::view).collect()),
            scaling: None,
        }
    }

    /// Answers one request of [`crate::Measures::run`].
    pub fn answer(
        &mut self,
        request: &[u8],
        threads: Option<usize>,
        observer: &dyn Observer,
    ) -> Result<Vec<u8>> {
        let (header, job): (Header<'_>, _) = postcard::take_from_bytes(request)?;
        let Some((_, handle)) = HANDLERS.iter().find(|(name, _)| *name == header.job) else {
            return Err(Error::Remote(format!("unknown job {:?}", header.job)));
        };
        if (header.first, &header.scaling) != (self.part.first, &self.scaling) {
            let view = |measure| Measure::scaled(measure, header.scaling.as_ref());
            self.part = Part::new(header.first, self.measures.iter().map(view).collect());
            self.scaling = header.scaling;
        }
        with_threads(threads, || match &header.dropped {
            Some(dropped) => handle(job, &self.part.without(dropped)?, observer),
            None => handle(job, &self.part, observer),
        })
    }
}
