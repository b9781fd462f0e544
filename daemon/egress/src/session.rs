//! One step's way out.

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::sync::Arc;

use crate::access::judge::Ports;
use crate::access::name::{Host, Target};
use crate::error::Error;
use crate::front::{self, passage::Passage};
use crate::refusal::{Kind, Refusal};
use crate::report::Report;
use crate::step::{Slot, Step};
use crate::tls::trust;

/// Dropping it cuts every connection.
pub struct Session(pub(crate) Arc<Step>);

/// A connection that has been allowed, and awaits the step's end of it.
pub struct Admitted {
    step: Arc<Step>,
    passage: Passage,
    slot: Slot,
}

impl Session {
    /// Serves a client that speaks HTTP or SOCKS5 to a proxy. Returns at once.
    pub fn serve_proxy(&self, client: TcpStream) {
        let step = self.0.clone();
        match step.clients.take() {
            Ok(slot) => self
                .0
                .spawn(front::serve(step, client, slot, self.0.delivery())),
            Err(refusal) => drop(step.refuse(None, refusal)),
        }
    }

    /// Judges a connection that comes with no proxy protocol. Returns at once.
    ///
    /// `done` is called exactly once, and must not block. Unless the host is inspected, its server has accepted by then.
    pub fn admit<F>(&self, host: &str, port: u16, done: F)
    where
        F: FnOnce(Result<Admitted, Refusal>) + Send + 'static,
    {
        let step = self.0.clone();
        let target = match Host::parse(host) {
            Ok(host) => Target { host, port },
            Err(why) => return done(Err(step.refuse(None, front::bad_target(host, why)))),
        };
        let slot = match step.clients.take() {
            Ok(slot) => slot,
            Err(refusal) => return done(Err(step.refuse(Some(&target), refusal))),
        };
        let mut answer = Answer(Some(done));
        self.0.spawn(async move {
            let opened = Passage::open(&step, target).await;
            answer.give(opened.map(|passage| Admitted {
                step,
                passage,
                slot,
            }));
        });
    }

    /// The ports of this machine's loopback that are granted.
    pub fn loopback_ports(&self) -> Ports {
        self.0.judge.loopback_ports()
    }

    /// Variables for the sandbox, which take the place of any that the caller has by those names.
    pub fn placeholders(&self) -> Vec<(String, String)> {
        let credentials = self.0.judge.rules.credentials();
        let pairs = credentials.filter_map(|c| Some((c.variable.clone()?, c.stand_in()?)));
        pairs.collect::<BTreeMap<_, _>>().into_iter().collect()
    }

    /// All that the sandbox should trust, as PEM, if that is more than the system's roots.
    pub fn ca_bundle(&self) -> Result<Option<Arc<str>>, Error> {
        let Step { judge, caller, .. } = &*self.0;
        let needed =
            self.0.inspects() || !judge.rules.0.ca_files.is_empty() || trust::is_customised(caller);
        if !needed || !judge.is_open() {
            return Ok(None);
        }
        let authority = self.0.common.authority()?;
        Ok(Some(self.0.trust()?.bundle(&authority)))
    }

    /// The label and real value of each credential that has been fetched so far, from whatever source. Also after `close`.
    pub fn fetched_credentials(&self) -> Vec<(String, Vec<u8>)> {
        self.0.known.fetched()
    }

    /// What has happened so far.
    pub fn report(&self) -> Report {
        self.0.recorder.report()
    }

    /// Takes what has happened so far, so that later reports leave it out. Connections stay open.
    pub fn take_report(&self) -> Report {
        self.0.recorder.cut()
    }

    /// Cuts every connection. When it returns, every tap has had its end.
    ///
    /// What clients have written is delivered first, which takes a second if one of them is still there.
    pub fn close(&self) -> Report {
        self.0.close();
        self.report()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.0.cut();
    }
}

impl Admitted {
    /// Returns at once.
    pub fn serve(self, client: TcpStream) {
        let delivery = self.step.delivery();
        self.step.clone().spawn(async move {
            let _slot = self.slot;
            if let Ok(client) = front::adopt(client) {
                self.passage
                    .carry(self.step, client, Vec::new(), delivery)
                    .await;
            }
        });
    }
}

/// Answers even if its task is cancelled.
struct Answer<F: FnOnce(Result<Admitted, Refusal>)>(Option<F>);

impl<F: FnOnce(Result<Admitted, Refusal>)> Answer<F> {
    fn give(&mut self, result: Result<Admitted, Refusal>) {
        if let Some(done) = self.0.take() {
            done(result);
        }
    }
}

impl<F: FnOnce(Result<Admitted, Refusal>)> Drop for Answer<F> {
    fn drop(&mut self) {
        self.give(Err(Refusal::new(Kind::Closed, "the step has ended")));
    }
}
