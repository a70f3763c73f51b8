//! Overlapping unions of cells at several sizes, so that a population need not fit one border.

use crate::Cloud;
use crate::numeric::squared_distance;

/// The shares of the pool that narrow and broad neighbourhoods hold.
const NARROW: f64 = 0.02;
const BROAD: [f64; 2] = [0.08, 0.25];
/// A cell that lies in this many neighbourhoods of one size is the centre of no other.
const COVER: usize = 2;

/// The cells of each region, and the index of the first broad one.
pub(super) fn regions(cells: &Cloud) -> (Vec<Vec<usize>>, usize) {
    let mut regions = Vec::from_iter((0..cells.len()).map(|cell| vec![cell]));
    regions.extend(neighborhoods(cells, NARROW).into_iter().filter(|region| region.len() > 1));
    let first_broad = regions.len();
    regions.extend(BROAD.iter().flat_map(|&share| neighborhoods(cells, share)));
    (regions, first_broad)
}

fn neighborhoods(cells: &Cloud, share: f64) -> Vec<Vec<usize>> {
    let ordered = |key: &dyn Fn(usize) -> f64| {
        let mut keyed = Vec::from_iter((0..cells.len()).map(|cell| (key(cell), cell)));
        keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
        keyed.into_iter().map(|(_, cell)| cell)
    };
    let (mut covered, mut found) = (vec![0; cells.len()], Vec::new());
    for center in ordered(&|cell| -cells.mass[cell]) {
        if covered[center] >= COVER {
            continue;
        }
        let (from, mut held) = (cells.points.row(center), 0.0);
        let nearest = ordered(&|cell| squared_distance(from, cells.points.row(cell)));
        let mut region = Vec::from_iter(nearest.take_while(|&cell| {
            held += cells.mass[cell];
            held - cells.mass[cell] < share
        }));
        region.sort_unstable();
        if !found.contains(&region) {
            region.iter().for_each(|&cell| covered[cell] += 1);
            found.push(region);
        }
    }
    found
}
