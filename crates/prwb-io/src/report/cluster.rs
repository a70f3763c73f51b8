//! The panels of a clustering.

use std::collections::BTreeMap;

use prwb::numeric::svd::principal;
use prwb::{Candidate, Center, Clustering, Matrix, Measures, Model, Observer, Result};

use super::chart::{self, Color, HeatMap, Plot, Point, brief};
use super::clouds::{View, beyond, directions, frame};
use super::{Naming, Panel, some_of};
use crate::describe::{Description, Feature};
use crate::wording::{counted, shown};

const MOST_ITEMS: usize = 2000;
const MOST_ROWS: usize = 100;
const MOST_TILES: usize = 12;
/// The most classes, and the most clusters, in the table of agreement.
const MOST_CLASSES: usize = 28;

/// A clustering and what is known about it. All lists of items follow the measures.
pub struct Clusters<'a> {
    pub fit: &'a Clustering,
    pub candidates: &'a [Candidate],
    pub descriptions: &'a [Description],
    pub naming: Naming<'a>,
    /// The items' texts, if they are documents.
    pub texts: Option<Vec<&'a str>>,
}

pub fn clusters(
    found: &Clusters<'_>,
    measures: &Measures<'_>,
    observer: &dyn Observer,
) -> Result<Vec<Panel>> {
    let Clusters { fit, naming, .. } = found;
    let mut panels = Vec::from_iter(map(fit, measures, observer)?);
    panels.push(match naming.classes.and_then(|classes| agreement(fit, classes)) {
        Some(panel) => panel,
        None => margins(&fit.assignment.margins),
    });
    panels.push(table(found));
    if found.texts.is_none() {
        panels.extend(centers(&fit.model, naming.columns)?);
    }
    panels.extend(stability(found.candidates, fit.model.centers.len()));
    if fit.history.iter().any(|round| (round.cost - fit.cost).abs() > 1e-6 * fit.cost) {
        let mut plot = Plot::new("round", "mean cost");
        let costs = fit.history.iter().enumerate().map(|(i, round)| [i as f64, round.cost]);
        plot.line(Color::Series(0), costs).whole[0] = true;
        let caption = "The cost can rise while the subspace turns.";
        panels.push(Panel::new("Convergence", caption, plot.figure()));
    }
    Ok(panels)
}

/// The centres of a model, and its directions.
pub fn centers(model: &Model, columns: &[String]) -> Result<Vec<Panel>> {
    let all = Matrix::stack(model.data_dim(), model.centers.iter().map(|center| &center.support));
    let view =
        View::new(model.projection.scaling.as_ref(), model.projection.basis(), columns, &all);
    let frame = frame(&view.place(all));
    let draw = |plot: &mut Plot, c: usize| -> Result<()> {
        let Center { support, mass, .. } = &model.centers[c];
        view.draw(plot, frame, Color::Series(c), view.atoms(support, mass)?);
        plot.key(format!("cluster {c}"), Color::Series(c));
        Ok(())
    };
    let tile = |c: usize| {
        let mut plot = view.plot(frame);
        plot.small = true;
        draw(&mut plot, c).map(|()| plot.figure())
    };
    let count = model.centers.len().min(if view.is_line() { Color::COUNT } else { MOST_TILES });
    let figure = if view.is_line() {
        let mut plot = view.plot(frame);
        (0..count).try_for_each(|c| draw(&mut plot, c))?;
        plot.figure()
    } else {
        chart::tiles((0..count).map(tile).collect::<Result<Vec<_>>>()?)
    };
    let mut caption = format!("Each cluster's barycenter, on the same axes: {}.", view.axes());
    if count < model.centers.len() {
        caption += &format!(" The largest {count} clusters are shown.");
    }
    let panel = Panel::new("The centres", caption, figure);
    let panel = if count > 4 && !view.is_line() { panel.wide() } else { panel };
    Ok([panel]
        .into_iter()
        .chain(model.projection.basis().map(|basis| {
            directions(basis, columns, &[])
                .replacing((1..=basis.cols()).map(|k| format!("direction {k}")))
        }))
        .collect())
}

