//! Takes the sums of a transform: writes the sources to the nodes, and reads the targets from them.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::links::Route;
use super::transform::{Factors, Field, Task, Transform, Value};
use crate::numeric::simd::Real;
use crate::{Observer, Result};

/// The most targets in one task.
const TASK: usize = 8192;

impl<T: Real, const D: usize> Transform<'_, T, D> {
    /// The sums, in the targets' sorted order.
    pub fn run(
        &self,
        factors: Factors<'_, T>,
        shifts: bool,
        observer: &dyn Observer,
    ) -> Result<Vec<Value<T, D>>> {
        let (level, size) = (self.lattice.level, self.links.blocks.len() * Self::NODES);
        let mut field = Field { logs: vec![0.0; size], signs: vec![0; size] };
        let nodes =
            field.logs.par_chunks_mut(Self::NODES).zip(field.signs.par_chunks_mut(Self::NODES));
        nodes.zip(&self.links.blocks).try_for_each_init(
            Default::default,
            |scratch, (nodes, block)| {
                dispatch!(level, simd => self.write(simd, factors, block, nodes, scratch));
                observer.check()
            },
        )?;

        let empty = Value { scale: 0.0, total: T::default(), shift: [T::default(); D] };
        let mut values = vec![empty; self.targets.places.len()];
        let (mut rest, mut tasks) = (&mut values[..], Vec::with_capacity(self.links.routes.len()));
        for (cell, route) in self.targets.cells.iter().zip(&self.links.routes) {
            for start in cell.points.clone().step_by(TASK) {
                let values;
                (values, rest) = rest.split_at_mut((cell.points.end - start).min(TASK));
                tasks.push((route, Task { cell, start, values }));
            }
        }
        tasks.into_par_iter().try_for_each_init(
            Default::default,
            |(pairs, polynomials), (route, task)| {
                match route {
                    Route::Direct(cells) => {
                        dispatch!(level, simd => self.direct(simd, factors, cells, task, pairs));
                    }
                    Route::Blocks(blocks) => dispatch!(level, simd => {
                        self.expand(simd, &field, blocks, task.cell, polynomials);
                        if shifts {
                            self.read::<_, true>(simd, polynomials, task);
                        } else {
                            self.read::<_, false>(simd, polynomials, task);
                        }
                    }),
                }
                observer.check()
            },
        )?;
        Ok(values)
    }
}
