//! The archives of `scipy.sparse.save_npz`, which hold one matrix as several arrays.

use super::{Array, Member};
use crate::read::memory::Budget;
use crate::read::numbers::Numbers;
use crate::{Error, Result, invalid};

fn damaged() -> Error {
    invalid("the parts of the sparse matrix do not fit together")
}

/// The dense matrix, if `members` are those of a sparse one.
pub fn densified(members: &[(String, Member)], budget: &Budget) -> Result<Option<Array>> {
    let member = |name: &str| members.iter().find(|(known, _)| known == name).map(|pair| &pair.1);
    let (Some(Member::Word(format)), Some(data), Some(_)) =
        (member("format"), member("data"), member("shape"))
    else {
        return Ok(None);
    };
    let Member::Numbers(data) = data else {
        refuse!("the sparse matrix does not hold real numbers")
    };
    let numbers = |name: &str| match member(name) {
        Some(Member::Numbers(array)) => Ok(&array.numbers),
        _ => Err(damaged()),
    };
    let shape = numbers("shape")?;
    if shape.len() != 2 {
        refuse!("the sparse array needs 2 axes, but has {}", shape.len());
    }
    let (rows, width) = (shape.get(0) as usize, shape.get(1) as usize);
    let mut dense = data.numbers.zeros_like(rows.saturating_mul(width), budget)?;
    let within = |index: f64, size: usize| (0.0..size as f64).contains(&index);
    // Entries at the same place add up.
    let mut add = |i: f64, j: f64, at: usize| {
        let fits = within(i, rows) && within(j, width) && at < data.numbers.len();
        let place = fits.then(|| i as usize * width + j as usize).ok_or_else(damaged)?;
        dense.set(place, dense.get(place) + data.numbers.get(at));
        Ok::<_, Error>(())
    };
    let entry =
        |array: &Numbers, at: usize| (at < array.len()).then(|| array.get(at)).ok_or_else(damaged);
    match (format.as_str(), &data.shape[..]) {
        ("coo", _) => {
            let (i, j) = (numbers("row")?, numbers("col")?);
            (0..data.numbers.len()).try_for_each(|at| add(entry(i, at)?, entry(j, at)?, at))?;
        }
        ("csr" | "csc", &[_]) | ("bsr", &[_, _, _]) => {
            let (starts, indices) = (numbers("indptr")?, numbers("indices")?);
            let [tall, wide] = [1, 2].map(|axis| data.shape.get(axis).copied().unwrap_or(1));
            let mut block = 0;
            for line in 1..starts.len() {
                while (block as f64) < starts.get(line) {
                    let (i, j) = (((line - 1) * tall) as f64, entry(indices, block)? * wide as f64);
                    for inner in 0..tall * wide {
                        let (i, j) = (i + (inner / wide) as f64, j + (inner % wide) as f64);
                        let (i, j) = if format == "csc" { (j, i) } else { (i, j) };
                        add(i, j, block * tall * wide + inner)?;
                    }
                    block += 1;
                }
            }
        }
        ("dia", &[_, length]) => {
            let offsets = numbers("offsets")?;
            for at in 0..data.numbers.len() {
                let j = (at % length) as f64;
                let i = j - entry(offsets, at / length)?;
                if within(i, rows) && within(j, width) {
                    add(i, j, at)?;
                }
            }
        }
        _ => return Err(damaged()),
    }
    Ok(Some(Array { shape: vec![rows, width], numbers: dense, ..*data }))
}
