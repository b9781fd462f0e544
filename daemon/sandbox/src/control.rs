//! Steering a running step from other threads.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Stream;
use crate::channel::Channel;
use crate::wire::Order;

/// None of its methods blocks, and all do nothing once the step has ended.
#[derive(Clone)]
pub struct Control(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    /// Signals go straight to init, so that they arrive while the step's output is held up.
    pub init: Channel,
    /// `None` once nobody will read it.
    pub inbox: Mutex<Option<Vec<Input>>>,
    /// An eventfd, raised when the inbox has something.
    pub bell: OwnedFd,
}

pub(crate) enum Input {
    Data(Vec<u8>),
    End,
    Resize(u16, u16),
    Close(Stream),
}

impl Control {
    /// Sends a signal to the command's process group.
    pub fn signal(&self, signal: i32) {
        // It fails if the step is over, or has hundreds of signals waiting.
        let _ = self.0.init.offer(&Order::Signal(signal));
    }

    /// Sends TERM to every process of the step, and KILL to those left after `grace`. It ends as timed out.
    pub fn stop(&self, grace: std::time::Duration) {
        if self.0.init.offer(&Order::Stop(grace)).is_err() {
            self.kill();
        }
    }

    /// Kills every process of the step.
    pub fn kill(&self) {
        self.0.init.hang_up();
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        self.post(Input::Resize(rows, columns));
    }

    /// Wait for [`Observer::stdin_ready`](crate::Observer::stdin_ready) before sending more.
    pub fn stdin(&self, data: Vec<u8>) {
        self.post(Input::Data(data));
    }

    /// Takes effect after what was sent before. A terminal gets its end-of-file character.
    pub fn close_stdin(&self) {
        self.post(Input::End);
    }

    /// The step gets SIGPIPE if it writes there; closing its terminal hangs it up.
    pub fn close_output(&self, stream: Stream) {
        self.post(Input::Close(stream));
    }

    fn post(&self, input: Input) {
        if let Some(inbox) = &mut *self.0.inbox.lock() {
            inbox.push(input);
            // It fails only if the counter is full, and then it is raised.
            let _ = rustix::io::write(&self.0.bell, &1u64.to_ne_bytes());
        }
    }
}
