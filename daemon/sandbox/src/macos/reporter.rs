//! A resident's reporter, where no call can be watched.

use parking_lot::{Condvar, Mutex};

use crate::{Cut, Error, Spec};

const NOTE: &str =
    "on macOS its calls cannot be watched, so every change since its last step counts as its own";

pub struct Reporter {
    notes: Vec<String>,
    closed: Mutex<bool>,
    changed: Condvar,
}

impl Reporter {
    pub(super) fn new(mut notes: Vec<String>) -> Self {
        notes.push(NOTE.into());
        Self {
            notes,
            closed: Mutex::new(false),
            changed: Condvar::new(),
        }
    }

    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    pub fn cut(&self) -> Cut {
        Cut::unknown()
    }

    /// A Seatbelt policy is fixed, and goes by path, so a rename on the host does not lift it.
    pub fn guard(&self, _: &Spec) -> Result<(), Error> {
        Ok(())
    }

    /// Nothing tells of a write, so there are no quiet points to wait for.
    pub fn wait(&self) -> bool {
        (self.changed).wait_while(&mut self.closed.lock(), |closed| !*closed);
        false
    }

    /// Nothing tells of a write.
    pub fn announce_writes(&self) {}

    pub fn ring(&self) {}

    pub fn close(&self) {
        *self.closed.lock() = true;
        self.changed.notify_all();
    }
}
