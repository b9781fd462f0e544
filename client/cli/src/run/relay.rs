//! Carries a running step's input, output and signals.

use std::{io, os::fd::BorrowedFd, time::Duration};

use belay_sdk::{
    Run,
    v1::{Ending, Output, OutputStream, RunFinished, SnapshotProgress, run_response::Response},
};
use rustix::{
    process::{Signal, getpid, kill_process},
    stdio,
};
use tokio::time::{sleep, timeout};

use super::{
    output::Writer,
    progress::Progress,
    signals::{self, Signals},
    stdin::Feeder,
    streams::Streams,
    terminal::{self, Raw},
};
use crate::{
    error::{Error, Exit, Result},
    prompt, text,
};

/// With this much unwritten we stop receiving, and flow control holds the step back.
const BACKLOG: usize = 1 << 20;

/// More than can be in flight. The news that a signal killed the step queues behind its output, so
/// each fatal signal allows this much more, lest a stalled reader keep us alive for ever.
const IN_FLIGHT: usize = 16 << 20;

/// How long a stalled reader is waited for, once we have been told to end.
const GRACE: Duration = Duration::from_millis(500);

/// Time for the connection to send a request before we stop running.
const SENDING: Duration = Duration::from_millis(20);

/// The most output that `--json` holds in memory.
const CAPTURE_LIMIT: usize = 64 << 20;

const HELD_LIMIT: usize = 16 << 10;

pub enum Ended {
    Finished(Box<RunFinished>),
    /// A signal made us leave early.
    Abandoned(Exit),
}

pub struct Relay<'a> {
    run: Run,
    signals: Signals,
    streams: &'a Streams,
    quiet: bool,
    feeder: Option<Feeder>,
    writer: Writer,
    backlog_limit: usize,
    /// The last fatal signal that was passed on, unless the step survived it.
    told_to_end: Option<Signal>,
    write_error: Option<io::Error>,
    raw: Option<Raw>,
    progress: Option<Progress>,
    captured: Vec<Output>,
    output_bytes: usize,
    /// Remarks that wait until a full-screen program has ended.
    held: Option<String>,
}

impl<'a> Relay<'a> {
    pub fn new(run: Run, signals: Signals, streams: &'a Streams, quiet: bool) -> Result<Self> {
        let feeder =
            (!streams.no_stdin).then(|| Feeder::start(stdio::stdin(), run.input().clone()));
        let mut relay = Self {
            run,
            signals,
            streams,
            quiet,
            feeder: feeder.transpose().map_err(Error::io("read stdin"))?,
            writer: Writer::default(),
            backlog_limit: BACKLOG,
            told_to_end: None,
            write_error: None,
            raw: None,
            progress: None,
            captured: Vec::new(),
            output_bytes: 0,
            held: None,
        };
        relay.hand_over_terminal();
        Ok(relay)
    }

    /// A program that has the terminal may be drawing on all of it, so nothing is printed there until it ends.
    pub fn spare_the_screen(&mut self) {
        if self.streams.stderr_is_terminal && self.streams.terminal.is_some_and(|it| !it.cooked) {
            self.held = Some(String::new());
        }
    }

    /// Returns with the step's output written and the terminal in its usual mode.
    pub async fn until_finished(&mut self) -> Result<Ended> {
        let ended = self.relay().await;
        self.progress = None;
        // Output that came before a failure is still the user's.
        let abandoned = self.drain().await;
        self.raw = None;
        if let Some(held) = self.held.take() {
            self.remark(held)?;
        }
        Ok(match (ended?, abandoned) {
            (_, Some(signal)) => Ended::Abandoned(Exit::signal(signal)),
            (ended, None) => ended,
        })
    }

    /// The output that was collected, and whether some is missing.
    pub fn captured(&self) -> (&[Output], bool) {
        (&self.captured, self.output_bytes > CAPTURE_LIMIT)
    }

    /// Prints something of our own. With signals caught, a plain write could not be interrupted.
    pub fn print(&mut self, stream: OutputStream, data: Vec<u8>) -> Result<()> {
        match stream {
            OutputStream::Stdout => self.write(stream, stdio::stdout(), data),
            // A remark that cannot be written is no failure of the step's.
            _ => self.write(OutputStream::Unspecified, stdio::stderr(), data),
        }
    }

    /// Waits for what was printed. A step whose output was lost does not pass for a success.
    pub async fn close(mut self, exit: Exit) -> Result<Exit> {
        match (self.drain().await, self.write_error) {
            (Some(signal), _) => Ok(Exit::signal(signal)),
            (None, Some(error)) => Err(Error::Output(error)),
            (None, None) => Ok(exit),
        }
    }

