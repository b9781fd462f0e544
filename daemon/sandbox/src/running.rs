//! A step, from its start until its last process is gone.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, epoll, eventfd, poll};
use rustix::io::{Errno, ioctl_fionbio, read, retry_on_intr};
use rustix::termios::tcsetwinsize;

use crate::base::{Base, Started};
use crate::cgroup::Group;
use crate::control::{self, Control, Shared};
use crate::denials::Judge;
use crate::network::broker::Broker;
use crate::streams::{Input, Pipes, Wire, window, wiring};
use crate::wire::{Event, Order};
use crate::{Error, Observer, Outcome, Reporter, Spec, Stream};

const CHUNK: usize = 64 << 10;

/// Dropping it kills the step, and waits for that.
pub struct Running {
    shared: Arc<Shared>,
    stdin: Input,
    outputs: Vec<(Stream, OwnedFd)>,
    /// Kept past the end of its output: closing it would hang the step up.
    terminal: Option<OwnedFd>,
    judge: Arc<Judge>,
    reporter: Option<Reporter>,
    finished: bool,
    group: Option<Group>,
    _broker: Option<Broker>,
    /// Marks the base as busy.
    _base: Arc<Base>,
}

impl Running {
    pub(crate) fn new(
        Started { init, fds }: Started,
        Pipes {
            mut stdin,
            mut outputs,
            ..
        }: Pipes,
        spec: &Spec,
        judge: Judge,
        base: Arc<Base>,
        group: Option<Group>,
        broker: Option<Broker>,
    ) -> Result<Self, Error> {
        let (judge, mut fds) = (Arc::new(judge), fds.into_iter());
        let terminal = spec.stdio.terminal.and_then(|_| fds.next());
        let reporter = (fds.next().zip(fds.next()))
            .map(|(channel, bell)| Reporter::new(channel.into(), bell, judge.clone()));
        if let Some(terminal) = &terminal {
            ioctl_fionbio(terminal, true).map_err(io::Error::from)?;
            outputs.push((Stream::Terminal, terminal.try_clone()?));
            if wiring(&spec.stdio)[0] == Wire::Terminal {
                stdin.sink = Some(terminal.try_clone()?);
            }
        }
        let shared = Shared {
            init,
            inbox: Mutex::new(Some(Vec::new())),
            bell: eventfd(0, EventfdFlags::CLOEXEC).map_err(io::Error::from)?,
        };
        Ok(Self {
            shared: Arc::new(shared),
            stdin,
            outputs,
            terminal,
            judge,
            reporter,
            finished: false,
            group,
            _broker: broker,
            _base: base,
        })
    }

    pub fn control(&self) -> Control {
        Control(self.shared.clone())
    }

    /// A resident's, once.
    pub fn reporter(&mut self) -> Option<Reporter> {
        self.reporter.take()
    }

    /// Returns when every process of the step is dead and reaped, and its output is delivered.
    pub fn wait(mut self, observer: &mut dyn Observer) -> Result<Outcome, Error> {
        let mut buffer = vec![0; CHUNK];
        loop {
            if let Turn::Over(outcome) = self.turn(None, &mut buffer, observer)? {
                return Ok(*outcome);
            }
        }
    }

    /// For a step with no stdin that has no thread to itself: readable when [`Self::advance`] has work.
    pub fn readiness(&self) -> io::Result<OwnedFd> {
        let set = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let outputs = self.outputs.iter().map(|(_, fd)| fd.as_fd());
        for fd in outputs.chain([self.shared.init.as_fd()]) {
            epoll::add(
                &set,
                fd,
                epoll::EventData::new_u64(0),
                epoll::EventFlags::IN,
            )?;
        }
        Ok(set)
    }

    /// One round of [`Self::wait`], which waits for nothing.
    pub fn advance(&mut self, observer: &mut dyn Observer) -> Result<Turn, Error> {
        self.turn(Some(&Timespec::default()), &mut [0; CHUNK], observer)
    }

