//! A client's hold on a step, from before its sandbox exists until it has ended.

use std::{
    collections::HashMap,
    mem,
    sync::{Arc, mpsc::Sender},
    time::{Duration, Instant},
};

use belay_journal::record;
use belay_sandbox::{Control, Stream};
use belay_snapshot::Progress;
use parking_lot::{Condvar, Mutex};
use rustix::process::Signal;

use super::Capture;
use crate::error::{Error, Result};

/// A client waits for each piece of stdin to be taken. One that has sent this much more is broken.
const UNTAKEN_LIMIT: usize = 4 << 20;

pub enum Input {
    Stdin(Vec<u8>),
    CloseStdin,
    Signal(i32),
    Resize { rows: u16, columns: u16 },
    CloseOutput(Stream),
}

#[derive(Default)]
pub struct Remote {
    pub progress: Progress,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    control: Option<Control>,
    early: Vec<Input>,
    stdin: Capture,
    is_resident: bool,
    /// Takes stdin in place of the sandbox.
    diversion: Option<Sender<Input>>,
    untaken: usize,
    disturbed: bool,
    cancelled: bool,
    on_interrupt: Option<Box<dyn FnOnce() + Send>>,
}

impl State {
    fn deliver(&self, control: &Control, input: Input) {
        match (input, &self.diversion) {
            // It fails once the resident has ended.
            (input @ (Input::Stdin(_) | Input::CloseStdin), Some(to)) => drop(to.send(input)),
            (Input::Stdin(data), None) => control.stdin(data),
            (Input::CloseStdin, None) => control.close_stdin(),
            (Input::Signal(signal), _) => control.signal(signal),
            (Input::Resize { rows, columns }, _) => control.resize(rows, columns),
            (Input::CloseOutput(stream), _) => control.close_output(stream),
        }
    }

    fn check_interrupt(&mut self) {
        let is_due = self.cancelled || self.disturbed;
        if let Some(action) = self.on_interrupt.take_if(|_| is_due) {
            action();
        }
    }
}

impl Remote {
    pub fn send(&self, input: Input) {
        let mut state = self.state.lock();
        match &input {
            Input::Stdin(data) => {
                if !state.is_resident {
                    state.stdin.push(record::Stream::Stdin, data);
                }
                state.untaken += data.len();
            }
            Input::Signal(signal) => {
                state.disturbed |= ![Signal::STOP, Signal::CONT]
                    .iter()
                    .any(|it| it.as_raw() == *signal);
            }
            Input::CloseOutput(_) => state.disturbed = true,
            Input::CloseStdin | Input::Resize { .. } => {}
        }
        state.check_interrupt();
        if state.untaken > UNTAKEN_LIMIT || state.early.len() > 1000 {
            drop(state);
            return self.cancel();
        }
        match &state.control {
            Some(control) => state.deliver(control, input),
            None => state.early.push(input),
        }
    }

    /// Kills the step, now or as soon as it starts.
    pub fn cancel(&self) {
        let mut state = self.state.lock();
        state.cancelled = true;
        state.check_interrupt();
        state.control.iter().for_each(Control::kill);
    }

    /// For a step that waits to start: `action` is called once it is cancelled, or sent a signal to end it.
    pub fn on_interrupt(&self, action: impl FnOnce() + Send + 'static) {
        let mut state = self.state.lock();
        state.on_interrupt = Some(Box::new(action));
        state.check_interrupt();
    }

    pub fn check(&self) -> Result<()> {
        if self.state.lock().cancelled {
            Err(Error::Cancelled)
        } else {
            Ok(())
        }
    }

    pub fn attach(&self, control: Control) {
        let mut state = self.state.lock();
        mem::take(&mut state.early)
            .into_iter()
            .for_each(|input| state.deliver(&control, input));
        if state.cancelled {
            control.kill();
        }
        state.control = Some(control);
    }

    /// Its stdin is not recorded.
    pub fn attach_resident(&self, control: Control, diversion: Option<Sender<Input>>) {
        let mut state = self.state.lock();
        (state.is_resident, state.diversion) = (true, diversion);
        drop(state);
        self.attach(control);
    }

    pub fn stdin_taken(&self) {
        self.state.lock().untaken = 0;
    }

    /// What the client sent as stdin, and whether it disturbed the step.
    pub fn detach(&self) -> (Capture, bool) {
        let mut state = self.state.lock();
        (state.control, state.diversion) = (None, None);
        (mem::take(&mut state.stdin), state.disturbed)
    }
}

/// The requests in progress that a graceful stop has to wait for.
#[derive(Default)]
pub struct Activity {
    /// The requests, by address; and whether the daemon is stopping.
    state: Mutex<(HashMap<usize, Arc<Remote>>, bool)>,
    left: Condvar,
}

pub struct Active<'a>(&'a Activity, usize);

impl Activity {
    pub fn enter(&self, remote: &Arc<Remote>) -> Result<Active<'_>> {
        let (active, stopping) = &mut *self.state.lock();
        if *stopping {
            return Err(Error::Stopping);
        }
        let key = Arc::as_ptr(remote).addr();
        active.insert(key, remote.clone());
        Ok(Active(self, key))
    }

    pub fn count(&self) -> usize {
        self.state.lock().0.len()
    }

    /// Lets no more in, asks the steps to end, kills those that do not, and waits for their records.
    pub fn stop(&self, grace: Duration, patience: Duration) {
        let mut state = self.state.lock();
        state.1 = true;
        state
            .0
            .values()
            .for_each(|remote| remote.send(Input::Signal(Signal::TERM.as_raw())));
        self.left.wait_while_until(
            &mut state,
            |state| !state.0.is_empty(),
            Instant::now() + grace,
        );
        state.0.values().for_each(|remote| remote.cancel());
        self.left.wait_while_until(
            &mut state,
            |state| !state.0.is_empty(),
            Instant::now() + patience,
        );
    }

    pub fn is_stopping(&self) -> bool {
        self.state.lock().1
    }
}

impl Drop for Active<'_> {
    fn drop(&mut self) {
        self.0.state.lock().0.remove(&self.1);
        self.0.left.notify_all();
    }
}
