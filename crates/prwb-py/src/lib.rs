//! PyO3 glue. Defaults and validation live in the `prwb` crate; `python/prwb` is the public API.

use pyo3::prelude::*;

mod barycenter;
mod cluster;
mod compare;
mod convert;
mod distance;
mod infer;
mod interrupt;
mod loss;
mod maps;
mod read;
mod remote;
mod report;
mod saved;
mod sweep;
mod text;
mod vectors;

#[global_allocator]
static ALLOCATOR: prwb_cli::Allocator = prwb_cli::Allocator;

/// Runs the command line and returns its exit code.
#[pyfunction]
fn run_command(py: Python<'_>, args: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| prwb_cli::run(args))
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(run_command, module)?)?;
    module.add_function(wrap_pyfunction!(read::read, module)?)?;
    module.add_function(wrap_pyfunction!(barycenter::barycenter, module)?)?;
    module.add_class::<barycenter::Solved>()?;
    module.add_function(wrap_pyfunction!(sweep::sweep, module)?)?;
    module.add_function(wrap_pyfunction!(compare::compare, module)?)?;
    module.add_function(wrap_pyfunction!(loss::losses, module)?)?;
    module.add_function(wrap_pyfunction!(loss::subspace_dim, module)?)?;
    distance::register(module)?;
    cluster::register(module)?;
    infer::register(module)?;
    report::register(module)?;
    vectors::register(module)?;
    module.add_class::<compare::Witness>()?;
    module.add_class::<maps::Mapping>()?;
    module.add_function(wrap_pyfunction!(maps::source_named, module)?)?;
    module.add_class::<remote::Server>()?;
    module.add_class::<saved::SavedModel>()?;
    module.add_class::<text::Corpus>()?;
    module.add_class::<text::Vocabulary>()?;
    Ok(())
}
