//! Map-reduce over measures that live in this process or on remote workers.
//!
//! A solver never touches a measure. It sends a [`Job`] to each [`Part`] and combines the outputs,
//! so threads and a cluster run the same loops. A job carries all its state, which lets a lost
//! worker's share be run again anywhere.

use std::any::Any;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::{Error, Measure, Observer, Result, Scaling, Trimmed};

/// Work on one part, whose output is a summary of its measures.
pub trait Job: Serialize + DeserializeOwned + Sync {
    type Output: Serialize + DeserializeOwned + Send;
    /// The name under which workers look this job up.
    const NAME: &'static str;

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Self::Output>;

    /// A smaller job that suffices for the measures in `range`, if there is one.
    fn restricted(&self, _range: Range<usize>) -> Option<Self> {
        None
    }
}

/// Consecutive measures that live in one process.
pub struct Part<'a> {
    /// The index of the first measure among all of them.
    pub first: usize,
    pub measures: Vec<Measure<'a>>,
    cache: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl<'a> Part<'a> {
    pub fn new(first: usize, measures: Vec<Measure<'a>>) -> Self {
        Self { first, measures, cache: Mutex::default() }
    }

    /// `work` on each measure and its index among all of them, in parallel.
    pub fn each<T: Send>(
        &self,
        observer: &dyn Observer,
        work: impl Fn(usize, &Measure<'_>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let one = |(l, measure)| observer.check().and_then(|()| work(self.first + l, measure));
        self.measures.par_iter().enumerate().map(one).collect()
    }

    /// The value of type `T` kept by an earlier job if it is still `valid`, or else a new one.
    /// A job may use this only to save time: a worker can lose it at any moment.
    pub fn cached<T: Any + Send + Sync>(
        &self,
        valid: impl FnOnce(&T) -> bool,
        make: impl FnOnce() -> T,
    ) -> Arc<T> {
        let lock = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = lock().iter().find_map(|value| Arc::clone(value).downcast::<T>().ok());
        if let Some(kept) = kept.filter(|kept| valid(kept)) {
            return kept;
        }
        lock().retain(|value| !value.is::<T>());
        let made = Arc::new(make());
        lock().push(made.clone());
        made
    }

    /// The same points, with what is `dropped` of their masses gone.
    pub(crate) fn without(&self, dropped: &Dropped<'_>) -> Result<Part<'_>> {
        let each = self.measures.par_iter().enumerate().map(|(l, measure)| match dropped {
            Dropped::Farthest(trim) => Ok(measure.core(*trim)),
            Dropped::Shares(shares) => measure.without(&shares[l]),
        });
        Ok(Part::new(self.first, each.collect::<Result<_>>()?))
    }

    fn scaled(&self, scaling: Option<&Scaling>) -> Part<'_> {
        Part::new(self.first, self.measures.iter().map(|m| m.scaled(scaling)).collect())
    }
}

/// The mass that is taken from each of some measures.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Dropped<'a> {
    /// All but the core at this `trim`.
    Farthest(f64),
    /// A share of each point.
    Shares(Cow<'a, [Vec<f64>]>),
}

/// The link to workers that each hold a part.
pub trait Remote: Sync {
    /// Has part `i` answer `requests[i]` by its [`crate::Server`], and returns the replies in order.
    fn exchange(&self, requests: Vec<Vec<u8>>, observer: &dyn Observer) -> Result<Vec<Vec<u8>>>;
}

/// What precedes a job in a request.
#[derive(Serialize, Deserialize)]
pub(crate) struct Header<'a> {
    pub job: String,
    pub first: usize,
    pub scaling: Option<Scaling>,
    pub dropped: Option<Dropped<'a>>,
}

enum Place<'a> {
    Local(Part<'a>),
    Remote {
        link: &'a dyn Remote,
        parts: Vec<Range<usize>>,
        scaling: Option<Scaling>,
        dropped: Option<Dropped<'a>>,
    },
}

/// One or more measures of one dimension, here or on workers.
pub struct Measures<'a> {
    place: Place<'a>,
    sizes: Vec<usize>,
    dim: usize,
}

impl<'a> Measures<'a> {
    /// Measures in this process.
    pub fn new(measures: &'a [Measure<'_>]) -> Result<Self> {
        Self::from_vec(measures.iter().map(Measure::view).collect())
    }

    /// Like [`Self::new`], but takes the measures over.
    pub fn from_vec(measures: Vec<Measure<'a>>) -> Result<Self> {
        let shapes: Vec<_> = measures.iter().map(|m| (m.len(), m.dim())).collect();
        Self::checked(Place::Local(Part::new(0, measures)), &shapes)
    }
}

#[doc(hidden)]
impl<'a> Measures<'a> {
    /// Measures on workers. `shapes[i]` has the (points, dimension) of each measure of part `i`.
    pub fn remote(link: &'a dyn Remote, shapes: &[Vec<(usize, usize)>]) -> Result<Self> {
        let parts = shapes.iter().scan(0, |end, part| {
            *end += part.len();
            Some(*end - part.len()..*end)
        });
        let place = Place::Remote { link, parts: parts.collect(), scaling: None, dropped: None };
        Self::checked(place, &shapes.concat())
    }

