//! A step, from its start until its process group is killed.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::thread::{Builder, JoinHandle};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, read, retry_on_intr};
use rustix::termios::tcsetwinsize;

use super::control::{Control, Message};
use super::group::Group;
use super::spawn::{Pty, pipe, read_report, spawn};
use crate::seatbelt::Compiled;
use crate::streams::{Input, Pipes, Wire, window, wiring};
use crate::{Ending, Error, Observer, Outcome, Spec, Stream, Writes};

const CHUNK: usize = 64 << 10;

/// `poll` is not dependable on macOS's devices, so a terminal is tried at this interval.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 5_000_000,
};

/// Dropping it kills the step, and waits for that.
pub struct Running {
    control: Control,
    inbox: Receiver<Message>,
    stdin: Input,
    outputs: Vec<(Stream, OwnedFd)>,
    /// Both sides are kept: macOS discards unread output when the step's side is last closed.
    terminal: Option<Pty>,
    not_started: Option<Ending>,
    reaper: Option<JoinHandle<()>>,
    notes: Vec<String>,
    /// Marks the private directories as in use.
    _store: Arc<()>,
}

impl Running {
    pub(super) fn start(
        spec: &Spec,
        compiled: Compiled,
        launcher: &Path,
        terminal: Option<Pty>,
        notes: Vec<String>,
        store: Arc<()>,
    ) -> Result<Self, Error> {
        let Pipes {
            theirs,
            mut stdin,
            mut outputs,
        } = Pipes::new(&spec.stdio)?;
        if let Some(terminal) = &terminal {
            outputs.push((Stream::Terminal, terminal.outer.try_clone()?));
            if wiring(&spec.stdio)[0] == Wire::Terminal {
                stdin.sink = Some(terminal.outer.try_clone()?);
            }
        }
        let bell = pipe()?;
        for end in [&bell.0, &bell.1] {
            ioctl_fionbio(end, true).map_err(io::Error::from)?;
        }
        let inner = terminal.as_ref().map(|terminal| &terminal.inner);
        let (leader, report) = spawn(spec, compiled, launcher, theirs, inner)?;
        let (sender, inbox) = channel();
        let control = Control {
            group: Arc::new(Group::new(leader)),
            inbox: sender,
            bell: Arc::new(bell),
        };
        let running = Self {
            control,
            inbox,
            stdin,
            outputs,
            terminal,
            not_started: None,
            reaper: None,
            notes,
            _store: store,
        };
        running.supervise(spec, report)
    }

    fn supervise(mut self, spec: &Spec, report: File) -> Result<Self, Error> {
        let control = self.control();
        let reap = move || control.post(Message::Finished(control.group.finish()));
        self.reaper = Some(Builder::new().spawn(reap)?);
        if let Some(timeout) = spec.timeout {
            let group = self.control.group.clone();
            Builder::new().spawn(move || group.limit(timeout))?;
        }
        self.not_started = read_report(report).map_err(|error| match error {
            Error::Setup(cause) => Error::Setup(format!("{cause}: {}", self.complaint())),
            other => other,
        })?;
        Ok(self)
    }

    /// What `sandbox-exec` printed before it gave up.
    fn complaint(&self) -> String {
        let mut buffer = vec![0; CHUNK];
        let mut text = String::new();
        for (_, fd) in &self.outputs {
            let count = read(fd, &mut buffer[..]).unwrap_or(0);
            text += String::from_utf8_lossy(&buffer[..count]).trim();
        }
        text
    }

    pub fn control(&self) -> Control {
        self.control.clone()
    }

    pub fn reporter(&mut self) -> Option<super::Reporter> {
        Some(super::Reporter::new(self.notes.clone()))
    }

    /// Returns when the command is reaped, its group is killed, and its output is delivered.
    pub fn wait(mut self, observer: &mut dyn Observer) -> Result<Outcome, Error> {
        const LARGEST_BACKLOG: usize = 256;
        let mut buffer = vec![0; CHUNK];
        loop {
            if !self.relay(&mut buffer, observer) {
                self.pause()?;
            }
            let _ = read(&self.control.bell.0, &mut buffer[..]);
            while let Ok(message) = self.inbox.try_recv() {
                match message {
                    Message::Data(data) => self.stdin.push(data),
                    Message::End => self.stdin.close(),
                    Message::Resize(rows, columns) => {
                        if let Some(terminal) = &self.terminal {
                            // It fails once the session is over.
                            let _ = tcsetwinsize(&terminal.outer, window(rows, columns));
                        }
                    }
                    Message::Close(stream) => self.close(stream),
                    Message::Finished(result) => {
                        let (ending, usage) = result?;
                        // Not to the end: a process that left the group may write for ever.
                        for _ in 0..LARGEST_BACKLOG {
                            if !self.relay(&mut buffer, observer) {
                                break;
                            }
                        }
                        return Ok(Outcome {
                            ending: self.not_started.take().unwrap_or(ending),
                            stdin_consumed: self.stdin.consumed(),
                            usage,
                            writes: Writes {
                                incomplete: true,
                                ..Writes::default()
                            },
                            denials: Vec::new(),
                            notes: std::mem::take(&mut self.notes),
                        });
                    }
                }
            }
            if self.stdin.waiting().is_some() && self.stdin.feed() {
                observer.stdin_ready();
            }
        }
    }

    /// Passes on one read's worth of each stream, and returns whether there was any.
    fn relay(&mut self, buffer: &mut [u8], observer: &mut dyn Observer) -> bool {
        let mut any = false;
        self.outputs
            .retain(|(stream, fd)| match read(fd, &mut *buffer) {
                Err(Errno::AGAIN | Errno::INTR) => true,
                Ok(0) | Err(_) => false,
                Ok(count) => {
                    observer.output(*stream, &buffer[..count]);
                    any = true;
                    true
                }
            });
        any
    }

    /// Until there may be something to do.
    fn pause(&self) -> io::Result<()> {
        let readable = |fd| PollFd::from_borrowed_fd(fd, PollFlags::IN);
        let mut fds = vec![readable(self.control.bell.0.as_fd())];
        let pipes = self
            .outputs
            .iter()
            .filter(|(stream, _)| *stream != Stream::Terminal);
        fds.extend(pipes.map(|(_, fd)| readable(fd.as_fd())));
        let sink = self.stdin.waiting().filter(|_| !self.stdin.is_terminal());
        fds.extend(sink.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::OUT)));
        retry_on_intr(|| poll(&mut fds, self.terminal.as_ref().map(|_| &TICK)))?;
        Ok(())
    }

    fn close(&mut self, closed: Stream) {
        self.outputs.retain(|(stream, _)| *stream != closed);
        if closed == Stream::Terminal && self.terminal.take().is_some() && self.stdin.is_terminal()
        {
            self.stdin.sink = None;
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.control.kill();
        // A session's leader does not exit while its terminal has unread output.
        self.close(Stream::Terminal);
        match self.reaper.take() {
            Some(reaper) => drop(reaper.join()),
            None => drop(self.control.group.finish()),
        }
    }
}