    async fn relay(&mut self) -> Result<Ended> {
        loop {
            tokio::select! {
                biased;
                signal = self.signals.next() => {
                    // During a snapshot there is no process to pass it to.
                    if self.progress.is_some() && signals::is_fatal(signal) {
                        return Ok(Ended::Abandoned(Exit::signal(signal)));
                    }
                    self.on_signal(signal).await;
                }
                written = self.writer.written() => self.on_written(written),
                response = self.run.next(), if self.writer.backlog() < self.backlog_limit => match response? {
                    Response::Output(output) => self.on_output(output)?,
                    Response::StdinReady(_) => self.feeder.iter().for_each(Feeder::ready),
                    Response::Progress(progress) => self.on_progress(&progress),
                    Response::Warning(warning) => self.remark(text::warning(&warning))?,
                    Response::Question(_) if self.held.is_some() => {}
                    Response::Question(approval) => self.remark(prompt::waiting(&approval))?,
                    Response::Finished(finished) => {
                        if let Some(feeder) = self.feeder.take() {
                            feeder.finish(finished.stdin_consumed);
                        }
                        // A step that handled the signal would have waited for its reader.
                        let killed = finished.step.as_ref().is_some_and(|step| step.ending() == Ending::Signaled);
                        self.told_to_end = self.told_to_end.filter(|_| killed);
                        return Ok(Ended::Finished(finished.into()));
                    }
                    _ => {}
                },
            }
        }
    }

    /// Waits for the writer. If a signal makes us give up, returns it.
    async fn drain(&mut self) -> Option<Signal> {
        while self.writer.backlog() > 0 {
            tokio::select! {
                written = self.writer.written() => self.on_written(written),
                signal = self.signals.next() => match signal {
                    Signal::TSTP => self.suspend().await,
                    _ if signals::is_fatal(signal) => return Some(signal),
                    _ => {}
                },
                () = sleep(GRACE), if self.told_to_end.is_some() => return self.told_to_end,
            }
        }
        None
    }

    async fn on_signal(&mut self, signal: Signal) {
        match signal {
            Signal::WINCH => self.resize(),
            Signal::TSTP => self.suspend().await,
            Signal::CONT => self.resume(),
            _ => {
                self.run.input().signal(signal.as_raw());
                self.backlog_limit = self.writer.backlog() + IN_FLIGHT;
                self.told_to_end = Some(signal);
            }
        }
    }

    async fn suspend(&mut self) {
        // The step's process group is orphaned, and the kernel discards TSTP for such a group.
        self.run.input().signal(Signal::STOP.as_raw());
        self.raw = None;
        if timeout(SENDING, self.signals.continued()).await.is_err() {
            let _ = kill_process(getpid(), Signal::STOP);
        } else {
            self.resume();
        }
    }

    fn resume(&mut self) {
        // The shell may have reset the terminal while we were stopped.
        self.raw = None;
        self.hand_over_terminal();
        self.resize();
        self.run.input().signal(Signal::CONT.as_raw());
    }

    fn resize(&self) {
        if let Some(size) = self.streams.screen.and_then(terminal::size) {
            self.run.input().resize(size);
        }
    }

    /// Puts the terminal in raw mode if the step is to have it, and no progress bar does.
    fn hand_over_terminal(&mut self) {
        let wanted = self
            .streams
            .terminal
            .is_some_and(|terminal| !terminal.cooked);
        if wanted && self.raw.is_none() && self.progress.is_none() {
            self.raw = Raw::enter(stdio::stdin());
        }
    }

    fn on_progress(&mut self, progress: &SnapshotProgress) {
        if progress.done {
            return self.end_progress();
        }
        self.raw = None;
        self.progress
            .get_or_insert_with(|| Progress::new(self.quiet))
            .update(progress);
    }

    fn end_progress(&mut self) {
        if self.progress.take().is_some() {
            self.hand_over_terminal();
        }
    }

    fn remark(&mut self, mut line: String) -> Result<()> {
        if let Some(held) = &mut self.held {
            if held.len() < HELD_LIMIT {
                *held += &line;
            }
            return Ok(());
        }
        if self.raw.is_some() && self.streams.stderr_is_terminal {
            line = line.replace('\n', "\r\n");
        }
        self.print(OutputStream::Stderr, line.into())
    }

    fn on_output(&mut self, output: Output) -> Result<()> {
        self.end_progress();
        let fd = match output.stream() {
            OutputStream::Terminal => self.streams.screen,
            _ if self.streams.captured => {
                self.output_bytes = self.output_bytes.saturating_add(output.data.len());
                if self.output_bytes <= CAPTURE_LIMIT {
                    self.captured.push(output);
                }
                return Ok(());
            }
            OutputStream::Stdout => Some(stdio::stdout()),
            OutputStream::Stderr | OutputStream::Unspecified => Some(stdio::stderr()),
        };
        fd.map_or(Ok(()), |fd| self.write(output.stream(), fd, output.data))
    }

    fn write(
        &mut self,
        stream: OutputStream,
        fd: BorrowedFd<'static>,
        data: Vec<u8>,
    ) -> Result<()> {
        self.writer.push(stream, fd, data).map_err(Error::Output)
    }

    fn on_written(&mut self, (stream, outcome): (OutputStream, io::Result<()>)) {
        // A terminal that has gone away says so with SIGHUP.
        if let (OutputStream::Stdout | OutputStream::Stderr, Err(error)) = (stream, outcome) {
            self.run.input().close_output(stream);
            if error.kind() != io::ErrorKind::BrokenPipe {
                self.write_error.get_or_insert(error);
            }
        }
    }
}
