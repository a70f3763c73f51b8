//! Distances between many measures, threaded across the pairs.
//!
//! The measures visit the parts one block at a time, so the same loop runs on remote workers.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::estimate::Kind;
use super::fit::{fit_scaling, for_pairs};
use super::route::{Route, is_small};
use crate::data::{Job, Part};
use crate::error::ensure_fits;
use crate::exec::{Quiet, with_threads};
use crate::subspace::prepared::Prepared;
use crate::transport::exact::Workspace;
use crate::{Cloud, Matrix, Measure, Measures, Observer, Options, Progress, Result};

/// The most coordinates, and the most pairs, in one block that goes to the workers.
const BLOCK_SIZE: usize = 1 << 22;
/// A thread takes up to this many pairs at once.
const RUN: usize = 64;

/// A matrix of distances, which are the roots of the costs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pairwise {
    /// A row for each measure, and a column for each other.
    pub distances: Matrix,
    /// What every cost is. One pair that is too large for an exact cost makes them all debiased.
    pub kind: Kind,
    /// The pairs whose solver stopped short of its tolerance.
    pub unconverged: usize,
}

/// What all the pairs of a matrix share.
#[derive(Clone, Serialize, Deserialize)]
struct Settings {
    options: Options,
    is_small: bool,
    kind: Kind,
}

impl Settings {
    fn new(options: &Options, d: usize, largest_pair: [usize; 2]) -> Result<Self> {
        let (options, is_small) = (for_pairs(options, d)?, is_small(largest_pair));
        Ok(Self { kind: Kind::of(&options, d, is_small), options, is_small })
    }
}

/// The distances between all the measures: symmetric, with a zero diagonal. Each pair has its own
/// subspace, unless the options fix one. Any scaling is fitted to all the measures together.
pub fn pairwise_distances(
    measures: &Measures<'_>,
    options: &Options,
    observer: &dyn Observer,
) -> Result<Pairwise> {
    let (count, mut sizes) = (measures.len(), measures.sizes().to_vec());
    sizes.sort_unstable_by_key(|&size| std::cmp::Reverse(size));
    let each = Settings::new(options, measures.dim(), [sizes[0], sizes[1.min(count - 1)]])?;
    ensure_fits("a distance matrix", count, count)?;
    with_threads(options.threads, || {
        let measures = &measures.scaled(fit_scaling(measures, options, observer)?.as_ref());
        let mut all = match measures.local() {
            Some(local) => {
                let clouds = prepare(local.iter().map(Measure::view).collect(), options.trim);
                compare(&clouds, &clouds, |row| row + 1, &each, observer)?
            }
            None => by_blocks(measures, &each, observer)?,
        };
        for i in 0..count {
            (0..i).for_each(|j| all.distances[(i, j)] = all.distances[(j, i)]);
        }
        Ok(all)
    })
}

