//! Gradients through standardising and whitening, which are themselves fitted to the points.

use super::moments::WHITENING_FLOOR;
use crate::data::{as_measures, within_covariance};
use crate::{Cloud, Matrix, Measure, Measures, Observer, Result, Scaling};

impl Scaling {
    /// Turns `gradients` in the scaled points of `measures` into gradients in the data's units.
    /// The other arguments are those that the map was fitted with. The function must not change
    /// when all the points move together.
    pub(crate) fn pull_back(
        &self,
        gradients: &mut [Matrix],
        measures: &[Measure<'_>],
        (weights, trim): (&[f64], f64),
        observer: &dyn Observer,
    ) -> Result<()> {
        let standardizing = Self { whitening: None, ..self.clone() };
        let rough = Self::fit(&Measures::new(measures)?, weights, trim > 0.0, false, observer)?;
        let standardized = |measure: &Measure<'_>| Cloud {
            points: standardizing.apply(measure.points()),
            mass: measure.scaled(rough.as_ref()).core(trim).mass().into_owned(),
        };
        let clouds: Vec<Cloud> = measures.iter().map(standardized).collect();
        if let Some((whitening, _)) = self.whitening.as_deref() {
            let covariance = within_covariance(&as_measures(&clouds)?, weights, None, observer)?;
            let in_covariance = through_whitening(&covariance, &moment(&clouds, gradients));
            for ((gradient, cloud), weight) in gradients.iter_mut().zip(&clouds).zip(weights) {
                let mut centered = cloud.clone();
                centered.center();
                centered.points.scale_rows(|i| cloud.mass[i]);
                *gradient = gradient.times(whitening);
                gradient.add_scaled(2.0 * weight, &centered.points.times(&in_covariance));
            }
        }
        // A point that moves outward raises its column's deviation, which shrinks that column in all.
        let mut stretch = vec![0.0; self.scale.len()];
        for (gradient, cloud) in gradients.iter().zip(&clouds) {
            for (row, point) in gradient.iter_rows().zip(cloud.points.iter_rows()) {
                (0..row.len()).for_each(|a| stretch[a] += row[a] * point[a]);
            }
        }
        for ((gradient, cloud), weight) in gradients.iter_mut().zip(&clouds).zip(weights) {
            for ((row, point), p) in
                gradient.iter_rows_mut().zip(cloud.points.iter_rows()).zip(&cloud.mass)
            {
                for a in 0..row.len() {
                    row[a] = (row[a] - weight * p * point[a] * stretch[a]) / self.scale[a];
                }
            }
        }
        Ok(())
    }
}

/// The gradient in the whitening matrix: the sum of each point times its gradient.
fn moment(clouds: &[Cloud], gradients: &[Matrix]) -> Matrix {
    let mut sum = Matrix::zeros(clouds[0].dim(), clouds[0].dim());
    clouds.iter().zip(gradients).for_each(|(x, g)| sum.add_scaled(1.0, &x.points.t_times(g)));
    sum
}

/// The gradient in a `covariance`, from the `gradient` in its inverse root (Daleckii and Krein).
fn through_whitening(covariance: &Matrix, gradient: &Matrix) -> Matrix {
    let (variances, axes) = covariance.eigen();
    let turned = axes.t_times(&gradient.times(&axes));
    let entry = |i: usize, j: usize| {
        let [a, b] = [i, j].map(|k| variances[k].max(WHITENING_FLOOR));
        let above_floor = match a.min(b) > WHITENING_FLOOR {
            true => 1.0,
            false if a == b => 0.0,
            false => (a - b) / (variances[i] - variances[j]),
        };
        let divided_difference = -above_floor / ((a * b).sqrt() * (a.sqrt() + b.sqrt()));
        0.5 * (turned[(i, j)] + turned[(j, i)]) * divided_difference
    };
    axes.times(&Matrix::from_fn(axes.rows(), axes.cols(), entry)).times_t(&axes)
}
