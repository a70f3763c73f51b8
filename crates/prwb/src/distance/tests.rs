use super::estimate::Kind;
use super::fit::distance_of;
use super::pairwise::pairwise_distances;
use crate::loopback::Loopback;
use crate::numeric::random::normal;
use crate::numeric::rng;
use crate::{Dim, Error, Measure, Measures, Observer, Options, Silent};

fn clouds(count: usize, len: usize) -> Vec<Measure<'static>> {
    let one = |l| Measure::owned(normal(len + l, 4, &mut rng(0, l as u64))).unwrap();
    (0..count).map(one).collect()
}

#[test]
fn workers_give_the_same_matrix() {
    let clouds = clouds(9, 3);
    let link = Loopback(vec![&clouds[..2], &clouds[2..3], &clouds[3..]]);
    let remote = link.measures();
    for dim in [Dim::Full, Dim::Auto] {
        let options = Options { dim, standardize: true, ..Options::default() };
        let here = pairwise_distances(&Measures::new(&clouds).unwrap(), &options, &Silent).unwrap();
        let mut there = pairwise_distances(&remote, &options, &Silent).unwrap();
        assert_eq!(there.kind, Kind::Exact);
        there.distances.add_scaled(-1.0, &here.distances);
        assert!(there.distances.norm() < 1e-9 * here.distances.norm());
    }
}

#[test]
fn an_observer_stops_a_large_exact_solve() {
    use std::sync::atomic::{AtomicUsize, Ordering};

    struct Impatient(AtomicUsize);
    impl Observer for Impatient {
        fn cancelled(&self) -> bool {
            self.0.fetch_add(1, Ordering::Relaxed) > 100
        }
    }
    let clouds = clouds(2, 5000);
    let options = Options { dim: Dim::Full, reg: Some(0.0), ..Options::default() };
    let found = distance_of(&clouds[0], &clouds[1], &options, &Impatient(AtomicUsize::new(0)));
    assert_eq!(found.unwrap_err(), Error::Interrupted);
}
