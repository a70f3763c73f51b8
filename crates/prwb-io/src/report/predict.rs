//! The panels of a predictor.

use prwb::infer::Predictor;

use super::Panel;
use super::chart::{self, Bar, Color};

const MOST_BARS: usize = 16;

/// The columns that a predictor rests on.
pub fn predictor(model: &Predictor, columns: &[String]) -> Vec<Panel> {
    let mut bars =
        Vec::from_iter(columns.iter().zip(&model.drivers.columns).map(|(name, &value)| Bar {
            name,
            value,
            label: format!("{:.0}%", 100.0 * value),
            color: Color::Series(0),
        }));
    bars.sort_by(|a, b| b.value.total_cmp(&a.value));
    bars.truncate(MOST_BARS);
    let caption = "Each column's share of the variation in the predictions.";
    vec![Panel::new("What the model rests on", caption, chart::bars(&[(String::new(), bars)], &[]))]
}
