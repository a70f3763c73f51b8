//! The terminal: results on standard output, and everything else on standard error.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use prwb::{Observer, Progress};
use prwb_io::wording::escaped;
use prwb_io::{Message, Result, Setting, invalid};

/// A job that ends sooner than this shows no bar at all.
const PATIENCE: Duration = Duration::from_millis(300);

/// Prints a command's result. A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) -> Result<()> {
    let lines: Vec<_> = text.trim_end().split('\n').map(escaped).collect();
    let mut out = io::stdout().lock();
    match writeln!(out, "{}", lines.join("\n")).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(invalid(format!("cannot write the result: {cause}")))
        }
        _ => Ok(()),
    }
}

/// An option as it is typed in a shell.
pub fn spell(name: &str, setting: &Setting) -> String {
    let flag = crate::options::flag(name);
    match setting {
        Setting::Any | Setting::Named | Setting::On => flag,
        Setting::YesNo(yes) => format!("{flag} {}", if *yes { "yes" } else { "no" }),
        Setting::Count(count) => format!("{flag} {count}"),
        Setting::Text(text) => format!("{flag} {}", shlex::try_quote(text).unwrap_or_default()),
    }
}

/// The readers' notes, for a summary.
pub fn notes(notes: &[Message]) -> impl Iterator<Item = String> {
    notes.iter().map(|note| note.worded(spell))
}

/// Prints an error or a warning. File names in it may hold codes that a terminal would obey.
pub fn tell(kind: &str, message: &str) {
    let _ = writeln!(io::stderr(), "{kind}: {}", escaped(message));
}

/// Shows progress while standard error is a terminal, and clears it when dropped.
pub struct Bar {
    bar: ProgressBar,
    start: Instant,
    stage: Mutex<&'static str>,
}

impl Bar {
    pub fn new() -> Self {
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr());
        let bar = bar.with_finish(ProgressFinish::AndClear);
        Self { bar, start: Instant::now(), stage: Mutex::new("") }
    }
}

impl Observer for Bar {
    fn report(&self, progress: Progress) {
        if self.bar.is_hidden() || self.start.elapsed() < PATIENCE {
            return;
        }
        let mut stage = self.stage.lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::replace(&mut *stage, progress.stage) != progress.stage {
            let template = match progress.total {
                Some(_) => "{prefix} {bar:30} {pos}/{len} {msg} [{elapsed}]",
                None => "{spinner} {prefix}: iteration {pos} {msg} [{elapsed}]",
            };
            self.bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
            self.bar.set_prefix(progress.stage);
        }
        self.bar.update(|state| {
            state.set_len(progress.total.unwrap_or(0) as u64);
            state.set_pos(progress.done as u64);
        });
        let residual = progress.residual.map(|residual| format!("residual {residual:.1e}"));
        self.bar.set_message(residual.unwrap_or_default());
    }
}