/// Places the items by their distances to the centres.
fn map(
    fit: &Clustering,
    measures: &Measures<'_>,
    observer: &dyn Observer,
) -> Result<Option<Panel>> {
    let (count, items) = (fit.model.centers.len(), some_of(measures.len(), MOST_ITEMS));
    if count < 2 {
        return Ok(None);
    }
    let distances = match measures.local() {
        Some(all) => {
            let chosen = Measures::from_vec(items.iter().map(|&l| all[l].view()).collect())?;
            fit.model.distances(&chosen, None, observer)?
        }
        None => fit.model.distances(measures, None, observer)?.select_rows(&items),
    };
    let (mut plot, mut caption, places) = if count == 2 {
        let mut plot = Plot::new("distance to centre 0", "distance to centre 1");
        let [low, high] =
            frame(&distances.iter_rows().map(|row| [row[0], row[1]]).collect::<Vec<_>>());
        // Only the part of a line that is inside the axes is drawn, so this one has many points.
        let (near, far) = (low[0].min(low[1]), high[0].max(high[1]));
        plot.dashes(
            Color::Grey,
            (0..=100).map(|i| [near + (far - near) * f64::from(i) / 100.0; 2]),
        );
        (
            plot,
            String::from("Items on the dashed line are as near to one centre as to the other."),
            distances,
        )
    } else {
        let caption = "Items lie close together if their distances to all the centres are alike.";
        (Plot::new("map axis 1", "map axis 2"), caption.into(), flattened(distances))
    };
    let mut members = vec![Vec::<Point>::new(); count];
    for (&l, place) in items.iter().zip(places.iter_rows()) {
        members[fit.assignment.labels[l]].push([place[0], place[1]]);
    }
    let all = members.concat();
    plot.frame(frame(&all));
    caption += &beyond(frame(&all), &all);
    for (c, members) in members.into_iter().enumerate().filter(|(_, members)| !members.is_empty()) {
        if count <= Color::COUNT {
            plot.key(format!("cluster {c}"), Color::Series(c));
        } else if c < MOST_CLASSES {
            let mean =
                |axis: usize| members.iter().map(|at| at[axis]).sum::<f64>() / members.len() as f64;
            plot.tag([mean(0), mean(1)], &c.to_string());
        }
        plot.dots(Color::Series(c), members);
    }
    if items.len() < measures.len() {
        caption += &format!(" {} are drawn, at random.", counted(items.len(), "item"));
    }
    plot.equal = true;
    Ok(Some(Panel::new("A map of the items", caption, plot.figure())))
}

/// The principal plane of the squared distances, once those are centred by row and by column.
/// Centring a row takes out how far its item is from all the centres alike.
fn flattened(mut distances: Matrix) -> Matrix {
    let (rows, cols) = (distances.rows() as f64, distances.cols() as f64);
    for row in distances.iter_rows_mut() {
        let mean = row.iter().map(|d| d * d).sum::<f64>() / cols;
        row.iter_mut().for_each(|d| *d = *d * *d - mean);
    }
    let mean = distances.weighted_sum(&vec![1.0 / rows; distances.rows()]);
    distances.shift_rows(-1.0, &mean);
    distances.times(&principal(&distances, 2).1)
}

fn table(Clusters { descriptions, naming, texts, .. }: &Clusters<'_>) -> Panel {
    let feature = |Feature { name, score }: &Feature| match texts {
        Some(_) => shown(name),
        None => format!("{}\u{a0}{score:+.1}", shown(name)),
    };
    let member = |&l: &usize| match texts {
        Some(texts) => {
            let opening: Vec<&str> = texts[l].split_whitespace().take(30).collect();
            format!("{}: {}", shown(&naming.names[l]), shown(&opening.join(" ")))
        }
        None => shown(&naming.names[l]),
    };
    let row = |(c, cluster): (usize, &Description)| {
        let (most, between) = if texts.is_some() { (3, "\n") } else { (5, ", ") };
        let top: Vec<String> =
            cluster.top.iter().take(if texts.is_some() { 10 } else { 6 }).map(feature).collect();
        let top =
            if top.is_empty() { "no column's mean stands out".into() } else { top.join(", ") };
        let typical =
            cluster.typical.iter().take(most).map(member).collect::<Vec<_>>().join(between);
        let cells =
            [c.to_string(), cluster.size.to_string(), top, typical, brief(cluster.distance)];
        (
            Some(Color::Series(c)),
            cells.into_iter().chain([format!("{:.2}", cluster.margin)]).collect(),
        )
    };
    let top = if texts.is_some() {
        "telling words"
    } else {
        "columns, in standard deviations from the mean"
    };
    let header = ["cluster", "items", top, "most typical", "distance", "margin"];
    let mut caption = String::from(
        "Distance and margin are means. A margin is 0 on a boundary and 1 at the centre.",
    );
    if descriptions.len() > MOST_ROWS {
        caption += &format!(" The largest {MOST_ROWS} clusters are listed.");
    }
    let figure = chart::table(&header, descriptions.iter().enumerate().take(MOST_ROWS).map(row));
    let facts = (0..descriptions.len()).map(|c| format!("cluster {c}"));
    Panel::new("The clusters", caption, figure).wide().replacing(facts)
}

