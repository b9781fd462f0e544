//! Init's end of a step's way out: see [`crate::network`].

mod attempts;
mod resolver;
mod socket;

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd};

use belay_sys::seccomp::{Listener, Notification};
use rustix::io::Errno;

use self::attempts::Attempts;
pub(super) use self::resolver::Resolver;
use self::socket::Socket;
use crate::channel::Channel;
use crate::network::{Loopback, PROXY, Unreachable, listeners};
use crate::wire::{Answer, Connections, Target, Traffic};

/// Few enough that their answers cannot fill this end's socket. Other calls wait their turn.
const MAX_QUESTIONS: usize = 64;

const SECOND_V4: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
const SECOND_V6: Ipv6Addr = Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, 1);

/// Readies a new network namespace.
pub(super) fn raise_loopback() -> io::Result<()> {
    belay_sys::net::raise_loopback()?;
    belay_sys::net::add_to_loopback(SECOND_V4, SECOND_V6)
}

pub(super) struct Outlet {
    resolver: Resolver,
    /// `None` if the step has no grant.
    broker: Option<Channel>,
    loopback: Loopback,
    asked: HashMap<u64, (Notification, SocketAddr)>,
    waiting: VecDeque<(Notification, SocketAddr)>,
    attempts: Attempts,
}

impl Outlet {
    pub fn new(resolver: Resolver, broker: Option<Channel>, loopback: Loopback) -> Self {
        Self {
            resolver,
            broker,
            loopback,
            asked: HashMap::new(),
            waiting: VecDeque::new(),
            attempts: Attempts::default(),
        }
    }

    /// Readable when it is time for [`Self::resolve`], and for [`Self::hear`].
    pub fn sources(&self) -> [Option<BorrowedFd<'_>>; 2] {
        [
            Some(self.resolver.as_fd()),
            self.broker.as_ref().map(AsFd::as_fd),
        ]
    }

    pub fn resolve(&mut self) {
        self.resolver.serve();
    }

    pub fn binding(&mut self, port: u16) {
        self.attempts.bound(port);
    }

    /// Answers a call to connect, now or once the broker has. `to` is init's own copy of the address,
    /// and a call that is resumed stays in the namespace whatever its address has become.
    pub fn connect(
        &mut self,
        calls: &Listener,
        call: Notification,
        to: SocketAddr,
    ) -> io::Result<()> {
        let host = to.ip();
        let local = host.is_loopback() || host.is_unspecified() || host == SECOND_V6;
        if local && !self.leads_out(to) {
            self.attempts.stayed_inside(to);
            return calls.resume(call.id);
        }
        // A connect to port 0 sends nothing: it is how getaddrinfo ranks addresses.
        if to.port() == 0 {
            return calls.resume(call.id);
        }
        let target = self.target(to);
        let socket = match Socket::of(&call) {
            Ok(socket) if !socket.is_stream() => {
                if !local {
                    self.attempts.datagram(target);
                }
                return calls.resume(call.id);
            }
            // A caller asks again to learn how it went, or is restarted after a signal.
            Ok(socket) if socket.is_connected() => return calls.resume(call.id),
            Ok(socket) => Some(socket),
            Err(_) => None,
        };
        self.attempts.stream(&target);
        let Some((broker, socket)) = self.broker.as_ref().zip(socket) else {
            self.attempts.refused(target);
            return calls.resume(call.id);
        };
        if to == PROXY {
            return self.join(calls, &call, Ok(socket), to, &Traffic::Proxy);
        }
        if self.asked.len() >= MAX_QUESTIONS {
            self.waiting.push_back((call, to));
            return Ok(());
        }
        let question = Traffic::Ask {
            ticket: call.id,
            host: target.host,
            port: target.port,
            blocking: socket.is_blocking(),
        };
        if broker.send(&question, &[]).is_err() {
            return calls.resume(call.id);
        }
        self.asked.insert(call.id, (call, to));
        Ok(())
    }

    /// Takes one answer from the broker.
    pub fn hear(&mut self, calls: &Listener) -> io::Result<()> {
        match self.broker.as_ref().map(Channel::receive) {
            Some(Ok(Some((Answer { ticket, outcome }, _)))) => {
                let (call, to) = (self.asked.remove(&ticket)).ok_or(io::ErrorKind::InvalidData)?;
                match outcome {
                    Ok(()) => {
                        // Before Linux 5.19 a signal ends the wait, and the descriptor may be reused.
                        let socket = Socket::of(&call).and_then(|it| {
                            calls.is_waiting(call.id).then_some(it).ok_or(Errno::INTR)
                        });
                        self.join(calls, &call, socket, to, &Traffic::Connected(ticket))?;
                    }
                    Err(Unreachable::NotAllowed) => {
                        calls.finish(call.id, Err(Errno::NETUNREACH))?
                    }
                    Err(Unreachable::Failed) => calls.finish(call.id, Err(Errno::CONNREFUSED))?,
                }
            }
            _ => {
                self.broker = None;
                self.waiting
                    .extend(self.asked.drain().map(|(_, call)| call));
            }
        }
        while self.asked.len() < MAX_QUESTIONS
            && let Some((call, to)) = self.waiting.pop_front()
        {
            self.connect(calls, call, to)?;
        }
        Ok(())
    }

    pub fn cut(&mut self) -> Connections {
        self.attempts.cut()
    }

    pub fn finish(self, failed: bool) -> Connections {
        self.attempts.into_connections(failed)
    }

    /// Connects the caller's socket, and sends `news` to the broker with the other end, if any.
    fn join(
        &self,
        calls: &Listener,
        call: &Notification,
        socket: Result<Socket, Errno>,
        to: SocketAddr,
        news: &Traffic,
    ) -> io::Result<()> {
        let joined = socket.and_then(|socket| socket.join(self.resolver.address(), to));
        let other_end = joined.as_ref().ok().map(|(stream, _)| stream.as_fd());
        if let Some(broker) = &self.broker {
            // If the broker has gone, the step finds its connection closed.
            let _ = broker.send(news, other_end.as_slice());
        }
        calls.finish(call.id, joined.and_then(|(_, result)| result))
    }

    fn leads_out(&self, local: SocketAddr) -> bool {
        match &self.loopback {
            _ if Resolver::may_have(local.ip()) => false,
            Loopback::Ports(ports) => ports.contains(&local.port()),
            Loopback::Unserved => !listeners::ports().contains(&local.port()),
        }
    }

    fn target(&self, to: SocketAddr) -> Target {
        let host = match to.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.to_string(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.to_string(),
            IpAddr::V4(host) if let Some(name) = self.resolver.name_of(host) => name.into(),
            host => host.to_string(),
        };
        Target {
            host,
            port: to.port(),
        }
    }
}
