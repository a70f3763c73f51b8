//! The subcommands. Each has its arguments, and a `run` that returns the text to print.

mod apply;
mod barycenter;
mod cluster;
mod compare;
mod completions;
mod demo;
mod distance;
mod inspect;
mod learn;

use clap::Subcommand;
use prwb_io::Result;

#[derive(Subcommand)]
pub enum Command {
    Demo(demo::Args),
    Barycenter(Box<barycenter::Args>),
    Distance(distance::Args),
    Cluster(Box<cluster::Args>),
    Compare(compare::Args),
    Learn(learn::Args),
    Apply(apply::Args),
    Inspect(inspect::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> Result<String> {
        match self {
            Self::Demo(args) => args.run(),
            Self::Barycenter(args) => args.run(),
            Self::Distance(args) => args.run(),
            Self::Cluster(args) => args.run(),
            Self::Compare(args) => args.run(),
            Self::Learn(args) => args.run(),
            Self::Apply(args) => args.run(),
            Self::Inspect(args) => args.run(),
            Self::Completions(args) => Ok(args.run()),
        }
    }
}
