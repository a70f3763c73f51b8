//! Fits the maps of some measures onto their barycenter, on a subsample of each.

use rayon::prelude::*;

use super::column::{ColumnMap, Margin};
use super::field::fit_fields;
use super::linear::{Axes, bures_maps, shrink_correlations};
use super::map::{Map, Maps};
use super::quantiles::{Quantiles, levels};
use crate::data::{equal, normalized, positive, some_of, stand_ins_of};
use crate::numeric::{axpy, rng};
use crate::subspace::search::{Effort, screen};
use crate::{Cloud, Matrix, Measures, Observer, Projection, Result};

/// The knots of a column's map.
const KNOTS: usize = 65;
/// A cloud with fewer points is only shifted.
const FEWEST_POINTS: usize = 10;
/// Covariances are matched along at most this many axes, with this many numbers over all measures.
const MOST_AXES: usize = 128;
const AXES_NUMBERS: usize = 1 << 22;
/// A field has at most this many dimensions. In more, anchors lie too far apart.
const FIELD_DIM: usize = 3;

/// What the maps are for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    /// Giving a few hundred atoms their spread.
    Rough,
    Full,
}

impl Detail {
    /// The points to take of each of `count` measures of `d` columns.
    fn points(self, count: usize, d: usize) -> usize {
        match self {
            Self::Rough => (((1 << 20) / d).clamp(2_000, 16_000) / count).max(4 * FEWEST_POINTS),
            Self::Full => ((1 << 24) / (d * count)).clamp(256, 50_000),
        }
    }
}

/// Measures in the data's units, and the weights with which they make up the target.
#[derive(Clone, Copy)]
pub(crate) struct MapProblem<'a> {
    pub measures: &'a Measures<'a>,
    pub weights: &'a [f64],
    /// Transport is in these units, and shapes are matched in this basis.
    pub projection: &'a Projection,
    /// Points with about the target's shape. By default they are the mapped measures'.
    pub guide: Option<&'a Cloud>,
    pub observer: &'a dyn Observer,
}

