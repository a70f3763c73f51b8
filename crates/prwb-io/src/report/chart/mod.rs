//! Figures as SVG that stands alone, and tables. All take plain strings, and escape them.

mod axis;
mod bars;
mod canvas;
mod color;
mod density;
mod heat;
mod marks;
mod plot;
mod table;
mod text;

pub use bars::{Bar, bars};
pub use canvas::Figure;
pub use color::{Color, Coloring, dark_theme};
pub use heat::HeatMap;
pub use marks::Dot;
pub use plot::Plot;
pub use table::Table;
pub use text::{beside, brief, escaped, percent, shortened};

pub type Point = [f64; 2];
