//! What becomes of a process, and how often it is tried again.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Doubling stops here, unless the first pause is longer already.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// For its dependencies or for policy, before its first run.
    #[default]
    Waiting,
    Running,
    Recovering,
    Exited,
    Stopped,
    Failed,
}

impl State {
    /// Only a request to start it leads out of such a state.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Exited | Self::Stopped | Self::Failed)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Recovering => "recovering",
            Self::Exited => "exited",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Started,
    /// It has been healthy for a whole stretch.
    Healthy,
    /// It exited with 0.
    Succeeded,
    /// It ended, or had to be ended, and nobody had asked.
    Crashed,
    /// It cannot be started, and trying again would not help.
    Refused,
    /// Somebody has asked for its end, which may take a while.
    Stopping,
    Stopped,
    /// The daemon ended, which is not the process's fault.
    Suspended,
}

/// A process's course since somebody last asked for it to start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Life {
    pub state: State,
    pub restarts: u32,
    /// The slots that restarts have taken and health has not earned back.
    pub used: u32,
    pub stopping: bool,
}

impl Life {
    #[must_use]
    pub fn after(mut self, event: Event, slots: u32) -> Self {
        self.state = match event {
            _ if self.state.is_final() => return self,
            Event::Started => State::Running,
            Event::Healthy => {
                if self.state == State::Running {
                    self.used = 0;
                }
                self.state
            }
            Event::Stopping => {
                self.stopping = true;
                self.state
            }
            _ if self.stopping => State::Stopped,
            Event::Stopped => State::Stopped,
            Event::Succeeded => State::Exited,
            Event::Suspended => State::Recovering,
            Event::Crashed if self.used < slots => {
                (self.used, self.restarts) = (self.used + 1, self.restarts.saturating_add(1));
                State::Recovering
            }
            Event::Crashed | Event::Refused => State::Failed,
        };
        self.stopping &= !self.state.is_final();
        self
    }

    /// How long to wait before the restart that took the last slot.
    pub fn pause(&self, first: Duration) -> Duration {
        let factor = 2u32.saturating_pow(self.used.saturating_sub(1));
        first.saturating_mul(factor).min(LONGEST_PAUSE.max(first))
    }
}
