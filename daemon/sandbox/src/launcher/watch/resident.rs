//! What init does for a sandbox that outlives its steps: it hands its ledger over in cuts, and keeps
//! the guards in place while the user works beside it.

use std::fs::{self, File};
use std::io;
use std::mem;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use rustix::event::{EventfdFlags, eventfd};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};

use super::Watch;
use super::decode::Call;
use super::lull::Lull;
use crate::channel::Channel;
use crate::launcher::guards;
use crate::launcher::outlet::Outlet;
use crate::launcher::root::Root;
use crate::path::RawPath;
use crate::plan::Zone;
use crate::wire::{Failure, Guarded, Intent, Query, Report, Stretch, Told};

pub(in crate::launcher) struct Resident<'a> {
    /// `None` once the engine has closed its end.
    channel: Option<Channel>,
    bell: OwnedFd,
    stirred: bool,
    first_write: Option<SystemTime>,
    was_holding: bool,
    is_blind: bool,
    /// The ids of the sandbox's processes.
    processes: fn() -> Vec<u32>,
    /// `None` without namespaces.
    guards: Option<Guards<'a>>,
}

struct Guards<'a> {
    root: &'a Root<'a>,
    /// Only what is protected or hidden, which stays so.
    lasting: Guarded,
    /// Has `POLLPRI` when a mount comes or goes.
    mount_table: File,
    /// Something could not be guarded, since the host had removed it and not yet put it back.
    unfinished: bool,
}

/// The last cut. It is sent after the outcome, since nobody may be reading it before.
pub(in crate::launcher) struct Farewell(Channel, Told);

impl Farewell {
    pub fn send(self) {
        // It fails only if the engine has no more use for it.
        let _ = self.0.send(&self.1, &[]);
    }
}

impl<'a> Resident<'a> {
    /// Also returns the engine's socket and bell.
    pub fn new(
        guards: Option<(&'a Root<'a>, &Guarded)>,
        processes: fn() -> Vec<u32>,
    ) -> io::Result<(Self, [OwnedFd; 2])> {
        let (channel, theirs) = Channel::pair()?;
        let bell = eventfd(0, EventfdFlags::CLOEXEC)?;
        let theirs = [theirs.into(), bell.try_clone()?];
        let guards = guards.map(|(root, guarded)| {
            Ok::<_, io::Error>(Guards {
                root,
                lasting: lasting(guarded.clone()),
                mount_table: File::open("/proc/self/mountinfo")?,
                unfinished: false,
            })
        });
        let resident = Self {
            channel: Some(channel),
            bell,
            stirred: false,
            first_write: None,
            was_holding: false,
            is_blind: false,
            processes,
            guards: guards.transpose()?,
        };
        Ok((resident, theirs))
    }

    fn stir(&mut self) {
        if !mem::replace(&mut self.stirred, true) {
            self.tell(&Told::Stirred);
            // It fails only if the counter is full, and then it is raised.
            let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
        }
    }

    fn lend_socket(&mut self, ipv6: bool) {
        let family = match ipv6 {
            true => AddressFamily::INET6,
            false => AddressFamily::INET,
        };
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = socket_with(family, SocketType::STREAM, flags, None).ok();
        let fd = socket.as_ref().map(AsFd::as_fd);
        (self.channel).take_if(|it| it.send(&Told::Socket, fd.as_slice()).is_err());
    }

    fn tell(&mut self, told: &Told) {
        self.channel.take_if(|it| it.send(told, &[]).is_err());
    }
}

