//! The connections that a step tried and that no gateway heard of, in bounded memory.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use crate::network::listeners;
use crate::wire::{Connections, Target};

const MAX_TARGETS: usize = 100;
const MAX_NAMES: usize = 10_000;

#[derive(Default)]
pub(super) struct Attempts {
    streams: BTreeSet<Target>,
    datagrams: BTreeSet<Target>,
    /// Those that a stream was opened to, so that a datagram socket only served to rank them.
    names: BTreeSet<String>,
    /// By port, so there are at most 65,536.
    inside: BTreeMap<u16, IpAddr>,
    bound: BTreeSet<u16>,
}

impl Attempts {
    pub fn stream(&mut self, target: &Target) {
        if target.is_name()
            && self.names.len() < MAX_NAMES
            && self.names.insert(target.host.clone())
        {
            self.datagrams.retain(|it| it.host != target.host);
        }
    }

    pub fn refused(&mut self, target: Target) {
        if self.streams.len() < MAX_TARGETS {
            self.streams.insert(target);
        }
    }

    pub fn datagram(&mut self, target: Target) {
        if self.datagrams.len() < MAX_TARGETS && !self.names.contains(&target.host) {
            self.datagrams.insert(target);
        }
    }

    pub fn stayed_inside(&mut self, to: SocketAddr) {
        // Lookups go to port 53, where the host may well have a server of its own.
        if !matches!(to.port(), 0 | 53) {
            let host = self.inside.entry(to.port()).or_insert(to.ip());
            // `localhost` is tried at both addresses.
            *host = to.ip().min(*host);
        }
    }

    pub fn bound(&mut self, port: u16) {
        self.bound.insert(port);
    }

    /// Takes what has been refused so far.
    pub fn cut(&mut self) -> Connections {
        Connections {
            streams: std::mem::take(&mut self.streams).into_iter().collect(),
            datagrams: std::mem::take(&mut self.datagrams).into_iter().collect(),
            unserved: Vec::new(),
        }
    }

    /// Init does not see how a connection within the sandbox went, and asking each time would slow
    /// them all. So a port counts as unserved if this step never bound it and no other has it now.
    pub fn into_connections(mut self, failed: bool) -> Connections {
        self.inside
            .retain(|port, _| failed && !self.bound.contains(port));
        if !self.inside.is_empty() {
            let served = listeners::ports();
            self.inside.retain(|port, _| !served.contains(port));
        }
        let target = |(port, host): (u16, IpAddr)| Target {
            host: match host.is_loopback() {
                true => host.to_string(),
                false => Ipv4Addr::LOCALHOST.to_string(),
            },
            port,
        };
        Connections {
            streams: self.streams.into_iter().collect(),
            datagrams: self.datagrams.into_iter().collect(),
            unserved: self
                .inside
                .into_iter()
                .map(target)
                .take(MAX_TARGETS)
                .collect(),
        }
    }
}