    fn checked(place: Place<'a>, shapes: &[(usize, usize)]) -> Result<Self> {
        ensure!(!shapes.is_empty(), "no clouds were given");
        let dim = shapes[0].1;
        for (l, &(_, other)) in shapes.iter().enumerate() {
            ensure!(
                other == dim,
                "cloud {l} has dimension {other}, but cloud 0 has dimension {dim}"
            );
        }
        Ok(Self { place, sizes: shapes.iter().map(|shape| shape.0).collect(), dim })
    }

    /// The number of measures, at least one.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.sizes.len()
    }

    /// The number of points of each measure.
    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The measures, if they are in this process.
    pub fn local(&self) -> Option<&[Measure<'a>]> {
        match &self.place {
            Place::Local(part) => Some(&part.measures),
            Place::Remote { .. } => None,
        }
    }

    /// The measures, or a refusal of `what` if they are on workers.
    pub(crate) fn local_for(&self, what: &'static str) -> Result<&[Measure<'a>]> {
        self.local().ok_or(Error::NeedsLocalClouds(what.into()))
    }

    /// The same measures, read through `scaling`.
    pub fn scaled(&self, scaling: Option<&Scaling>) -> Measures<'_> {
        let place = match &self.place {
            Place::Local(part) => Place::Local(part.scaled(scaling)),
            Place::Remote { link, parts, dropped, .. } => Place::Remote {
                link: *link,
                parts: parts.clone(),
                scaling: scaling.cloned(),
                dropped: dropped.clone(),
            },
        };
        Measures { place, sizes: self.sizes.clone(), dim: self.dim }
    }

    /// The [`Measure::core`] of each.
    pub(crate) fn core(&self, trim: f64) -> Measures<'_> {
        self.without(Dropped::Farthest(trim)).expect("every core has mass")
    }

    /// The measures of a result, with the masses that they kept.
    pub(crate) fn kept<'m>(&'m self, trimmed: Option<&'m Trimmed>) -> Result<Measures<'m>> {
        let Some(Trimmed { left_out, .. }) = trimmed else { return Ok(self.core(0.0)) };
        ensure!(
            left_out.iter().map(Vec::len).eq(self.sizes.iter().copied()),
            "the clouds are not those that this result was computed from"
        );
        self.without(Dropped::Shares(left_out.into()))
    }

    fn without<'m>(&'m self, dropped: Dropped<'m>) -> Result<Measures<'m>> {
        let place = match &self.place {
            Place::Local(part) => Place::Local(part.without(&dropped)?),
            Place::Remote { link, parts, scaling, .. } => {
                let dropped = (!matches!(dropped, Dropped::Farthest(0.0))).then_some(dropped);
                Place::Remote {
                    link: *link,
                    parts: parts.clone(),
                    scaling: scaling.clone(),
                    dropped,
                }
            }
        };
        Ok(Measures { place, sizes: self.sizes.clone(), dim: self.dim })
    }

    /// Runs `job` on every part, and returns the outputs in order.
    pub fn run<J: Job>(&self, job: &J, observer: &dyn Observer) -> Result<Vec<J::Output>> {
        observer.check()?;
        let (link, parts, scaling, dropped) = match &self.place {
            Place::Local(part) => return Ok(vec![job.run(part, observer)?]),
            Place::Remote { link, parts, scaling, dropped } => (link, parts, scaling, dropped),
        };
        let requests = parts.iter().map(|range| {
            let dropped = match dropped {
                Some(Dropped::Shares(all)) => Some(Dropped::Shares(all[range.clone()].into())),
                other => other.clone(),
            };
            let header = Header {
                job: J::NAME.into(),
                first: range.start,
                scaling: scaling.clone(),
                dropped,
            };
            postcard::to_stdvec(&(header, job.restricted(range.clone()).as_ref().unwrap_or(job)))
        });
        let replies = link.exchange(requests.collect::<postcard::Result<_>>()?, observer)?;
        replies.iter().map(|reply| postcard::from_bytes::<Result<J::Output>>(reply)?).collect()
    }
}

impl From<postcard::Error> for Error {
    fn from(cause: postcard::Error) -> Self {
        Self::Remote(format!("unreadable message ({cause}); do all run one version of prwb?"))
    }
}

/// A job's name, and the function that decodes it, runs it and encodes its output.
pub type Handler = (&'static str, fn(&[u8], &Part<'_>, &dyn Observer) -> Result<Vec<u8>>);

/// The handler of one kind of job.
pub const fn handler<J: Job>() -> Handler {
    (J::NAME, |job, part, observer| {
        Ok(postcard::to_stdvec(&postcard::from_bytes::<J>(job)?.run(part, observer))?)
    })
}
