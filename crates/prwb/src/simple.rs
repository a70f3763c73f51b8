//! The three jobs in one call each, for clouds of equal masses in this process.

use crate::barycenter::{Barycenter, Inputs, barycenter_of};
use crate::cluster::{ClusterOptions, Clustering, cluster_of};
use crate::distance::{Distance, distance_of};
use crate::{Error, Measure, Measures, Options, Result, Silent};

/// The distance between two clouds, in the subspace where it is greatest.
pub fn distance<'a, C>(x: C, y: C, options: &Options) -> Result<Distance>
where
    C: TryInto<Measure<'a>, Error = Error>,
{
    distance_of(&x.try_into()?, &y.try_into()?, options, &Silent)
}

/// The average of some clouds, in the subspace where they differ most.
pub fn barycenter<'a>(
    clouds: impl IntoIterator<Item: TryInto<Measure<'a>, Error = Error>>,
    options: &Options,
) -> Result<Barycenter> {
    barycenter_of(&gathered(clouds)?, &Inputs::default(), options, &Silent)
}

/// Divides some clouds into `count` clusters.
pub fn cluster<'a>(
    clouds: impl IntoIterator<Item: TryInto<Measure<'a>, Error = Error>>,
    count: usize,
    options: &ClusterOptions,
) -> Result<Clustering> {
    cluster_of(&gathered(clouds)?, count, options, &Silent)
}

fn gathered<'a>(
    clouds: impl IntoIterator<Item: TryInto<Measure<'a>, Error = Error>>,
) -> Result<Measures<'a>> {
    let one = |(cloud, l): (_, usize)| {
        TryInto::try_into(cloud).map_err(|error: Error| error.at(format_args!("cloud {l}")))
    };
    Measures::from_vec(clouds.into_iter().zip(0..).map(one).collect::<Result<_>>()?)
}