/// How many items of each class are in each cluster.
fn agreement(fit: &Clustering, classes: &[String]) -> Option<Panel> {
    let count = fit.model.centers.len().min(MOST_CLASSES);
    let mut tallies: BTreeMap<&String, Vec<usize>> = BTreeMap::new();
    for (class, &label) in classes.iter().zip(&fit.assignment.labels) {
        if !class.is_empty() && label < count {
            tallies.entry(class).or_insert_with(|| vec![0; count])[label] += 1;
        }
    }
    let is_cut = tallies.len() > MOST_CLASSES || count < fit.model.centers.len();
    let mut rows = Vec::from_iter(tallies);
    rows.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.iter().sum::<usize>()));
    rows.truncate(MOST_CLASSES);
    // Sorting by their main cluster puts agreement on the diagonal.
    rows.sort_by_key(|(_, tally)| (0..count).max_by_key(|&c| tally[c]));
    let values = Matrix::from_fn(rows.len(), count, |i, c| rows[i].1[c] as f64);
    let names: Vec<String> = rows.iter().map(|row| row.0.clone()).collect();
    let columns: Vec<String> = (0..count).map(|c| c.to_string()).collect();
    let map = HeatMap {
        values: &values,
        rows: &names,
        columns: &columns,
        coloring: None,
        counts: true,
        wide: false,
    };
    let cut = if is_cut { " Only the largest of each are shown." } else { "" };
    let caption = format!("The items of each class (row) in each cluster (column).{cut}");
    (!rows.is_empty())
        .then(|| Panel::new("Agreement with the known classes", caption, map.figure()))
}

fn margins(margins: &[f64]) -> Panel {
    let mut plot = Plot::new("margin", "items");
    plot.histogram(Color::Series(0), margins).include([0.0, 0.0]);
    let caption = "An item with a margin near 0 is almost as close to a second centre.";
    Panel::new("How clearly the items belong", caption, plot.figure())
}

fn stability(candidates: &[Candidate], chosen: usize) -> Option<Panel> {
    let best = candidates.iter().find(|candidate| candidate.n_clusters == chosen)?;
    let ends = |c: &Candidate| {
        [c.n_clusters as f64, c.stability - c.stability_error, c.stability + c.stability_error]
    };
    let line =
        |of: fn(&Candidate) -> f64| candidates.iter().map(move |c| [c.n_clusters as f64, of(c)]);
    let mut plot = Plot::new("clusters", "");
    plot.band(Color::Series(0), &candidates.iter().map(ends).collect::<Vec<_>>());
    plot.dashes(Color::Grey, [[chosen as f64, 0.0], [chosen as f64, best.stability.max(1.0)]]);
    plot.line(Color::Series(0), line(|c| c.stability)).key("stability", Color::Series(0));
    plot.line(Color::Series(1), line(|c| c.margin)).key("mean margin", Color::Series(1));
    plot.whole[0] = true;
    let caption = format!(
        "Stability is the AMI with the clusters of resamples, ± its standard error. {chosen} was chosen."
    );
    let facts = candidates.iter().map(|candidate| format!("{} clusters", candidate.n_clusters));
    Some(Panel::new("The number of clusters", caption, plot.figure()).replacing(facts))
}
