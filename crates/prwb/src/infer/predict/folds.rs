//! Folds that keep each block whole, and spread each group as evenly as that allows.

use rand::seq::SliceRandom;

use crate::infer::design::{Design, members};
use crate::numeric::rng;

const FOLDS: usize = 5;
/// With up to this many samples, chance in the split matters, and it is made this many times.
const FEW: (usize, u64) = (60, 3);

/// The samples to fit, and those that are held out.
pub(super) struct Fold {
    pub fitted: Vec<usize>,
    pub held_out: Vec<usize>,
}

/// The samples that must stay together: each block's, or else each alone.
pub(super) fn inseparable(design: &Design, count: usize) -> Vec<Vec<usize>> {
    design.members().unwrap_or_else(|| (0..count).map(|l| vec![l]).collect())
}

/// The folds of one split or of several. Each sample is held out once in each split.
pub(super) fn folds(design: &Design, seed: u64) -> Vec<Fold> {
    let groups = design.target.groups().1;
    let sizes = Vec::from_iter(members(&groups).iter().map(Vec::len));
    let mut blocks = inseparable(design, groups.len());
    let (count, mut all) = (FOLDS.min(blocks.len()), Vec::new());
    for split in 0..if groups.len() <= FEW.0 { FEW.1 } else { 1 } {
        blocks.shuffle(&mut rng(seed, split));
        blocks.sort_by_key(|block| std::cmp::Reverse(block.len()));
        // Each fold's share of each group, and each sample's fold.
        let (mut shares, mut homes) = (vec![vec![0.0; sizes.len()]; count], vec![0; groups.len()]);
        for block in &blocks {
            let crowding = |fold: usize| {
                let own: f64 = block.iter().map(|&l| shares[fold][groups[l]]).sum();
                own + 1e-6 * shares[fold].iter().sum::<f64>()
            };
            let home = (0..count).min_by(|&a, &b| crowding(a).total_cmp(&crowding(b))).unwrap_or(0);
            for &l in block {
                shares[home][groups[l]] += (sizes[groups[l]] as f64).recip();
                homes[l] = home;
            }
        }
        all.extend((0..count).map(|fold| {
            let (held_out, fitted) = (0..groups.len()).partition(|&l| homes[l] == fold);
            Fold { fitted, held_out }
        }));
    }
    all
}
