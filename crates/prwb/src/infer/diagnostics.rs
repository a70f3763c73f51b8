//! All that is checked about one result, as a summary needs it.

use serde::{Deserialize, Serialize};

use super::null_model::{NullLevel, NullModel, Obstacle, Posed};
use super::score::{Norms, Score};
use super::shares::Shares;
use crate::barycenter::{Barycenter, Inputs};
use crate::distance::Distance;
use crate::{Measure, Observer, Options, Projection, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diagnostics {
    /// The chance level, or the reason why there is none.
    pub chance: std::result::Result<NullLevel, Obstacle>,
    pub shares: Shares,
    /// For a barycenter that has a chance level, the score of each cloud.
    pub scores: Option<Vec<Score>>,
}

impl Diagnostics {
    /// `norms` are those of `result`. The other arguments are those that gave `result`.
    pub fn of_barycenter(
        (result, norms): (&Barycenter, &Norms),
        measures: &[Measure<'_>],
        inputs: &Inputs<'_>,
        options: &Options,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let study = NullModel { measures, problem: Posed::Barycenter(inputs), options };
        let chance = chance(&study, &result.projection, observer)?;
        let scores = chance.is_ok().then(|| norms.own().to_vec());
        let measures = &result.all_kept(measures)?;
        Ok(Self { chance, shares: Shares::of_barycenter(result, measures, observer)?, scores })
    }

    /// The other arguments are those that gave `result`.
    pub fn of_distance(
        result: &Distance,
        measures: &[Measure<'_>; 2],
        options: &Options,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let study = NullModel { measures, problem: Posed::Distance, options };
        let chance = chance(&study, &result.projection, observer)?;
        let measures = &[result.kept(0, &measures[0])?, result.kept(1, &measures[1])?];
        Ok(Self { chance, shares: Shares::of_distance(result, measures, observer)?, scores: None })
    }

    /// The scores, each against the other clouds.
    pub fn telling_scores(&self) -> Option<&[Score]> {
        self.scores.as_deref()
    }
}

fn chance(
    study: &NullModel<'_>,
    projection: &Projection,
    observer: &dyn Observer,
) -> Result<std::result::Result<NullLevel, Obstacle>> {
    match study.obstacle() {
        Some(reason) => Ok(Err(reason)),
        None => study.chance(projection, observer).map(Ok),
    }
}
