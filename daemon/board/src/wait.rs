//! Waiting without polling, until a deadline or until another thread cancels it.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

/// How long a call may block. Cancelling it cancels its clones, and cannot be undone.
#[derive(Clone, Debug)]
pub struct Wait {
    deadline: Option<Instant>,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Debug, Default)]
struct Shared {
    cancelled: bool,
    bells: Vec<Weak<Bell>>,
}

impl Wait {
    pub fn none() -> Self {
        Self::at_most(Duration::ZERO)
    }

    pub fn at_most(time: Duration) -> Self {
        Self::forever().limited(time)
    }

    pub fn forever() -> Self {
        Self {
            deadline: None,
            shared: Arc::default(),
        }
    }

    /// A clone that also ends `time` from now.
    pub fn limited(&self, time: Duration) -> Self {
        let limit = Instant::now().checked_add(time);
        Self {
            deadline: self.deadline.into_iter().chain(limit).min(),
            shared: self.shared.clone(),
        }
    }

    pub fn cancel(&self) {
        let mut shared = self.shared.lock();
        shared.cancelled = true;
        (shared.bells.drain(..).filter_map(|bell| bell.upgrade())).for_each(|bell| bell.ring());
    }

    pub fn is_cancelled(&self) -> bool {
        self.shared.lock().cancelled
    }

    pub fn is_over(&self) -> bool {
        self.is_cancelled()
            || self
                .deadline
                .is_some_and(|deadline| deadline <= Instant::now())
    }

    /// For back ends: sleeps until the bell rings or the wait is over. A ring since the last sleep
    /// counts.
    pub fn sleep(&self, bell: &Arc<Bell>) {
        let mut shared = self.shared.lock();
        if shared.cancelled {
            return;
        }
        shared.bells.push(Arc::downgrade(bell));
        drop(shared);

        let mut rung = bell.rung.lock();
        let silent = |rung: &mut bool| !*rung;
        match self.deadline {
            Some(deadline) => _ = bell.woken.wait_while_until(&mut rung, silent, deadline),
            None => bell.woken.wait_while(&mut rung, silent),
        }
        *rung = false;
        drop(rung);
        (self.shared.lock().bells).retain(|other| other.as_ptr() != Arc::as_ptr(bell));
    }
}

/// What a back end rings to wake one call.
#[derive(Debug, Default)]
pub struct Bell {
    rung: Mutex<bool>,
    woken: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        *self.rung.lock() = true;
        self.woken.notify_one();
    }
}
