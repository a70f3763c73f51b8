//! Workers in this process, for tests. They keep nothing between requests, and are reached through
//! the same messages as remote ones.

use crate::data::measures::Remote;
use crate::{Measure, Measures, Observer, Result, Server};

pub(crate) struct Loopback<'a>(pub Vec<&'a [Measure<'a>]>);

impl Loopback<'_> {
    pub fn measures(&self) -> Measures<'_> {
        let shapes = |part: &&[Measure<'_>]| part.iter().map(|m| (m.len(), m.dim())).collect();
        Measures::remote(self, &self.0.iter().map(shapes).collect::<Vec<_>>()).unwrap()
    }
}

impl Remote for Loopback<'_> {
    fn exchange(&self, requests: Vec<Vec<u8>>, observer: &dyn Observer) -> Result<Vec<Vec<u8>>> {
        let each = requests.iter().zip(&self.0);
        each.map(|(request, part)| Server::new(part).answer(request, None, observer)).collect()
    }
}
