//! The `prwb` command. Each subcommand has a file in `commands`; the other files are shared.

mod allocator;
mod commands;
mod console;
mod design;
mod input;
mod items;
mod options;
mod page;
mod predictions;
mod review;
mod tables;

use std::ffi::OsString;

use clap::Parser;

pub use allocator::Allocator;
use commands::Command;

/// Average, compare and cluster point clouds, in the directions where they differ most.
#[derive(Parser)]
#[command(name = "prwb", version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  prwb demo
  prwb barycenter a.csv b.csv c.csv --out results
  prwb barycenter cells.csv --group sample --standardize
  prwb distance before.npy after.npy --dim 1-10
  prwb cluster samples/ --clusters 3 --standardize

`prwb COMMAND --help` lists a command's options, with more examples.";

/// Runs the command on `args`, the program's name first, and returns its exit code: 0 for a
/// result, 1 for a refusal, and 2 for arguments that cannot be parsed.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let args = Vec::from_iter(args);
    page::remember(&args);
    let command = match Cli::try_parse_from(args) {
        Ok(cli) => cli.command,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    #[cfg(unix)]
    clean_up_on_signals();
    match command.run().and_then(|output| console::print(&output)) {
        Ok(()) => 0,
        Err(error) => {
            console::tell("error", &error.worded(console::spell));
            1
        }
    }
}

/// Has Ctrl-C and `kill` remove the half-written results before they end the process.
#[cfg(unix)]
fn clean_up_on_signals() {
    use signal_hook::consts::{SIGINT, SIGTERM};
    use signal_hook::{iterator::Signals, low_level::emulate_default_handler};

    let watch = || {
        let signals = Signals::new([SIGINT, SIGTERM]).ok();
        if let Some(signal) = signals.and_then(|mut signals| signals.forever().next()) {
            prwb_io::output::discard_staged_files(|| drop(emulate_default_handler(signal)));
        }
    };
    drop(std::thread::Builder::new().spawn(watch));
}
