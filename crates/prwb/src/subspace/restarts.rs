//! `n_init`: whole solves from random bases, beside the one that the search leads to.

use serde::{Deserialize, Serialize};

use crate::numeric::random::normal;
use crate::numeric::rng;
use crate::{Options, Result};

/// A start reached the best value if it came within this share of it.
const TIE: f64 = 1e-3;

/// How the starts of a solve fared. The search for a basis counts as the first.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Starts {
    /// The number that were solved.
    pub solved: usize,
    /// The number that reached the best value.
    pub best: usize,
}

impl Starts {
    pub(crate) const ONE: Self = Self { solved: 1, best: 1 };
}

/// The best of `solve` at the options as they are, and from `n_init` − 1 random bases. The starts
/// do not depend on their number, and one must win in both of its `values`, so more never do worse.
pub(crate) fn best_of_starts<T>(
    options: &Options,
    deviations: impl FnOnce() -> Vec<f64>,
    mut solve: impl FnMut(&Options) -> Result<T>,
    values: impl Fn(&T) -> [f64; 2],
) -> Result<(T, Starts)> {
    let mut best = solve(options)?;
    let Some(count) = options.n_init.filter(|&count| count > 1 && !options.fix_basis) else {
        return Ok((best, Starts::ONE));
    };
    let deviations = deviations();
    let Some(dim) = options.subspace_dim(deviations.len()).filter(|&dim| dim < deviations.len())
    else {
        return Ok((best, Starts::ONE));
    };
    let (mut reached, rng) = (vec![values(&best)[1]], &mut rng(options.seed, u64::MAX - 1));
    for start in 1..count {
        let mut basis = normal(deviations.len(), dim, rng);
        if start % 2 == 1 {
            basis.scale_rows(|axis| deviations[axis]);
        }
        let found = solve(&options.clone().basis(basis.orthonormalized()))?;
        let ([own, value], [known, highest]) = (values(&found), values(&best));
        reached.push(value);
        if own >= known && value > highest {
            best = found;
        }
    }
    let highest = values(&best)[1];
    let ties = reached.iter().filter(|&&value| value >= highest - TIE * highest.abs());
    Ok((best, Starts { solved: count, best: ties.count() }))
}
