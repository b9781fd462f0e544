//! The engine's hold on one warm base, and on its spare sandbox.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Error;
use crate::channel::Channel;
use crate::leftovers::Leftovers;
use crate::lender::{NamespaceLender, with_namespace};
use crate::network::open_files;
use crate::plan::Plan;
use crate::view::{Layout, Memo};
use crate::wire::{Event, Failure, Go, Hello, Request, VERSION};

pub(crate) struct Base {
    pub memo: Memo,
    launcher: PathBuf,
    stage: PathBuf,
    lender: Option<Arc<dyn NamespaceLender>>,
    state: Mutex<State>,
}

struct State {
    process: Option<Process>,
    spare: Option<Spare>,
    leftovers: Leftovers,
}

/// An init that is building its sandbox, or waiting in it.
pub(crate) struct Spare {
    layout: Arc<Layout>,
    init: Channel,
}

impl Spare {
    fn end(self) {
        self.init.hang_up();
        while let Ok(Some(_)) = self.init.receive::<Event>() {}
    }
}

/// A sandbox whose command has been started.
pub(crate) struct Started {
    pub init: Channel,
    /// Its terminal, and then a resident's socket and bell.
    pub fds: Vec<OwnedFd>,
}

impl Base {
    pub fn new(
        launcher: &Path,
        stage: PathBuf,
        store: &Path,
        lender: Option<Arc<dyn NamespaceLender>>,
    ) -> Self {
        let state = State {
            process: None,
            spare: None,
            leftovers: Leftovers::load(store),
        };
        Self {
            memo: Memo::default(),
            launcher: launcher.into(),
            stage,
            lender,
            state: Mutex::new(state),
        }
    }

    /// Gives the request to the spare, which sets the guards while the caller checks the plan.
    pub fn brief_spare(&self, request: &Request, pipes: &[BorrowedFd]) -> Option<Spare> {
        let spare = self.state.lock().spare.take()?;
        spare.init.send(request, pipes).is_ok().then_some(spare)
    }

    /// `spare` is from [`Self::brief_spare`].
    pub fn start(
        self: &Arc<Self>,
        layout: Arc<Layout>,
        mut spare: Option<Spare>,
        request: &Request,
        pipes: &[BorrowedFd],
        cgroups: &[BorrowedFd],
    ) -> Result<Started, Error> {
        let plan = &layout.plan;
        let fitting = spare
            .take_if(|spare| Arc::ptr_eq(&spare.layout, &layout) || spare.layout.plan == *plan);
        if !plan.own_network {
            self.tidy(&layout.points, spare)?;
        }
        // A spare can have gone stale in ways that only it can tell. It has run nothing if it fails.
        let started = match fitting.map(|spare| go(spare.init, cgroups)) {
            Some(Ok(started)) => started,
            _ => {
                let init = self.prepare(&mut self.state.lock(), plan)?;
                match init.send(request, pipes) {
                    Err(error) if !is_gone(&error) => return Err(error.into()),
                    _ => go(init, cgroups)?,
                }
            }
        };
        if !plan.own_network {
            let mut state = self.state.lock();
            // Without a spare the next step builds its own, and reports the error.
            let init = self.prepare(&mut state, plan).ok();
            state.spare = init.map(|init| Spare { layout, init });
        }
        Ok(started)
    }

    /// Notes the mount points that a step needs, and removes those of other plans. That detaches
    /// what is mounted on them, so it waits for a step that has the base to itself.
    fn tidy(
        self: &Arc<Self>,
        points: &BTreeSet<PathBuf>,
        unfit: Option<Spare>,
    ) -> Result<(), Error> {
        let mut state = self.state.lock();
        // One reference is the pool's.
        if state.leftovers.any_besides(points) && Arc::strong_count(self) == 2 {
            // A spare that is still building would make them again.
            for spare in unfit.into_iter().chain(state.spare.take()) {
                spare.end();
            }
            state.leftovers.remove_all_but(points)?;
        }
        state.leftovers.add(points)
    }

    /// Returns once the spare has gone, and so makes no more mount points.
    pub fn end_spare(&self) {
        let spare = self.state.lock().spare.take();
        spare.into_iter().for_each(Spare::end);
    }

    /// Ends the launcher. Running steps do not depend on it.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        (state.spare, state.process) = (None, None);
    }

    fn prepare(&self, state: &mut State, plan: &Plan) -> Result<Channel, Error> {
        let (init, theirs) = Channel::pair()?;
        let send = |process: &Process| process.channel.send(plan, &[theirs.as_fd()]);
        if state
            .process
            .as_ref()
            .is_none_or(|process| send(process).is_err())
        {
            let spawn = |namespace| Process::spawn(&self.launcher, &self.stage, namespace);
            let process = with_namespace(self.lender.as_deref(), spawn)?;
            send(state.process.insert(process))?;
        }
        Ok(init)
    }
}

pub(crate) fn go(init: Channel, cgroups: &[BorrowedFd]) -> Result<Started, Error> {
    match init.send(&Go, cgroups) {
        Err(error) if !is_gone(&error) => return Err(error.into()),
        _ => {}
    }
    match init.receive()? {
        Some((Event::Started, fds)) => Ok(Started { init, fds }),
        Some((Event::Failed(failure), _)) => Err(failure.into()),
        _ => Err(io::Error::other("its init died").into()),
    }
}

/// An init that has failed is gone, but has left its reason to be read.
fn is_gone(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset
    )
}

struct Process {
    channel: Channel,
    child: Option<Child>,
}

impl Process {
    fn spawn(launcher: &Path, stage: &Path, namespace: Option<OwnedFd>) -> Result<Self, Error> {
        std::fs::create_dir_all(stage).map_err(Error::storage(stage))?;
        let failed = |source| Error::Launcher {
            path: launcher.into(),
            source,
        };
        let (channel, theirs) = Channel::pair()?;
        let child = Command::new(launcher)
            .arg("base")
            .env_clear()
            .current_dir("/")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(failed)?;
        let process = Self {
            channel,
            child: Some(child),
        };
        let hello = Hello {
            version: VERSION,
            stage: stage.into(),
            open_files: open_files::usual(),
        };
        let lent = namespace.as_ref().map(AsFd::as_fd);
        process
            .channel
            .send(&hello, lent.as_slice())
            .map_err(failed)?;
        match process
            .channel
            .receive::<Result<(), Failure>>()
            .map_err(failed)?
        {
            Some((ready, _)) => ready.map(|()| process).map_err(Error::from),
            None => Err(failed(io::Error::other("it exited without a word"))),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.channel.hang_up();
        // Unmounting the caches syncs their file system, which can take seconds.
        if let Some(mut child) = self.child.take() {
            drop(std::thread::Builder::new().spawn(move || child.wait()));
        }
    }
}
