//! The ways in which the labels could have fallen, and the contrast that each gives.

use std::collections::HashMap;

use rand::seq::SliceRandom;

use crate::error::ensure;
use crate::infer::design::{Design, Variable, members};
use crate::numeric::rng;
use crate::numeric::{axpy, dot};
use crate::{Matrix, Result};

/// A vector that has shrunk to this share of its length lay among those that were taken out.
const ALIASED: f64 = 1e-7;

/// Permutations of the samples' labels within their blocks. The first is the true labelling.
pub(super) struct Arrangements {
    blocks: Vec<Vec<usize>>,
    /// Orthonormal rows that span the covariates, within the blocks.
    covariates: Matrix,
    /// Rows that span the target, with the intercept.
    target: Matrix,
    levels: Vec<usize>,
    /// Every arrangement, if there are few enough.
    listed: Option<Vec<Vec<usize>>>,
    count: usize,
    seed: u64,
    /// The number of directions in which samples can vary once blocks and covariates are out.
    pub freedom: usize,
    pub least_p_value: f64,
}

impl Arrangements {
    /// Refuses a design in which the target cannot be told from the blocks or the covariates.
    pub fn new(design: &Design, permutations: usize, seed: u64) -> Result<Self> {
        let (levels, encoded) = (design.target.levels(), design.target.encoded());
        let samples = levels.len();
        let blocks = design.members().unwrap_or_else(|| vec![(0..samples).collect()]);
        let skipped = usize::from(matches!(design.target, Variable::Classes(_)));
        let target = encoded.select_rows(&Vec::from_iter(skipped..encoded.rows()));
        let (named, namings) = counted(&blocks, &levels);
        let mut all = Self {
            freedom: samples - blocks.len(),
            listed: (named <= (permutations + 1) as f64).then(|| listed(&blocks, &levels, seed)),
            count: named.min((permutations + 1) as f64) as usize,
            least_p_value: (namings / named).max(((permutations + 1) as f64).recip()),
            covariates: Matrix::zeros(0, samples),
            blocks,
            target,
            levels,
            seed,
        };
        // Renaming the values of an outcome changes the contrast, unless there are only two.
        if skipped == 0 && members(&all.levels).len() > 2 {
            all.least_p_value = (all.count as f64).recip();
        }
        let what = if skipped == 1 { "groups" } else { "outcome" };
        ensure!(
            all.is_estimable(),
            "the {what} cannot be told from the blocks, since too few blocks hold samples that differ in {what}"
        );
        for (name, covariate) in &design.covariates {
            let added = all.contrasts_of(covariate.encoded());
            let kept = Vec::from_iter(
                (0..added.rows()).filter(|&k| dot(added.row(k), added.row(k)) > 0.0),
            );
            all.covariates = Matrix::stack(samples, [&all.covariates, &added.select_rows(&kept)]);
            all.freedom -= kept.len();
            ensure!(all.is_estimable(), "the {what} cannot be told from covariate {name:?}");
        }
        ensure!(
            all.freedom > all.width(),
            "{samples} samples are too few for this design: none is left to show how samples vary by chance"
        );
        Ok(all)
    }

    fn is_estimable(&self) -> bool {
        self.contrasts_of(self.target.clone()).squared_norms().iter().all(|&square| square > 0.0)
    }

    /// The number of arrangements, the true one included.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn is_complete(&self) -> bool {
        self.listed.is_some()
    }

    /// The number of rows of one arrangement's contrasts.
    pub fn width(&self) -> usize {
        self.target.rows()
    }

    /// For each sample, the sample whose label it takes.
    pub fn order(&self, index: usize) -> Vec<usize> {
        if let Some(listed) = &self.listed {
            return listed[index].clone();
        }
        let (mut order, rng) =
            (Vec::from_iter(0..self.levels.len()), &mut rng(self.seed, index as u64));
        for block in self.blocks.iter().filter(|_| index > 0) {
            let mut shuffled = block.clone();
            shuffled.shuffle(rng);
            block.iter().zip(shuffled).for_each(|(&l, from)| order[l] = from);
        }
        order
    }

    /// Orthonormal rows that span the target under one arrangement.
    pub fn contrasts(&self, index: usize) -> Matrix {
        let order = self.order(index);
        self.contrasts_of(Matrix::from_fn(self.width(), order.len(), |k, l| {
            self.target[(k, order[l])]
        }))
    }

    /// Orthonormal rows that span what blocks and covariates leave of `rows`.
    pub fn contrasts_of(&self, mut rows: Matrix) -> Matrix {
        let squares = rows.squared_norms();
        self.adjust(&mut rows);
        for (row, before) in rows.iter_rows_mut().zip(squares) {
            if dot(row, row) <= ALIASED * ALIASED * before {
                row.fill(0.0);
            }
        }
        let width = rows.rows();
        orthonormalize(&mut rows, width);
        rows
    }

    /// Takes the blocks' means and the covariates' effects out of each row.
    pub fn adjust(&self, rows: &mut Matrix) {
        for row in rows.iter_rows_mut() {
            for block in &self.blocks {
                let mean = block.iter().map(|&l| row[l]).sum::<f64>() / block.len() as f64;
                block.iter().for_each(|&l| row[l] -= mean);
            }
            self.covariates.iter_rows().for_each(|other| axpy(row, -dot(row, other), other));
        }
    }
}

