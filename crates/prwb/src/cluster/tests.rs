use super::fit::cluster_of;
use super::options::{ClusterOptions, ClusterSubspace, Init};
use crate::loopback::Loopback;
use crate::numeric::random::normal;
use crate::numeric::rng;
use crate::{Dim, Measure, Measures, Silent};

#[test]
fn workers_find_what_threads_do() {
    let cloud = |l: usize| {
        let mut points = normal(10 + l, 20, &mut rng(0, l as u64));
        points.iter_rows_mut().for_each(|point| point[l % 3] += 1.5);
        Measure::owned(points).unwrap()
    };
    let clouds: Vec<_> = (0..40).map(cloud).collect();
    let workers = Loopback(vec![&clouds[..1], &clouds[1..1], &clouds[1..25], &clouds[25..]]);
    let (near, far) = (Measures::new(&clouds).unwrap(), workers.measures());
    for options in [
        ClusterOptions { standardize: true, ..ClusterOptions::default() },
        ClusterOptions { dim: Dim::Full, init: Init::Random, ..ClusterOptions::default() },
        ClusterOptions {
            subspace: ClusterSubspace::PerCluster,
            max_iter: 2,
            ..ClusterOptions::default()
        },
    ] {
        let [here, there] = [&near, &far].map(|all| cluster_of(all, 3, &options, &Silent).unwrap());
        assert_eq!(here.assignment.labels, there.assignment.labels);
        assert!((here.cost / there.cost - 1.0).abs() < 1e-3);
        assert_eq!(there.model.assign(&far, None, &Silent).unwrap().labels, here.assignment.labels);
    }
}