impl Watch<'_> {
    /// The first is readable when it is time for [`Self::answer`]; the second has `POLLPRI` for [`Self::mend_guards`].
    pub fn resident_sources(&self) -> [Option<BorrowedFd<'_>>; 2] {
        let Some(resident) = &self.resident else {
            return [None; 2];
        };
        [
            resident.channel.as_ref().map(AsFd::as_fd),
            resident.guards.as_ref().map(|it| it.mount_table.as_fd()),
        ]
    }

    pub fn answer(&mut self) {
        let Some(resident) = &mut self.resident else {
            return;
        };
        let query = (resident.channel.as_ref()).and_then(|it| it.receive().ok()?);
        let told = match query {
            Some((Query::Cut, _)) => self.cut(false),
            Some((Query::Guard(guarded), _)) => Some(Told::Guarded(self.guard(guarded))),
            Some((Query::Socket { ipv6 }, _)) => return resident.lend_socket(ipv6),
            Some((Query::AnnounceWrites, _)) => return self.lull = Some(Lull::default()),
            Some((Query::Hold, held)) => return mem::forget(held),
            None => return resident.channel = None,
        };
        if let Some((resident, told)) = self.resident.as_mut().zip(told) {
            resident.tell(&told);
        }
    }

    /// An editor saves by renaming, which detaches the mount on the old file. Every write call waits
    /// for init, so none gets in before the new file is guarded.
    pub fn mend_guards(&mut self) {
        let Some(it) = self.resident.as_mut().and_then(|it| it.guards.as_mut()) else {
            return;
        };
        let paths = || it.lasting.protect.iter().chain(&it.lasting.hide);
        guards::forget_lapsed(paths(), &mut self.zones);
        // It can fail if the host is still at work on a path.
        let mended = guards::apply(it.root, &it.lasting, &mut self.zones).is_ok();
        let unfinished = !mended || paths().any(|path| self.zones.of(path) == Zone::Workspace);
        it.unfinished = unfinished;
    }

    pub(super) fn go_blind(&mut self) {
        (self.ledger).lose_track("its calls cannot be watched here; see `belayctl doctor`");
        if let Some(resident) = &mut self.resident {
            (resident.is_blind, resident.first_write) = (true, Some(SystemTime::UNIX_EPOCH));
            resident.stir();
        }
    }

    /// For before a call goes ahead.
    pub(super) fn stir<E>(&mut self, call: &Result<Option<Call>, E>) {
        let Some(resident) = &mut self.resident else {
            return;
        };
        match call {
            Ok(Some(Call::One(path, Intent::Connect))) if self.zones.of(path) == Zone::Socket => {}
            Ok(Some(Call::One(_, Intent::Connect) | Call::Connect(_))) => resident.stir(),
            _ => self.stir_by_writing(),
        }
    }

    pub(super) fn stir_by_writing(&mut self) {
        let Some(resident) = &mut self.resident else {
            return;
        };
        resident.first_write.get_or_insert_with(SystemTime::now);
        resident.stir();
        if resident.guards.as_ref().is_some_and(|it| it.unfinished) {
            self.mend_guards();
        }
    }

    pub(super) fn farewell(&mut self) -> Option<Farewell> {
        let told = self.cut(true)?;
        Some(Farewell(self.resident.take()?.channel?, told))
    }

    fn cut(&mut self, last: bool) -> Option<Told> {
        let resident = self.resident.as_mut()?;
        let first_write = resident.first_write.take();
        let mut held = Vec::new();
        if !last && (first_write.is_some() || resident.was_holding) {
            held.extend(
                (resident.processes)()
                    .into_iter()
                    .flat_map(open_for_writing),
            );
            held.retain(|path: &RawPath| self.zones.of(path) == Zone::Workspace);
        }
        (resident.stirred, resident.was_holding) = (false, !held.is_empty());
        let report = Report {
            connections: self.outlet.as_mut().map(Outlet::cut).unwrap_or_default(),
            ..mem::take(&mut self.ledger).into_report()
        };
        if resident.is_blind {
            // Without a word to the engine, which asks again after every incomplete cut.
            resident.stirred = true;
            self.go_blind();
        }
        Some(Told::Cut(Box::new(Stretch {
            report,
            held,
            first_write,
            last,
        })))
    }

    fn guard(&mut self, guarded: Guarded) -> Result<(), Failure> {
        let Some(it) = self.resident.as_mut().and_then(|it| it.guards.as_mut()) else {
            return Ok(());
        };
        let lists = [
            &guarded.protect,
            &guarded.hide,
            &guarded.sockets,
            &guarded.linked,
        ];
        guards::forget_lapsed(lists.into_iter().flatten(), &mut self.zones);
        (self.linked).add(guards::apply(it.root, &guarded, &mut self.zones)?);
        (it.lasting, it.unfinished) = (lasting(guarded), false);
        Ok(())
    }
}

fn lasting(guarded: Guarded) -> Guarded {
    Guarded {
        sockets: Vec::new(),
        linked: Vec::new(),
        ..guarded
    }
}

/// A descriptor's link in `/proc` is writable if the descriptor is.
fn open_for_writing(pid: u32) -> impl Iterator<Item = RawPath> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter();
    descriptors.flatten().flatten().filter_map(|descriptor| {
        let path = fs::read_link(descriptor.path()).ok()?;
        let writes = path.is_absolute() && descriptor.metadata().ok()?.mode() & 0o200 != 0;
        writes.then_some(RawPath(path))
    })
}
