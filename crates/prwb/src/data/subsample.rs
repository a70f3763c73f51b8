//! Subsamples of measures: stratified draws along their mass, and even choices among their points.

use rand::Rng as _;
use rand::seq::index;
use serde::{Deserialize, Serialize};

use super::measures::{Job, Part};
use crate::numeric::random::locate;
use crate::numeric::{Rng, median, random, rng, squared_distance};
use crate::{Cloud, Matrix, Measure, Measures, Observer, Result};

/// Up to `most` of the `items`, chosen evenly at random, in their own order.
pub fn some_of(items: Vec<usize>, most: usize, rng: &mut Rng) -> Vec<usize> {
    if items.len() <= most {
        return items;
    }
    let mut chosen = Vec::from_iter(index::sample(rng, items.len(), most).iter().map(|i| items[i]));
    chosen.sort_unstable();
    chosen
}

/// Up to `most` of a measure's points, each as likely as any other. A test needs that, where a
/// solver needs a [`stand_in`].
pub fn drawn_evenly(measure: &Measure<'_>, most: usize, rng: &mut Rng) -> Cloud {
    Cloud::of_rows(measure, &some_of(measure.rows_with_mass(), most, rng))
}

/// The points of a measure at `positions` along its mass.
pub fn points_at(measure: &Measure<'_>, positions: &[f64]) -> Matrix {
    measure.select(locate(&measure.mass(), positions).map(|(index, _)| index))
}

/// `counts[l]` draws from each measure.
pub fn drawn(
    measures: &Measures<'_>,
    counts: &[usize],
    rng: &mut Rng,
    observer: &dyn Observer,
) -> Result<Vec<Matrix>> {
    let each = counts.iter().map(|&count| random::positions(count, rng)).collect();
    Ok(measures.run(&Draw(each), observer)?.concat())
}

/// `count` draws from the weighted pool of the measures, each measure centred and projected.
pub fn pooled(
    measures: &Measures<'_>,
    weights: &[f64],
    means: &Matrix,
    basis: Option<&Matrix>,
    positions: &[f64],
    observer: &dyn Observer,
) -> Result<Matrix> {
    let mut each = vec![Vec::new(); measures.len()];
    locate(weights, positions).for_each(|(l, position)| each[l].push(position));
    let mut draws = measures.run(&Draw(each), observer)?.concat();
    draws.iter_mut().zip(means.iter_rows()).for_each(|(draws, mean)| draws.shift_rows(-1.0, mean));
    let mut draws = Vec::from_iter(draws.into_iter().map(|draws| draws.onto(basis)));
    // Far points take a cloud's mean away from all its others, which must still meet the rest.
    let offsets = Matrix::from_rows(draws[0].cols(), draws.iter().map(bulk_offset));
    let common = offsets.weighted_sum(weights);
    for (draws, offset) in draws.iter_mut().zip(offsets.iter_rows()) {
        draws.shift_rows(-1.0, offset);
        draws.shift_rows(1.0, &common);
    }
    Ok(Matrix::stack(common.len(), &draws))
}

/// On each axis, the median of centred points if most of them lie far to one side, or else zero.
fn bulk_offset(points: &Matrix) -> Vec<f64> {
    const FAR: f64 = 10.0;
    let offset = |axis: usize| {
        let middle = median(points.column(axis));
        let spread = median(points.iter_rows().map(|point| (point[axis] - middle).abs()).collect());
        if middle.abs() > FAR * spread && spread > 0.0 { middle } else { 0.0 }
    };
    (0..points.cols()).map(|axis| if points.rows() >= 8 { offset(axis) } else { 0.0 }).collect()
}

/// At most `size` points that stand in for a measure.
pub fn stand_in(measure: &Measure<'_>, size: usize, rng: &mut Rng) -> Result<Measure<'static>> {
    let (rows, mass) = match measure.len() > size {
        true => stand_in_rows(measure, size, rng),
        false => ((0..measure.len()).collect(), measure.mass().into_owned()),
    };
    let blocks = rows.chunks(64).map(|rows| measure.select(rows.iter().copied()));
    measure.in_own_precision(blocks.flat_map(Matrix::into_data), &mass)
}

/// Points that hold much of the variance are all kept, with their own masses. A draw would miss
/// such a point or give it many times its mass, and either would turn the basis.
fn stand_in_rows(measure: &Measure<'_>, size: usize, rng: &mut Rng) -> (Vec<usize>, Vec<f64>) {
    let (mean, mut rest) = (measure.mean(), measure.mass().into_owned());
    let mut shares = Vec::with_capacity(measure.len());
    for (rows, block) in measure.blocks(0..measure.len()) {
        shares.extend(
            block.iter_rows().zip(&rest[rows]).map(|(x, p)| p * squared_distance(x, &mean)),
        );
    }
    let much = 2.0 * shares.iter().sum::<f64>() / size as f64;
    let mut rows: Vec<usize> = (0..measure.len()).filter(|&i| shares[i] > much).collect();
    let mut mass: Vec<f64> = rows.iter().map(|&i| std::mem::take(&mut rest[i])).collect();

    let (left, draws) = (rest.iter().sum::<f64>(), size - rows.len());
    if left > 1e-200 {
        rest.iter_mut().for_each(|p| *p /= left);
        rows.extend(locate(&rest, &random::positions(draws, rng)).map(|(index, _)| index));
        mass.resize(size, left / draws as f64);
    }
    (rows, mass)
}

/// A [`stand_in`] for each measure, in this process.
pub fn stand_ins(
    measures: &Measures<'_>,
    size: usize,
    rng: &mut Rng,
    observer: &dyn Observer,
) -> Result<Vec<Measure<'static>>> {
    stand_ins_of(measures, &Vec::from_iter(0..measures.len()), size, rng, observer)
}

/// The same for the `chosen` measures, which are in rising order.
pub fn stand_ins_of(
    measures: &Measures<'_>,
    chosen: &[usize],
    size: usize,
    rng: &mut Rng,
    observer: &dyn Observer,
) -> Result<Vec<Measure<'static>>> {
    let job = Subsample { chosen: chosen.into(), size, seed: rng.random() };
    Ok(measures.run(&job, observer)?.into_iter().flatten().flatten().collect())
}

/// The points of each measure at given positions.
#[derive(Serialize, Deserialize)]
pub(crate) struct Draw(Vec<Vec<f64>>);

impl Job for Draw {
    type Output = Vec<Matrix>;
    const NAME: &'static str = "draw";

    fn run(&self, part: &Part<'_>, _: &dyn Observer) -> Result<Vec<Matrix>> {
        Ok(part
            .measures
            .iter()
            .zip(&self.0[part.first..])
            .map(|(m, at)| points_at(m, at))
            .collect())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Subsample {
    chosen: Vec<usize>,
    size: usize,
    seed: u64,
}

impl Job for Subsample {
    type Output = Vec<Option<Measure<'static>>>;
    const NAME: &'static str = "subsample";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Self::Output> {
        part.each(observer, |l, measure| {
            let chosen = self.chosen.binary_search(&l).ok();
            chosen.map(|_| stand_in(measure, self.size, &mut rng(self.seed, l as u64))).transpose()
        })
    }
}

/// How many points of each measure have any mass.
#[derive(Serialize, Deserialize)]
pub(crate) struct Count;

impl Job for Count {
    type Output = Vec<usize>;
    const NAME: &'static str = "count";

    fn run(&self, part: &Part<'_>, _: &dyn Observer) -> Result<Vec<usize>> {
        Ok(part.measures.iter().map(Measure::size).collect())
    }
}
