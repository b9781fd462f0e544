//! Asking a resident's init what the resident has done, while it runs.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use crate::channel::Channel;
use crate::denials::Judge;
use crate::wire::{Query, Stretch, Told};
use crate::{Cut, Ending, Error, Spec};

/// It has a socket of its own, so it works while the resident's output is held up.
pub struct Reporter {
    link: Mutex<Link>,
    /// An eventfd, which init raises at the first call after each cut.
    bell: OwnedFd,
    closed: AtomicBool,
    judge: Arc<Judge>,
}

struct Link {
    /// `None` once init has said its last.
    channel: Option<Channel>,
    /// There may be something to cut, although nothing waits to be read.
    stirred: bool,
    /// The last cut, if it came in place of another answer.
    last: Option<Box<Stretch>>,
}

impl Reporter {
    pub(crate) fn new(channel: Channel, bell: OwnedFd, judge: Arc<Judge>) -> Self {
        let link = Link {
            channel: Some(channel),
            stirred: false,
            last: None,
        };
        Self {
            link: Mutex::new(link),
            bell,
            closed: AtomicBool::new(false),
            judge,
        }
    }

    /// What each of its steps should say, such as a protection that it lacks.
    pub fn notes(&self) -> &[String] {
        &self.judge.notes
    }

    /// Covers every call that has gone ahead. If there was none, init is not even woken.
    pub fn cut(&self) -> Cut {
        let link = &mut *self.link.lock();
        let stretch = match (link.last.take(), &link.channel) {
            (Some(last), _) => last,
            (None, Some(channel)) if link.stirred || is_readable(channel, Some(Duration::ZERO)) => {
                match link.ask(&Query::Cut) {
                    Some((Told::Cut(stretch), _)) => stretch,
                    _ => return Cut::unknown(),
                }
            }
            (None, _) => return Cut::default(),
        };
        // Closing a file is no call that init sees.
        link.stirred = !stretch.held.is_empty() || stretch.report.incomplete;
        let mut outcome = self.judge.outcome(Ending::Exited(0), stretch.report, 0);
        Cut {
            writes: outcome.writes,
            held: stretch.held.into_iter().map(|path| path.0).collect(),
            first_write: stretch.first_write,
            denials: outcome.denials,
            notes: outcome.notes.split_off(self.judge.notes.len()),
        }
    }

    /// Returns once all that `spec` protects, hides or finds linked is guarded.
    pub fn guard(&self, spec: &Spec) -> Result<(), Error> {
        let link = &mut *self.link.lock();
        match link.ask(&Query::Guard(spec.into())) {
            Some((Told::Guarded(result), _)) => return Ok(result?),
            Some((Told::Cut(last), _)) => link.last = Some(last),
            // No process is left to guard against.
            _ => {}
        }
        Ok(())
    }

    /// A non-blocking TCP socket, not yet connected, on the loopback that the resident shares.
    pub fn socket(&self, ipv6: bool) -> Option<OwnedFd> {
        let link = &mut *self.link.lock();
        match link.ask(&Query::Socket { ipv6 })? {
            (Told::Cut(last), _) => link.last = Some(last),
            (_, mut fds) => return fds.pop(),
        }
        None
    }

    /// Has init keep a descriptor, and so any lock on it, until every process is dead.
    pub fn hold(&self, fd: BorrowedFd<'_>) {
        if let Some(channel) = &self.link.lock().channel {
            // It fails only if they are dead already.
            let _ = channel.send(&Query::Hold, &[fd]);
        }
    }

    /// From now on, its first write in the workspace after each lull waits for
    /// [`Observer::before_writing`](crate::Observer::before_writing).
    pub fn announce_writes(&self) {
        if let Some(channel) = &self.link.lock().channel {
            // It fails only if no process is left to write.
            let _ = channel.send(&Query::AnnounceWrites, &[]);
        }
    }

    /// Readable when [`Self::wait`] would return at once.
    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    /// Waits for the first call after a cut, or for [`Self::ring`]. False once it is closed.
    pub fn wait(&self) -> bool {
        let rung = !self.closed.load(SeqCst)
            && is_readable(&self.bell, None)
            && rustix::io::read(&self.bell, &mut [0; 8]).is_ok();
        rung && !self.closed.load(SeqCst)
    }

    pub fn ring(&self) {
        // It fails only if the counter is full, and then it is raised.
        let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }

    /// Ends every [`Self::wait`]. Cuts can still be made.
    pub fn close(&self) {
        self.closed.store(true, SeqCst);
        self.ring();
    }
}

impl Link {
    fn ask(&mut self, query: &Query) -> Option<(Told, Vec<OwnedFd>)> {
        let channel = self.channel.take()?;
        // An init that has gone has left its last cut to be read.
        let _ = channel.send(query, &[]);
        loop {
            let answer = channel.receive().ok()??;
            match &answer.0 {
                Told::Stirred => self.stirred = true,
                Told::Cut(stretch) if stretch.last => return Some(answer),
                _ => {
                    self.channel = Some(channel);
                    return Some(answer);
                }
            }
        }
    }
}

/// An error counts as readable, so that the read reports it.
fn is_readable(fd: &impl AsFd, patience: Option<Duration>) -> bool {
    let patience = patience.and_then(|it| Timespec::try_from(it).ok());
    let mut fds = [PollFd::new(fd, PollFlags::IN)];
    let ready: io::Result<_> =
        retry_on_intr(|| poll(&mut fds, patience.as_ref())).map_err(Into::into);
    !matches!(ready, Ok(0))
}
