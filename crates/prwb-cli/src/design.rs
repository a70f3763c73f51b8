//! The arguments that say what is known of each sample, and the design that they give.

use std::collections::BTreeSet;

use clap::Args;
use prwb::Observer;
use prwb::infer::{Design, Variable};
use prwb_io::read::read_labels;
use prwb_io::wording::{listed, shown};
use prwb_io::{DataSet, ReadOptions, Result, invalid};

use crate::input::InputArgs;

#[derive(Args)]
#[command(next_help_heading = "Design (columns of the label file, or else of the input)")]
pub struct DesignArgs {
    /// A number for each sample, such as a dose, in place of --label
    #[arg(long, value_name = "COLUMN", conflicts_with_all = ["label", "only"])]
    outcome: Option<String>,
    /// Each sample's pair, donor or batch
    #[arg(long, value_name = "COLUMN")]
    block: Option<String>,
    /// The classes to keep [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    only: Vec<String>,
}

impl DesignArgs {
    /// The input, with the options that read it and its design. With no labels, each measure is
    /// its own class.
    pub fn read(
        &self,
        input: &InputArgs,
        covariates: &[String],
        observer: &dyn Observer,
    ) -> Result<(DataSet, ReadOptions, Design)> {
        let mut options = input.options();
        options.label = self.outcome.clone().or(options.label);
        if options.label_file.is_none() {
            let own = self.block.iter().chain(covariates);
            options
                .exclude
                .extend(own.filter(|&name| Some(name) != options.group.as_ref()).cloned());
        }
        let mut data = prwb_io::read(&input.inputs, &options, observer)?;
        let kept = self.keep(&mut data)?;
        let column = |name: &String| {
            let mut asking = ReadOptions { label: Some(name.clone()), ..options.clone() };
            if let Some(path) = &options.label_file {
                return read_labels(path, &data.names, &asking);
            }
            asking.exclude.retain(|other| other != name);
            asking.exclude.extend(options.label.clone());
            Ok(those(
                prwb_io::read(&input.inputs, &asking, observer)?.labels.unwrap_or_default(),
                &kept,
            ))
        };

        let labels = data.labels.clone().unwrap_or_else(|| data.names.clone());
        let mut design = Design::new(match (&self.outcome, numbers(&labels)) {
            (None, _) => Variable::Classes(labels),
            (Some(_), Ok(values)) => Variable::Numbers(values),
            (Some(_), Err(l)) => {
                let (name, text) = (shown(&data.names[l]), shown(&labels[l]));
                return Err(invalid(format!(
                    "--outcome: \"{name}\" has \"{text}\", which is not a number"
                )));
            }
        });
        design.blocks = self.block.as_ref().map(column).transpose()?;
        for name in covariates {
            design.covariates.push((name.clone(), covariate(name, column(name)?, &data.names)?));
        }
        Ok((data, options, design))
    }

    /// Keeps the measures of the classes that `--only` names, and says which those were.
    fn keep(&self, data: &mut DataSet) -> Result<Vec<bool>> {
        let labels = data.labels.as_ref().unwrap_or(&data.names);
        if let Some(unknown) = self.only.iter().find(|name| !labels.contains(name)) {
            let (unknown, known) =
                (shown(unknown), listed(&Vec::from_iter(BTreeSet::from_iter(labels))));
            return Err(invalid(format!("--only: \"{unknown}\" is not among {known}")));
        }
        let kept = Vec::from_iter(
            labels.iter().map(|label| self.only.is_empty() || self.only.contains(label)),
        );
        data.measures = those(std::mem::take(&mut data.measures), &kept);
        data.names = those(std::mem::take(&mut data.names), &kept);
        data.labels = data.labels.take().map(|labels| those(labels, &kept));
        Ok(kept)
    }
}

fn those<T>(items: Vec<T>, kept: &[bool]) -> Vec<T> {
    items.into_iter().zip(kept).filter_map(|(item, &kept)| kept.then_some(item)).collect()
}

fn number(text: &str) -> Option<f64> {
    text.trim().replace(',', ".").parse().ok().filter(|value: &f64| value.is_finite())
}

/// The numbers that the texts are, or the place of the first that is none.
fn numbers(texts: &[String]) -> std::result::Result<Vec<f64>, usize> {
    texts.iter().enumerate().map(|(l, text)| number(text).ok_or(l)).collect()
}

/// Numbers or classes. Numbers with a stray word, such as NA, would silently become many classes.
fn covariate(name: &str, texts: Vec<String>, samples: &[String]) -> Result<Variable> {
    match numbers(&texts) {
        Ok(values) => Ok(Variable::Numbers(values)),
        Err(l) if 2 * texts.iter().filter_map(|text| number(text)).count() > texts.len() => {
            let [name, sample, text] = [name, &samples[l], &texts[l]].map(shown);
            Err(invalid(format!(
                "--covariate {name} holds numbers, but \"{sample}\" has \"{text}\""
            )))
        }
        Err(_) => Ok(Variable::Classes(texts)),
    }
}
