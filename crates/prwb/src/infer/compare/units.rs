//! The units that a test permutes. They must be exchangeable, in their sizes too: a small sample
//! is noisier than a large one, and its quantiles and correlations are biased.

use crate::atlas::{Cut, Pieces};
use crate::infer::design::{Design, Variable, bands, members};

/// The smallest cloud is cut into at least this many pieces, if it has the points.
const FEWEST_PIECES: usize = 32;
/// All the clouds give at most about this many.
const MOST_PIECES: usize = 512;
/// Sizes are matched between up to this many bands of an outcome, of at least this many samples.
const BANDS: (usize, usize) = (5, 3);

/// Cuts each cloud into pieces of one size, which stand in for the samples that it lacks.
pub(super) fn pseudo_samples(sizes: &[usize], seed: u64) -> Pieces {
    let size = (sizes.iter().min().unwrap_or(&0) / FEWEST_PIECES).max(1);
    let most = (MOST_PIECES / sizes.len()).max(2);
    let cut = |whole: &usize| Cut { count: (whole / size).min(most), size };
    Pieces::new(sizes.iter().map(cut).collect(), seed)
}

/// Thins the samples until, within each block, every group has the same distribution of sizes.
pub(super) fn matched_samples(sizes: &[usize], design: &Design, seed: u64) -> Pieces {
    let groups = match &design.target {
        Variable::Classes(_) => design.target.levels(),
        Variable::Numbers(values) => bands(values, (values.len() / BANDS.1).clamp(2, BANDS.0)),
    };
    let mut matched = sizes.to_vec();
    for mut block in design.members().unwrap_or_else(|| members(&vec![0; sizes.len()])) {
        block.sort_by_key(|&l| (groups[l], sizes[l]));
        let each = Vec::from_iter(block.chunk_by(|&a, &b| groups[a] == groups[b]));
        for own in &each {
            for (rank, &l) in own.iter().enumerate() {
                let peer = |other: &&[usize]| other[(2 * rank + 1) * other.len() / (2 * own.len())];
                matched[l] = each.iter().map(|other| sizes[peer(other)]).fold(sizes[l], usize::min);
            }
        }
    }
    Pieces::thinned(matched, seed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tiny_sample_costs_only_its_peer_any_points() {
        let design = Design::new(Variable::Classes("aaabbb".chars().map(String::from).collect()));
        let matched = matched_samples(&[900, 30, 800, 1000, 700, 600], &design, 0);
        assert_eq!(matched.sizes(), [900, 30, 700, 900, 700, 30]);
    }
}
