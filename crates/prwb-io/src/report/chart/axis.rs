//! The range of an axis, and its ticks.

/// A range of positive width.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub low: f64,
    pub high: f64,
}

impl Span {
    /// The range of the finite `values`, widened if they are all about equal.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let ends = values.into_iter().filter(|value| value.is_finite()).map(|value| (value, value));
        let (low, high) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        let size = low.abs().max(high.abs());
        if high - low > (1e-12 * size).max(1e-200) {
            return Self { low, high };
        }
        let margin = if size > 1e-200 { size / 10.0 } else { 1.0 };
        Self { low: low - margin, high: high + margin }
    }

    /// The range of the finite `values` and zero. It starts at zero unless one is negative.
    pub fn from_zero(values: impl IntoIterator<Item = f64>) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let (low, high) = finite.fold((0.0, 0.0), |(low, high), x| (x.min(low), x.max(high)));
        Self { low, high: if high > low { high } else { 1.0 } }
    }

    pub fn width(self) -> f64 {
        self.high - self.low
    }

    /// The range of this `width` with the same middle.
    pub fn resized(self, width: f64) -> Self {
        let middle = (self.low + self.high) / 2.0;
        Self { low: middle - width / 2.0, high: middle + width / 2.0 }
    }

    /// 0 at the low end, and 1 at the high end.
    pub fn share(self, value: f64) -> f64 {
        (value - self.low) / self.width()
    }

    /// The ticks of a range of logarithms to base ten.
    pub fn log_ticks(self, most: usize) -> Vec<(f64, String)> {
        if self.width() < 1.0 {
            let plain = Self { low: 10f64.powf(self.low), high: 10f64.powf(self.high) };
            return plain
                .ticks(most, 0.0)
                .into_iter()
                .map(|(at, label)| (at.log10(), label))
                .collect();
        }
        let steps = if self.width() < 3.0 { &[1, 3][..] } else { &[1] };
        let powers = Self { low: self.low.floor(), ..self }.ticks(most, 1.0);
        let tick = |power: f64, step: i32| {
            let label = match (0.0..5.0).contains(&power) {
                true => (step * 10i32.pow(power as u32)).to_string(),
                false => format!("{step}e{power}").replace('-', "−"),
            };
            (power + f64::from(step).log10(), label)
        };
        let ticks = powers.iter().flat_map(|power| steps.iter().map(|&step| tick(power.0, step)));
        ticks.filter(|tick| (self.low..=self.high).contains(&tick.0)).collect()
    }

    /// Up to about `most` round values with their labels, at least `least_step` apart.
    pub fn ticks(self, most: usize, least_step: f64) -> Vec<(f64, String)> {
        let rough = (self.width() / most as f64).max(least_step);
        let power = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|m| m * power).into_iter().find(|&step| step >= rough);
        let step = step.unwrap_or(10.0 * power);
        let digit = (step.log10() + 1e-9).floor();
        let label = |value: f64| {
            if value == 0.0 {
                "0".into()
            } else if (-4.0..5.0).contains(&digit) {
                format!("{value:.0$}", (-digit).max(0.0) as usize)
            } else {
                format!("{value:.0$e}", ((value.abs().log10() + 1e-9).floor() - digit) as usize)
            }
        };
        let multiples = (self.low / step).ceil() as i64..=(self.high / step).floor() as i64;
        multiples
            .map(|i| i as f64 * step)
            .map(|value| (value, label(value).replace('-', "−")))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn ticks_are_few_distinct_and_say_where_they_are(
            offset in -1e7..1e7f64, width in 1e-3..1e3f64, power in -30..30i32,
        ) {
            let span = Span::of([offset, offset + width].map(|end| end * 10f64.powi(power)));
            let ticks = span.ticks(6, 0.0);
            assert!((2..=7).contains(&ticks.len()), "{ticks:?}");
            for (value, label) in &ticks {
                let read: f64 = label.replace('−', "-").parse().unwrap();
                assert!((read - value).abs() < 1e-3 * span.width(), "{ticks:?}");
            }
        }
    }
}
