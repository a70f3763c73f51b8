//! Both ends of the link to Dask workers. `python/prwb/dask.py` carries the bytes between them.

use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};

use prwb::data::measures::Remote;
use prwb::{Error, Measures, Observer};
use pyo3::prelude::*;

use crate::convert::{self, Cloud, raise};
use crate::interrupt::{Flag, POLL, interruptible};

/// The `raw` of `prwb._clouds.Clouds`: clouds in this process, or a link to those on workers.
#[derive(FromPyObject)]
pub enum Clouds<'py> {
    Remote { shapes: Vec<Vec<(usize, usize)>>, exchange: Py<PyAny> },
    Local(Vec<Cloud<'py>>),
}

impl Clouds<'_> {
    /// Runs `work` on the measures, as [`interruptible`] does.
    pub fn run<T: Send, E: Into<prwb_io::Error> + Send>(
        &self,
        py: Python<'_>,
        threads: Option<usize>,
        work: impl FnOnce(&Measures<'_>, &dyn Observer) -> Result<T, E> + Send,
    ) -> PyResult<T> {
        let run = |measures: prwb::Result<Measures<'_>>| {
            let measures = measures.map_err(raise)?;
            interruptible(py, threads, |observer| work(&measures, observer))
        };
        match self {
            Self::Local(clouds) => run(Measures::from_vec(convert::measures(clouds)?)),
            Self::Remote { shapes, exchange } => {
                let link = Link { exchange, threads, failure: OnceLock::new() };
                let outcome = run(Measures::remote(&link, shapes));
                outcome.map_err(|error| link.failure.into_inner().unwrap_or(error))
            }
        }
    }
}

struct Link<'a> {
    /// A generator function that yields None while it waits, and then the replies.
    exchange: &'a Py<PyAny>,
    threads: Option<usize>,
    /// What Dask raised, which says more than its message alone.
    failure: OnceLock<PyErr>,
}

impl Remote for Link<'_> {
    fn exchange(
        &self,
        requests: Vec<Vec<u8>>,
        observer: &dyn Observer,
    ) -> prwb::Result<Vec<Vec<u8>>> {
        let wait = |py: Python<'_>| {
            let steps = self.exchange.bind(py).call1((requests, self.threads))?;
            loop {
                let replies: Option<_> = steps.call_method0("__next__")?.extract()?;
                if replies.is_some() || observer.cancelled() {
                    steps.call_method0("close")?;
                    return Ok(replies);
                }
            }
        };
        let replies = Python::attach(wait).map_err(|cause: PyErr| {
            let error = Error::Remote(cause.to_string());
            self.failure.get_or_init(|| cause);
            error
        });
        replies?.ok_or(Error::Interrupted)
    }
}

struct Question {
    request: Vec<u8>,
    threads: usize,
    stop: Arc<Flag>,
    reply: Sender<prwb::Result<Vec<u8>>>,
}

/// Answers requests about one partition's clouds, which are checked once and never copied.
///
/// A Python object cannot hold a borrow of arrays, so a thread does. It ends with this object.
#[pyclass(frozen, module = "prwb._core")]
pub struct Server(Sender<Question>);

#[pymethods]
impl Server {
    #[new]
    fn new(py: Python<'_>, clouds: Py<PyAny>) -> PyResult<Self> {
        let (sender, questions) = mpsc::channel::<Question>();
        let (refusal, checked) = mpsc::channel();
        let serve = move |py: Python<'_>, ready: &Sender<PyResult<()>>| {
            let clouds: Vec<Cloud<'_>> = clouds.extract(py)?;
            let measures = convert::measures(&clouds)?;
            let mut server = prwb::Server::new(&measures);
            drop(ready.send(Ok(())));
            py.detach(move || {
                for Question { request, threads, stop, reply } in questions {
                    drop(reply.send(server.answer(&request, Some(threads), &*stop)));
                }
            });
            Ok(())
        };
        std::thread::Builder::new().name("prwb-server".into()).spawn(move || {
            drop(refusal.send(Python::attach(|py| serve(py, &refusal))));
        })?;
        py.detach(move || checked.recv()).map_err(|_| ended())??;
        Ok(Self(sender))
    }

    /// The reply to `request`. The work stops once `wanted()` is false.
    fn answer(
        &self,
        py: Python<'_>,
        request: Vec<u8>,
        threads: usize,
        wanted: Py<PyAny>,
    ) -> PyResult<Vec<u8>> {
        let (stop, (reply, replies)) = (Arc::new(Flag::default()), mpsc::channel());
        self.0
            .send(Question { request, threads, stop: stop.clone(), reply })
            .map_err(|_| ended())?;
        py.detach(move || {
            loop {
                match replies.recv_timeout(POLL) {
                    Ok(reply) => return reply.map_err(raise),
                    Err(RecvTimeoutError::Disconnected) => return Err(ended()),
                    Err(RecvTimeoutError::Timeout) => {
                        if !Python::attach(|py| wanted.call0(py)?.is_truthy(py))? {
                            stop.0.store(true, Ordering::Relaxed);
                            return Err(raise(Error::Remote("the task was cancelled".into())));
                        }
                    }
                }
            }
        })
    }
}

fn ended() -> PyErr {
    raise(Error::Remote("the thread that holds the clouds has ended".into()))
}
