//! A table's numbers in either precision, rearranged in place.

use rayon::prelude::*;

use super::memory::{self, Budget};
use crate::Result;

/// Numbers in row-major order. NaN marks a missing value.
#[derive(Debug)]
pub enum Numbers {
    F32(Vec<f32>),
    F64(Vec<f64>),
}

/// Evaluates `$body` for the vector of either precision.
macro_rules! either {
    ($numbers:expr, $values:ident => $body:expr) => {
        match $numbers {
            Numbers::F32($values) => $body,
            Numbers::F64($values) => $body,
        }
    };
}

impl From<Vec<f32>> for Numbers {
    fn from(values: Vec<f32>) -> Self {
        Self::F32(values)
    }
}

impl From<Vec<f64>> for Numbers {
    fn from(values: Vec<f64>) -> Self {
        Self::F64(values)
    }
}

impl Numbers {
    pub fn len(&self) -> usize {
        either!(self, values => values.len())
    }

    pub fn get(&self, at: usize) -> f64 {
        match self {
            Self::F32(values) => values[at].into(),
            Self::F64(values) => values[at],
        }
    }

    pub fn set(&mut self, at: usize, value: f64) {
        match self {
            Self::F32(values) => values[at] = value as f32,
            Self::F64(values) => values[at] = value,
        }
    }

    /// Keeps the distinct columns of `order`, in that order.
    pub fn keep_columns(&mut self, width: usize, order: &[usize]) {
        if order.iter().copied().eq(0..width) {
            return;
        }
        either!(self, values => {
            let (rows, mut row) = (values.len() / width, Vec::new());
            for i in 0..rows {
                row.clear();
                row.extend(order.iter().map(|j| values[i * width + j]));
                values[i * order.len()..][..order.len()].copy_from_slice(&row);
            }
            values.truncate(rows * order.len());
        })
    }

    /// Moves each row `i` to row `target[i]`.
    pub fn permute_rows(&mut self, width: usize, mut target: Vec<usize>) {
        either!(self, values => for i in 0..target.len() {
            while target[i] != i {
                let j = target[i];
                let (before, after) = values.split_at_mut(j * width);
                before[i * width..][..width].swap_with_slice(&mut after[..width]);
                target.swap(i, j);
            }
        })
    }

    /// Removes and returns the last `count` numbers, and gives their memory back as it goes.
    pub fn take_last(&mut self, count: usize) -> Result<Self> {
        either!(self, values => {
            let mut last = match values.len() - count {
                0 => std::mem::take(values),
                start => memory::collected(values.drain(start..))?,
            };
            last.shrink_to_fit();
            if values.len() < values.capacity() / 8 * 7 {
                values.shrink_to_fit();
            }
            Ok(last.into())
        })
    }

    /// Adds `more` at the end, in the higher precision of the two.
    pub fn append(&mut self, more: &Self) -> Result<()> {
        if let (Self::F32(values), Self::F64(_)) = (&*self, more) {
            *self = Self::F64(memory::collected(values.iter().map(|&x| x.into()))?);
        }
        let start = self.len();
        either!(self, values => {
            memory::reserve(values, more.len())?;
            values.resize(start + more.len(), 0.0);
        });
        (0..more.len()).for_each(|at| self.set(start + at, more.get(at)));
        Ok(())
    }

    /// `count` zeros of this precision.
    pub fn zeros_like(&self, count: usize, budget: &Budget) -> Result<Self> {
        let mut zeros = either!(self, values => Self::from(values[..0].to_vec()));
        either!(&mut zeros, values => {
            budget.reserve(values, count)?;
            values.resize(count, 0.0);
        });
        Ok(zeros)
    }

    /// The first row from `start` on that holds a value that is not finite.
    pub fn next_unusable_row(&self, start: usize, width: usize) -> Option<usize> {
        const BLOCK: usize = 1 << 12;
        fn is_unusable<T: Copy + Into<f64>>(part: &[T]) -> bool {
            !part.iter().fold(true, |ok, &x| ok & x.into().is_finite())
        }
        either!(self, values => {
            // Only the first search, which mostly finds nothing, repays the threads.
            let skipped = match start {
                0 => BLOCK * values.par_chunks(BLOCK * width).position_first(is_unusable)?,
                _ => start,
            };
            values[skipped * width..].chunks_exact(width).position(is_unusable).map(|i| skipped + i)
        })
    }

    pub fn arcsinh(&mut self, cofactor: f64) {
        match self {
            Self::F32(values) => {
                (values.par_iter_mut()).for_each(|x| *x = (f64::from(*x) / cofactor).asinh() as f32)
            }
            Self::F64(values) => values.par_iter_mut().for_each(|x| *x = (*x / cofactor).asinh()),
        }
    }
}