/// Gram and Schmidt's process on each `width` rows in turn. A dependent row becomes zero.
pub(super) fn orthonormalize(rows: &mut Matrix, width: usize) {
    let length = rows.cols();
    for set in rows.data_mut().chunks_mut(width * length) {
        for k in 0..width {
            let (done, rest) = set.split_at_mut(k * length);
            let row = &mut rest[..length];
            let before = dot(row, row).sqrt();
            done.chunks(length).for_each(|other| axpy(row, -dot(row, other), other));
            let after = dot(row, row).sqrt();
            let factor = if after > ALIASED * before { after.recip() } else { 0.0 };
            row.iter_mut().for_each(|x| *x *= factor);
        }
    }
}

/// The number of arrangements, and how many of them differ from any one only in the levels' names.
fn counted(blocks: &[Vec<usize>], levels: &[usize]) -> (f64, f64) {
    let log_factorial = |n: usize| (2..=n).map(|i| (i as f64).ln()).sum::<f64>();
    let mut homes = vec![Vec::new(); members(levels).len()];
    for (b, block) in blocks.iter().enumerate() {
        block.iter().for_each(|&l| homes[levels[l]].push(b));
    }
    let runs = homes.iter().flat_map(|home| home.chunk_by(|a, b| a == b));
    let named = blocks.iter().map(|block| log_factorial(block.len())).sum::<f64>()
        - runs.map(|run| log_factorial(run.len())).sum::<f64>();
    let mut alike: HashMap<&[usize], usize> = HashMap::new();
    homes.iter().for_each(|home| *alike.entry(home).or_default() += 1);
    let namings: f64 = alike.values().map(|&count| log_factorial(count).exp().round()).product();
    (named.exp().round(), namings)
}

/// Every arrangement: the true one, and then the others in random order.
fn listed(blocks: &[Vec<usize>], levels: &[usize], seed: u64) -> Vec<Vec<usize>> {
    let examples = members(levels);
    let (mut current, mut all) = (levels.to_vec(), Vec::new());
    loop {
        all.push(Vec::from_iter(current.iter().map(|&level| examples[level][0])));
        // Like an odometer: a block that is back at its start turns the next.
        let turned = blocks.iter().any(|block| {
            let mut own = Vec::from_iter(block.iter().map(|&l| current[l]));
            next_permutation(&mut own);
            block.iter().zip(own).for_each(|(&l, level)| current[l] = level);
            block.iter().any(|&l| current[l] != levels[l])
        });
        if !turned {
            all[1..].shuffle(&mut rng(seed, 0));
            return all;
        }
    }
}

/// The next in dictionary order, or the first after the last.
fn next_permutation(values: &mut [usize]) {
    let rise = values.windows(2).rposition(|pair| pair[0] < pair[1]);
    if let Some(at) = rise {
        let larger = values.iter().rposition(|&value| value > values[at]);
        values.swap(at, larger.expect("the next value is larger"));
    }
    values[rise.map_or(0, |at| at + 1)..].reverse();
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    proptest::proptest! {
        #[test]
        fn the_list_holds_each_arrangement_once(
            samples in proptest::collection::vec((0..3usize, 0..2usize), 1..8)
        ) {
            let (levels, blocks): (Vec<usize>, Vec<usize>) = samples.into_iter().unzip();
            let blocks = members(&blocks);
            let all = listed(&blocks, &levels, 0);
            let distinct: HashSet<_> = all.iter().collect();
            assert_eq!([all.len(), distinct.len()], [counted(&blocks, &levels).0 as usize; 2]);
            assert!(all[0].iter().enumerate().all(|(l, &from)| levels[from] == levels[l]));
        }
    }

    #[test]
    fn splits_are_counted_without_their_names() {
        let splits = |levels: &[usize]| {
            let (named, namings) = counted(&[(0..levels.len()).collect()], levels);
            named / namings
        };
        let each = [[0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 1, 1], [0, 0, 1, 1, 2, 2]];
        assert_eq!(each.map(|levels| splits(&levels)), [10.0, 15.0, 15.0]);
    }
}
