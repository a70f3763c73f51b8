//! The summary of a barycenter.

use prwb::{Barycenter, Stop};

use super::{Summary, direction, input_size, space};
use crate::wording::{counted, rounded, shown};

/// The measures farthest from the barycenter are named, up to this many.
const MOST_MEASURES: usize = 5;

/// `names` and `sizes` have an entry per measure, and `columns` one per coordinate.
pub fn barycenter(
    result: &Barycenter,
    names: &[String],
    sizes: &[usize],
    columns: &[String],
) -> Summary {
    let mut summary = Summary::new(format!("Barycenter of {}", input_size(sizes, columns.len())));
    let mut order: Vec<usize> = (0..names.len()).collect();
    order.sort_by(|&a, &b| result.costs[b].total_cmp(&result.costs[a]));
    order.truncate(MOST_MEASURES);
    let cost = format!("{} {}", rounded(result.cost), space(&result.projection));
    if let Some(each) = result.per_measure.as_ref() {
        summary.fact("cost", format!("{cost}, with a basis per measure"));
        summary
            .fact("relaxed", format!("{} with one shared basis", rounded(each.relaxed_objective)));
        for &l in &order {
            let Some(basis) = &each.distances[l].projection.basis else { continue };
            summary.fact(
                format!("direction 1 of {}", shown(&names[l])),
                direction(&basis.column(0), columns),
            );
        }
    } else {
        summary.fact("cost", cost);
        shared_directions(&mut summary, result, columns);
    }
    let entry =
        |&l: &usize| format!("{} ({})", shown(&names[l]), rounded(result.costs[l].max(0.0).sqrt()));
    summary.fact("farthest", order.iter().map(entry).collect::<Vec<_>>().join(", "));
    summary.trimmed(result.trimmed.as_ref());
    let kept = result
        .spread_kept
        .map(|share| format!(", which keep {:.0}% of a typical cloud's variance", 100.0 * share));
    summary.fact("support", counted(result.mass.len(), "atom") + &kept.unwrap_or_default());
    summary.starts(result.starts);
    let iterations = counted(result.iterations(), "iteration");
    let state = match result.stop {
        Stop::Converged => "converged in",
        Stop::Plateau => "converged to a plateau in",
        _ => "did not converge in",
    };
    summary.fact("solver", format!("{state} {iterations}, at reg {}", rounded(result.reg)));
    summary
}

/// Adds the directions, each with its share of the cost.
fn shared_directions(summary: &mut Summary, result: &Barycenter, columns: &[String]) {
    let Some(basis) = &result.projection.basis else { return };
    let (first, total) = (summary.facts.len(), result.direction_costs.iter().sum::<f64>());
    summary.directions(basis, columns);
    if basis.cols() > 1 && total > 0.0 {
        for ((_, text), cost) in summary.facts[first..].iter_mut().zip(&result.direction_costs) {
            *text += &format!(" ({:.0}% of the cost)", 100.0 * cost / total);
        }
    }
}

/// Why the solver stopped short, and what to do. `spell` writes an option as the caller takes it.
pub fn barycenter_warning(result: &Barycenter, spell: impl Fn(&str) -> String) -> Option<String> {
    let (iterations, tol) = (counted(result.iterations(), "iteration"), spell("tol"));
    let reason = match result.stop {
        Stop::Converged | Stop::Plateau => return None,
        Stop::Stalled => format!("it stalled after {iterations}; raise {tol}"),
        _ => {
            format!(
                "it stopped at {iterations}; raise {}, {tol} or {}",
                spell("max_iter"),
                spell("reg")
            )
        }
    };
    Some(format!("the barycenter did not converge: {reason}"))
}
