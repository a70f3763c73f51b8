//! Tells equal measures from distinct ones, by a hash that every release computes alike.

use serde::{Deserialize, Serialize};

use super::measures::{Job, Part};
use crate::{Measure, Observer, Result};

/// Each measure's [`Identity`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Identify;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Identity {
    /// Equal for equal measures, whatever the order of their points and however they repeat.
    pub fingerprint: u64,
    /// The number of points that have mass.
    pub size: usize,
    /// Whether those masses are equal, as those of draws from a distribution are.
    pub is_even: bool,
}

impl Job for Identify {
    type Output = Vec<Identity>;
    const NAME: &'static str = "identify";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Self::Output> {
        part.each(observer, |_, measure| Ok(identify(measure)))
    }
}

/// The fingerprint is the mean of a hash of the points, rounded so that their order is forgotten.
fn identify(measure: &Measure<'_>) -> Identity {
    let (mut sums, mut size) = ([0.0; 2], 0);
    for (rows, block) in measure.blocks(0..measure.len()) {
        for (point, &mass) in block.iter_rows().zip(&*measure.mass_of(rows)) {
            let hash = point.iter().fold(0, |hash, x| mixed(hash ^ (x + 0.0).to_bits()));
            sums[0] += mass * f64::from(hash as u32);
            sums[1] += mass * f64::from((hash >> 32) as u32);
            size += usize::from(mass > 0.0);
        }
    }
    // An irrational factor keeps simple masses from landing on a half, where rounding could differ.
    let [low, high] = sums.map(|sum| (sum * std::f64::consts::FRAC_PI_4).round() as u64);
    let is_even = measure.is_uniform()
        || measure.mass().iter().all(|&p| p == 0.0 || (p * size as f64 - 1.0).abs() < 1e-9);
    Identity { fingerprint: low | (high << 32), size, is_even }
}

/// One step of the SplitMix64 generator.
fn mixed(state: u64) -> u64 {
    let x = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}