impl MapProblem<'_> {
    /// The maps, and the pool of the mapped points. Rough maps are of some measures only.
    pub fn fit(&self, detail: Detail) -> Result<(Maps, Cloud)> {
        let (d, observer, rng) = (self.measures.dim(), self.observer, &mut rng(0, 0));
        let chosen = match detail {
            Detail::Rough => {
                some_of(positive(self.weights), (200_000 / (d * d)).clamp(16, 256), rng)
            }
            Detail::Full => Vec::from_iter(0..self.measures.len()),
        };
        let weights = &normalized(
            "weights",
            &Vec::from_iter(chosen.iter().map(|&l| self.weights[l])),
            chosen.len(),
        )?;
        let few =
            stand_ins_of(self.measures, &chosen, detail.points(chosen.len(), d), rng, observer)?;
        let clouds: Vec<Cloud> =
            few.into_par_iter().map(|one| Cloud::of_rows(&one, &one.rows_with_mass())).collect();
        let sizes = Vec::from_iter(clouds.iter().map(Cloud::effective_size));

        let (each, margins) = self.fit_columns(&clouds, weights, &sizes)?;
        let by_columns = |(map, cloud): (&Map, &Cloud)| Cloud {
            points: map.by_columns(&cloud.points),
            mass: cloud.mass.clone(),
        };
        let mut mapped: Vec<Cloud> = each.par_iter().zip(&clouds).map(by_columns).collect();
        let none = Axes { into: Matrix::zeros(d, 0), back: Matrix::zeros(0, d) };
        let (center, fences) = (
            margins.iter().map(|margin| margin.at(0.5)).collect(),
            margins.iter().map(Quantiles::fences).collect(),
        );
        let mut maps = Maps {
            each: each.into_iter().map(Some).collect(),
            center,
            fences,
            axes: none.clone(),
            field_axes: none,
        };
        let pool = maps.fenced_pool(&mapped, weights);
        axpy(&mut maps.center, 1.0, &pool.mean());
        let most = if detail == Detail::Rough && d > MOST_AXES { MOST_AXES / 4 } else { MOST_AXES };
        let most = most.min((AXES_NUMBERS / clouds.len()).isqrt()).max(2);
        maps.axes = Axes::new(self.projection, &margins, || pool.drawn(1000, rng), most);
        self.fit_linear(
            &mut maps,
            &mapped,
            weights,
            &sizes,
            if detail == Detail::Rough { 0.03 } else { 1e-3 },
        )?;

        mapped.par_iter_mut().zip(&clouds).zip(&maps.each).for_each(|((images, cloud), map)| {
            let (map, first) =
                (map.as_ref().expect("every cloud has a map"), std::mem::take(&mut images.points));
            images.points = maps.complete(map, maps.mixing(map).as_ref(), &cloud.points, first);
        });
        if detail == Detail::Rough {
            let mut pool = maps.fenced_pool(&mapped, weights);
            pool.points.shift_rows(1.0, &maps.center);
            return Ok((maps, pool));
        }
        self.fit_shapes(&mut maps, &mapped, weights, &margins)?;
        mapped.par_iter_mut().zip(&clouds).zip(&maps.each).for_each(|((images, cloud), map)| {
            if let Some(map) = map.as_ref().filter(|map| map.field.is_some()) {
                images.points = maps.apply(map, maps.mixing(map).as_ref(), &cloud.points);
            }
        });
        let pool = Cloud::pooled(&mapped, weights);
        Ok((maps, pool.select(&positive(&pool.mass))))
    }

    /// Maps that have only their first step, and the target's margins.
    fn fit_columns(
        &self,
        clouds: &[Cloud],
        weights: &[f64],
        sizes: &[f64],
    ) -> Result<(Vec<Map>, Vec<Quantiles>)> {
        let (levels, d) = (&levels(KNOTS), self.measures.dim());
        let size = weights.iter().zip(sizes).map(|(w, size)| w * w / size).sum::<f64>().recip();
        let means = Matrix::from_rows(d, clouds.iter().map(Cloud::mean));
        let center = means.weighted_sum(weights);
        let column = |j: usize| {
            self.observer.check()?;
            let tables = Vec::from_iter(
                clouds.iter().map(|c| Quantiles::of(&c.points.column(j), &c.mass, levels)),
            );
            let margin = Quantiles::average(tables.iter(), weights);
            let map = |l: usize| {
                if clouds[l].len() < FEWEST_POINTS {
                    return ColumnMap::shift(means[(l, j)], center[j], &margin);
                }
                // A measure's own noise is a part of the target's, and cancels.
                let source = Margin {
                    quantiles: &tables[l],
                    size: sizes[l],
                    share: (1.0 - 2.0 * weights[l]).max(0.0),
                };
                ColumnMap::fit(source, Margin { quantiles: &margin, size, share: 1.0 }, levels)
            };
            Ok((Vec::from_iter((0..clouds.len()).map(map)).into_iter(), margin))
        };
        let columns: Vec<_> = (0..d).into_par_iter().map(column).collect::<Result<_>>()?;
        let (mut columns, margins): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let map = |cloud: &Cloud| Map {
            columns: columns.iter_mut().filter_map(Iterator::next).collect(),
            linear: None,
            field: None,
            is_a_point: cloud.points.iter_rows().all(|row| row == cloud.points.row(0)),
        };
        Ok((clouds.iter().map(map).collect(), margins))
    }

    fn fit_linear(
        &self,
        maps: &mut Maps,
        mapped: &[Cloud],
        weights: &[f64],
        sizes: &[f64],
        tol: f64,
    ) -> Result<()> {
        let large = Vec::from_iter((0..mapped.len()).filter(|&l| mapped[l].len() >= FEWEST_POINTS));
        let of_large = |values: &[f64]| Vec::from_iter(large.iter().map(|&l| values[l]));
        let Ok(weights) = normalized("weights", &of_large(weights), large.len()) else {
            return Ok(());
        };
        let covariance = |&l: &usize| {
            let into = maps.unstretched(maps.each[l].as_ref().expect("every cloud has a map"));
            Cloud {
                points: maps.fenced(&mapped[l].points).times(&into),
                mass: mapped[l].mass.clone(),
            }
            .covariance()
        };
        let mut covariances: Vec<Matrix> = large.par_iter().map(covariance).collect();
        shrink_correlations(&mut covariances, &of_large(sizes));
        for (&l, linear) in
            large.iter().zip(bures_maps(&covariances, &weights, tol, self.observer)?)
        {
            maps.each[l].iter_mut().for_each(|map| map.linear = Some(linear.clone()));
        }
        Ok(())
    }

    /// Adds the fields: in the result's subspace if that is small, or else where the mapped clouds
    /// still differ most.
    fn fit_shapes(
        &self,
        maps: &mut Maps,
        mapped: &[Cloud],
        weights: &[f64],
        margins: &[Quantiles],
    ) -> Result<()> {
        let place = |cloud: &Cloud, axes: &Axes| Cloud {
            points: maps.fenced(&cloud.points).times(&axes.into),
            mass: cloud.mass.clone(),
        };
        let mut axes = maps.axes.clone();
        if margins.len() > FIELD_DIM {
            let basis = match self.projection.basis().filter(|basis| basis.cols() <= FIELD_DIM) {
                Some(basis) => Axes::in_basis(self.projection, basis),
                None => {
                    let placed = Vec::from_iter(mapped.iter().map(|cloud| place(cloud, &axes)));
                    let (dim, equal) = (FIELD_DIM.min(axes.into.cols()), &equal(mapped.len()));
                    let basis = screen(&placed, equal, dim, Effort::Single, 0, self.observer)?
                        .swap_remove(0);
                    Axes { into: axes.into.times(&basis), back: basis.t_times(&axes.back) }
                }
            };
            axes = basis;
        }
        let placed: Vec<Cloud> = mapped.par_iter().map(|cloud| place(cloud, &axes)).collect();
        let guide =
            self.guide.map_or_else(|| Cloud::pooled(&placed, weights), |guide| place(guide, &axes));
        let fields =
            fit_fields(&placed, weights, &guide.drawn(4000, &mut rng(0, 0)), self.observer)?;
        maps.each.iter_mut().flatten().zip(fields).for_each(|(map, field)| map.field = field);
        maps.field_axes = axes;
        Ok(())
    }
}

impl Maps {
    fn fenced_pool(&self, clouds: &[Cloud], weights: &[f64]) -> Cloud {
        let pool = Cloud::pooled(clouds, weights);
        Cloud { points: self.fenced(&pool.points), ..pool }
    }
}
