//! Batch correction: each sample is moved by the map of its batch's control.

use prwb::infer::Reference;
use prwb::{Matrix, Observer};

use crate::summary::input_size;
use crate::wording::{counted, listed, rounded, shown};
use crate::{DataSet, Result, Summary, View, option, view};

/// The summary names up to this many columns.
const MOST_COLUMNS: usize = 40;

/// The one measure that has this name in the first of the `lists` that knows it.
pub fn source_named(name: &str, lists: &[&[String]]) -> Result<usize> {
    let name_shown = shown(name);
    for list in lists {
        match Vec::from_iter((0..list.len()).filter(|&l| list[l] == name))[..] {
            [] => continue,
            [only] => return Ok(only),
            ref all => refuse!(
                "{} of the barycenter's measures are \"{name_shown}\"; fit it to one control for each batch",
                all.len()
            ),
        }
    }
    match lists.iter().rfind(|list| !list.is_empty()) {
        Some(known) => refuse!(
            "\"{name_shown}\" is not among the barycenter's measures, which are {}",
            listed(known)
        ),
        None => refuse!("the barycenter's measures have no names; give their numbers, from 0"),
    }
}

/// How far some samples were moved.
pub struct Correction {
    /// Each sample's batch.
    pub sources: Vec<String>,
    /// The mean move, with a row per sample and a column per column.
    pub shifts: Matrix,
    /// The root mean square move, likewise.
    pub moves: Matrix,
    /// Each column's standard deviation in the barycenter.
    pub deviations: Vec<f64>,
    /// The measure whose map moves each sample.
    pub(crate) maps: Vec<usize>,
}

impl Correction {
    /// Finds the map of each sample of `data`, whose labels are the batches. Nothing has moved yet.
    pub fn new(reference: &Reference, data: &DataSet) -> Result<Self> {
        let Some(sources) = data.labels.clone() else {
            refuse!([option("source"), " needs a column that gives each sample's batch"]);
        };
        let lists = [&reference.names[..], &reference.labels[..]];
        let find = |(source, name): (&String, &String)| match source.parse() {
            Ok(index) if reference.names.is_empty() => Ok(index),
            _ => source_named(source, &lists).map_err(|error| error.at(shown(name))),
        };
        let maps = sources.iter().zip(&data.names).map(find).collect::<Result<_>>()?;
        let none = Matrix::zeros(sources.len(), data.columns.len());
        Ok(Self {
            sources,
            shifts: none.clone(),
            moves: none,
            deviations: reference.distribution.deviations(),
            maps,
        })
    }

    /// Moves sample `l`, and notes how far.
    pub fn apply(
        &mut self,
        reference: &Reference,
        data: &DataSet,
        l: usize,
        observer: &dyn Observer,
    ) -> Result<Matrix> {
        let measure = &data.measures[l];
        let images = reference.maps.transport(measure, self.maps[l], observer)?;
        for (rows, block) in measure.blocks(0..measure.len()) {
            for ((i, point), mass) in
                rows.clone().zip(block.iter_rows()).zip(&*measure.mass_of(rows))
            {
                for (j, (x, image)) in point.iter().zip(images.row(i)).enumerate() {
                    self.shifts[(l, j)] += mass * (image - x);
                    self.moves[(l, j)] += mass * (image - x).powi(2);
                }
            }
        }
        self.moves.row_mut(l).iter_mut().for_each(|square| *square = square.sqrt());
        Ok(images)
    }

    /// Each column's root mean square move over all the samples.
    pub fn column_moves(&self) -> Vec<f64> {
        let count = self.sources.len() as f64;
        self.moves.transpose().squared_norms().iter().map(|sum| (sum / count).sqrt()).collect()
    }

    /// A move for each column, in that column's standard deviations.
    pub fn relative(&self, moves: &[f64]) -> Vec<f64> {
        moves
            .iter()
            .zip(&self.deviations)
            .map(|(by, sd)| if *sd > 0.0 { by / sd } else { 0.0 })
            .collect()
    }

    pub fn summary(&self, data: &DataSet) -> Summary {
        let batches = std::collections::BTreeSet::from_iter(&self.maps).len();
        let (input, maps) =
            (input_size(&data.sizes(), data.columns.len()), counted(batches, "control"));
        let mut summary = Summary::new(format!("{input} moved by the maps of {maps}"));
        let moves = self.column_moves();
        let relative = self.relative(&moves);
        for j in prwb::numeric::vector::descending(&relative).into_iter().take(MOST_COLUMNS) {
            summary.fact(
                format!("column {}", shown(&data.columns[j])),
                format!("moved by {} ({:.2} sd)", rounded(moves[j]), relative[j]),
            );
        }
        summary.notes.push("A column's move is the root mean square over all the points.".into());
        summary
    }

    pub fn view(&self) -> View {
        view! { shifts: &self.shifts, moves: &self.moves, column_moves: self.column_moves(); sources: self.sources }
    }
}
