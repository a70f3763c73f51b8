//! The summaries of a distance, of its growth with the dimension, and of a matrix of distances.

use prwb::{Distance, Kind, Pairwise};

use super::{Summary, input_size, space};
use crate::wording::{counted, rounded, shown};

/// A matrix of more measures is described, not printed.
const MOST_PRINTED: usize = 8;

pub fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Entropic => "entropic",
        Kind::Debiased => "debiased",
        _ => "exact",
    }
}

/// `names` and `sizes` have an entry for each of the two measures, and `columns` one per coordinate.
pub fn distance(
    result: &Distance,
    names: &[String],
    sizes: &[usize],
    columns: &[String],
) -> Summary {
    let [x, y] = [0, 1].map(|l| format!("{} ({})", shown(&names[l]), counted(sizes[l], "point")));
    let mut summary = Summary::new(format!(
        "Distance between {x} and {y}, in {}",
        counted(columns.len(), "column")
    ));
    let space = space(&result.projection);
    summary.fact("distance", format!("{} {space}", rounded(result.distance())));
    let kind =
        if result.kind == Kind::Debiased { "a debiased estimate" } else { kind_name(result.kind) };
    let reg = (result.reg > 0.0).then(|| format!(", at reg {}", rounded(result.reg)));
    summary.fact("cost", format!("{} ({}{})", rounded(result.cost), kind, reg.unwrap_or_default()));
    if let Some(basis) = &result.projection.basis {
        summary.directions(basis, columns);
    }
    summary.trimmed(result.trimmed.as_ref());
    summary.starts(result.starts);
    if !result.converged {
        summary.fact(
            "solver",
            format!("did not converge in {}", counted(result.iterations, "iteration")),
        );
    }
    summary
}

/// The summary of the last of `results`, which are at `dims`, and a bar for the cost of each.
pub fn by_dim(
    results: &[Distance],
    dims: &[usize],
    names: &[String],
    sizes: &[usize],
    columns: &[String],
) -> Summary {
    const BAR: f64 = 30.0;
    let Some(last) = results.last() else { return Summary::default() };
    let mut summary = distance(last, names, sizes, columns);
    let greatest = results.iter().map(|result| result.cost).fold(f64::MIN_POSITIVE, f64::max);
    for (result, dim) in results.iter().zip(dims) {
        let bar = "█".repeat((BAR * result.cost / greatest).round() as usize);
        summary.fact(format!("cost at dim {dim}"), format!("{:<11} {bar}", rounded(result.cost)));
    }
    summary
}

/// `names` and `sizes` have an entry per measure; there are at least two, of dimension `dim`.
pub fn pairwise(result: &Pairwise, names: &[String], sizes: &[usize], dim: usize) -> Summary {
    let mut summary = Summary::new(format!("Distances between {}", input_size(sizes, dim)));
    let distances = &result.distances;
    if names.len() <= MOST_PRINTED {
        let names: Vec<String> = names.iter().map(|name| shown(name)).collect();
        let line = |cell: &dyn Fn(usize) -> String| {
            let padded = |j: usize| format!("{:>1$}", cell(j), names[j].chars().count().max(10));
            (0..names.len()).map(padded).collect::<Vec<_>>().join("  ")
        };
        summary.fact("", line(&|j| names[j].clone()));
        for (i, name) in names.iter().enumerate() {
            summary.fact(name, line(&|j| rounded(distances[(i, j)])));
        }
    } else {
        let pairs = || (0..names.len()).flat_map(|j| (0..j).map(move |i| (i, j)));
        let order =
            |a: &(usize, usize), b: &(usize, usize)| distances[*a].total_cmp(&distances[*b]);
        for (name, pair) in
            [("nearest", pairs().min_by(order)), ("farthest", pairs().max_by(order))]
        {
            let Some((i, j)) = pair else { continue };
            let (x, y) = (shown(&names[i]), shown(&names[j]));
            summary.fact(name, format!("{x} and {y} ({})", rounded(distances[(i, j)])));
        }
        let mean = pairs().map(|pair| distances[pair]).sum::<f64>() / pairs().count() as f64;
        summary.fact("mean", rounded(mean));
    }
    summary.notes.push(format!("The distances are the roots of {} costs.", kind_name(result.kind)));
    summary
}

impl Summary {
    /// Says how many starts reached the best value, if there were several.
    pub(super) fn starts(&mut self, starts: prwb::Starts) {
        if starts.solved > 1 {
            self.fact(
                "starts",
                format!("{} of {} reached the best value", starts.best, starts.solved),
            );
        }
    }
}
