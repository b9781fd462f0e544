//! The way out of a sandbox, whose network namespace has no route.
//!
//! When a step connects to the outside, its init asks the [`Gateway`]. On a yes it connects the
//! step's socket to a listener of its own, and hands the other end over. The namespace enforces, and
//! this only grants: a call that init misses or misreads reaches nothing.

#[cfg(target_os = "linux")]
pub(crate) mod broker;
#[cfg(target_os = "linux")]
pub(crate) mod denials;
#[cfg(target_os = "linux")]
pub(crate) mod listeners;
mod names;
#[cfg(target_os = "linux")]
pub(crate) mod open_files;

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpStream};
use std::sync::Arc;

pub use names::Names;
use serde::{Deserialize, Serialize};

use crate::{Error, Profile};

/// Where every step finds its proxy. It is not on the loopback, whose ports are the step's to use.
pub const PROXY: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::new(198, 18, 0, 1), 3128));

/// Where a step finds [`Network::ca_bundle`]. No grant can put a host directory above it.
pub const CA_BUNDLE: &str = "/.belay/ca.pem";

/// What one step has of the network. By default, nothing.
#[derive(Clone, Default)]
pub struct Network {
    /// A fork ignores it, unless it is [online](crate::Fork::online).
    pub gateway: Option<Arc<dyn Gateway>>,
    pub loopback: Loopback,
    /// Shown read-only at [`CA_BUNDLE`].
    pub ca_bundle: Option<Arc<str>>,
}

/// The ports at which the sandbox's loopback leads to the gateway.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Loopback {
    /// These, even if a server in the sandbox has one of them.
    Ports(Vec<u16>),
    /// All that no server in the sandbox has.
    Unserved,
}

impl Default for Loopback {
    fn default() -> Self {
        Self::Ports(Vec::new())
    }
}

/// Carries one step's connections. No method may block.
pub trait Gateway: Send + Sync {
    /// Takes a connection that was made to [`PROXY`].
    fn proxy(&self, stream: TcpStream);

    /// Decides about a connection that was made without the proxy. `host` is a name or an address.
    fn admit(&self, host: &str, port: u16, done: Admission);
}

pub type Admission = Box<dyn FnOnce(Result<Passage, Unreachable>) + Send>;

/// Takes the connection that was admitted. It is dropped uncalled if the step has given up.
pub type Passage = Box<dyn FnOnce(TcpStream) + Send>;

/// Decides the error that the step's call gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unreachable {
    /// `ENETUNREACH`, as if there were no gateway.
    NotAllowed,
    /// `ECONNREFUSED`: it is allowed, and could not be reached.
    Failed,
}

impl Network {
    /// Whether steps of this profile can be given a gateway on this platform.
    pub fn check(profile: &Profile) -> Result<(), Error> {
        if cfg!(target_os = "macos") {
            return Err(Error::NoNetwork);
        }
        match profile.uses_namespaces() {
            true => Ok(()),
            false => Err(Error::NeedsNamespaces {
                what: "a step cannot be given the network".into(),
                hint: "fetch what it needs outside the sandbox",
            }),
        }
    }
}