    fn turn(
        &mut self,
        patience: Option<&Timespec>,
        buffer: &mut [u8],
        observer: &mut dyn Observer,
    ) -> Result<Turn, Error> {
        let ready = self.poll(patience)?;
        if ready.inbox {
            self.read_inbox()?;
        }
        if ready.stdin && self.stdin.feed() {
            observer.stdin_ready();
        }
        self.outputs.retain(|(stream, fd)| {
            !ready.outputs.contains(stream) || relay(*stream, fd, buffer, observer).is_some()
        });
        if !ready.init {
            return Ok(match ready.outputs.is_empty() {
                true => Turn::Idle,
                false => Turn::Busy,
            });
        }
        match self.shared.init.receive()? {
            Some((Event::Writing, _)) => {
                observer.before_writing();
                // This fails if the step has ended meanwhile, and then its report is next.
                let _ = self.shared.init.send(&Order::Write, &[]);
                Ok(Turn::Busy)
            }
            Some((Event::Unlink(path), _)) => {
                let private = observer.unlink_shared(&path);
                // This fails if the step has ended meanwhile, and then its report is next.
                let _ = self
                    .shared
                    .init
                    .send(&Order::Unlinked { path, private }, &[]);
                Ok(Turn::Busy)
            }
            Some((Event::Executed, _)) => {
                observer.executed();
                Ok(Turn::Busy)
            }
            Some((Event::Finished(ending, report), _)) => {
                self.finished = true;
                self.drain(buffer, observer);
                let mut outcome = self.judge.outcome(ending, report, self.stdin.consumed());
                if let Some(group) = &self.group {
                    group.measure(&mut outcome.usage);
                }
                Ok(Turn::Over(outcome.into()))
            }
            Some((Event::Failed(failure), _)) => Err(io::Error::other(failure.cause()).into()),
            _ => Err(io::Error::other("its init died, and the step with it").into()),
        }
    }

    fn poll(&self, patience: Option<&Timespec>) -> io::Result<Ready> {
        let readable = |fd| PollFd::from_borrowed_fd(fd, PollFlags::IN);
        let mut fds = vec![
            readable(self.shared.init.as_fd()),
            readable(self.shared.bell.as_fd()),
        ];
        fds.extend(self.outputs.iter().map(|(_, fd)| readable(fd.as_fd())));
        fds.extend(
            self.stdin
                .waiting()
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::OUT)),
        );
        retry_on_intr(|| poll(&mut fds, patience))?;
        let mut ready = fds.iter().map(|fd| !fd.revents().is_empty());
        let mut next = || ready.next().unwrap_or(false);
        Ok(Ready {
            init: next(),
            inbox: next(),
            outputs: self
                .outputs
                .iter()
                .map(|(stream, _)| *stream)
                .filter(|_| next())
                .collect(),
            stdin: next(),
        })
    }

    fn read_inbox(&mut self) -> io::Result<()> {
        read(&self.shared.bell, &mut [0; 8])?;
        let inbox = self.shared.inbox.lock().replace(Vec::new());
        for input in inbox.into_iter().flatten() {
            match input {
                control::Input::Data(data) => self.stdin.push(data),
                control::Input::End => self.stdin.close(),
                control::Input::Resize(rows, columns) => {
                    if let Some(terminal) = &self.terminal {
                        tcsetwinsize(terminal, window(rows, columns))?;
                    }
                }
                control::Input::Close(closed) => {
                    self.outputs.retain(|(stream, _)| *stream != closed);
                    if closed == Stream::Terminal
                        && self.terminal.take().is_some()
                        && self.stdin.is_terminal()
                    {
                        self.stdin.sink = None;
                    }
                }
            }
        }
        Ok(())
    }

    /// Reads what is there rather than to the end: a pipe may have been passed to another step.
    fn drain(&self, buffer: &mut [u8], observer: &mut dyn Observer) {
        const LARGEST_PIPE: usize = 16 << 20;
        for (stream, fd) in &self.outputs {
            let mut total = 0;
            while total < LARGEST_PIPE
                && let Some(count @ 1..) = relay(*stream, fd, buffer, observer)
            {
                total += count;
            }
        }
    }
}

/// What came of [`Running::advance`].
pub enum Turn {
    /// There was nothing to read.
    Idle,
    Busy,
    Over(Box<Outcome>),
}

struct Ready {
    init: bool,
    inbox: bool,
    outputs: Vec<Stream>,
    stdin: bool,
}

/// Passes on one read's worth, and returns how much that was, or `None` at the end.
fn relay(
    stream: Stream,
    fd: &OwnedFd,
    buffer: &mut [u8],
    observer: &mut dyn Observer,
) -> Option<usize> {
    match read(fd, &mut *buffer) {
        Err(Errno::AGAIN) => Some(0),
        // A terminal ends with EIO.
        Ok(0) | Err(_) => None,
        Ok(count) => {
            observer.output(stream, &buffer[..count]);
            Some(count)
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        *self.shared.inbox.lock() = None;
        if !self.finished {
            self.shared.init.hang_up();
            while let Ok(Some((Event::Unlink(_) | Event::Writing | Event::Executed, _))) =
                self.shared.init.receive()
            {}
        }
    }
}