/// The distance from each of `rows` to each of `columns`. Any scaling is fitted to the
/// columns alone, so that no row depends on another. An error counts the clouds through both.
pub fn distances_between(
    rows: &[Measure<'_>],
    columns: &[Measure<'_>],
    options: &Options,
    observer: &dyn Observer,
) -> Result<Pairwise> {
    let all = Measures::from_vec(
        rows.iter().map(Measure::view).chain(columns.iter().map(Measure::view)).collect(),
    )?;
    let largest = [rows, columns].map(|all| all.iter().map(Measure::len).max().unwrap_or(0));
    let each = Settings::new(options, all.dim(), largest)?;
    ensure_fits("a distance matrix", rows.len(), columns.len())?;
    with_threads(options.threads, || {
        let scaling = fit_scaling(&Measures::new(columns)?, options, observer)?;
        let rows = prepare(rows.iter().map(|m| m.scaled(scaling.as_ref())).collect(), options.trim);
        let columns =
            prepare(columns.iter().map(|m| m.scaled(scaling.as_ref())).collect(), options.trim);
        compare(&rows, &columns, |_| 0, &each, observer)
    })
}

fn prepare(measures: Vec<Measure<'_>>, trim: f64) -> Vec<Prepared<'_>> {
    measures.into_par_iter().map(|measure| Prepared::trimmed(measure, trim)).collect()
}

/// Compares each row with the columns from `first(row)` on, and leaves the other entries zero.
fn compare(
    rows: &[Prepared<'_>],
    columns: &[Prepared<'_>],
    first: impl Fn(usize) -> usize + Sync,
    Settings { options, is_small, kind }: &Settings,
    observer: &dyn Observer,
) -> Result<Pairwise> {
    let first = |row| first(row).min(columns.len());
    let total: usize = (0..rows.len()).map(|row| columns.len() - first(row)).sum();
    let run = (total / (64 * rayon::current_num_threads())).clamp(1, RUN);
    let (done, quiet) = (AtomicUsize::new(0), Quiet(observer));
    let mut distances = Matrix::zeros(rows.len(), columns.len());
    // Pairs differ too much in cost to be shared out in advance.
    let runs = distances.iter_rows_mut().enumerate().flat_map(|(row, entries)| {
        let runs = entries[first(row)..].chunks_mut(run).zip(columns[first(row)..].chunks(run));
        runs.map(move |(entries, others)| (&rows[row], others, entries))
    });
    let tallies = runs.par_bridge().try_fold(
        || (Workspace::new(), 0),
        |(mut workspace, mut tally), (cloud, others, entries)| {
            for (other, entry) in others.iter().zip(entries) {
                observer.check()?;
                let (x, y) = if cloud.comes_after(other) { (other, cloud) } else { (cloud, other) };
                let found = Route {
                    x,
                    y,
                    options,
                    is_small: *is_small,
                    workspace: &mut workspace,
                    observer: &quiet,
                }
                .solve(None)?;
                *entry = found.cost.sqrt();

                tally += usize::from(!found.converged);
            }
            let done = done.fetch_add(others.len(), Ordering::Relaxed) + others.len();
            observer.report(Progress::counting("comparing", done, Some(total)));
            Ok((workspace, tally))
        },
    );
    let unconverged = tallies.map(|state| state.map(|(_, tally)| tally)).sum::<Result<usize>>()?;
    Ok(Pairwise { distances, kind: *kind, unconverged })
}

/// The upper triangle, for measures on workers.
fn by_blocks(
    measures: &Measures<'_>,
    settings: &Settings,
    observer: &dyn Observer,
) -> Result<Pairwise> {
    let count = measures.len();
    let mut all =
        Pairwise { distances: Matrix::zeros(count, count), kind: settings.kind, unconverged: 0 };
    let mut first = 0;
    while first < count {
        let filled = measures.sizes()[first..].iter().scan(0, |size, len| {
            *size += count.max(len * measures.dim());
            Some(*size)
        });
        let end = first + filled.take_while(|&size| size <= BLOCK_SIZE).count().max(1);
        let block = measures.run(&FetchClouds(first..end), observer)?.concat();
        let mut column = 0;
        for part in measures.run(&Against { first, block, settings: settings.clone() }, observer)? {
            for (row, entries) in (first..end).zip(part.distances.iter_rows()) {
                all.distances.row_mut(row)[column..][..entries.len()].copy_from_slice(entries);
            }
            column += part.distances.cols();
            all.unconverged += part.unconverged;
        }
        first = end;
        observer.report(Progress::counting("comparing", end, Some(count)));
    }
    Ok(all)
}

/// The points and masses of a range of the measures.
#[derive(Serialize, Deserialize)]
pub(crate) struct FetchClouds(Range<usize>);

impl Job for FetchClouds {
    type Output = Vec<Cloud>;
    const NAME: &'static str = "fetch-measures";

    fn run(&self, part: &Part<'_>, _: &dyn Observer) -> Result<Self::Output> {
        let wanted = part.measures.iter().zip(part.first..).filter(|(_, l)| self.0.contains(l));
        Ok(wanted
            .map(|(measure, _)| Cloud { points: measure.points(), mass: measure.mass().into() })
            .collect())
    }
}

/// The distances from each measure of a block to the later measures of a part.
#[derive(Serialize, Deserialize)]
pub(crate) struct Against {
    first: usize,
    block: Vec<Cloud>,
    settings: Settings,
}

impl Job for Against {
    type Output = Pairwise;
    const NAME: &'static str = "distances";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Pairwise> {
        let block = self.block.iter().map(Cloud::measure);
        let rows = prepare(block.collect::<Result<_>>()?, self.settings.options.trim);
        let columns =
            prepare(part.measures.iter().map(Measure::view).collect(), self.settings.options.trim);
        let first = |row: usize| (self.first + row + 1).saturating_sub(part.first);
        compare(&rows, &columns, first, &self.settings, observer)
    }
}
