//! A lock for each path, so that whoever holds one holds up no other.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

#[derive(Default)]
pub struct Turns {
    taken: Mutex<HashSet<PathBuf>>,
    freed: Condvar,
}

/// It ends when it is dropped.
pub struct Turn {
    turns: Arc<Turns>,
    path: PathBuf,
}

impl Turns {
    pub fn take(self: &Arc<Self>, path: &Path) -> Turn {
        loop {
            if let Some(turn) = self.take_within(path, Duration::MAX) {
                return turn;
            }
        }
    }

    /// `None` if another still has its turn after `patience`.
    pub fn take_within(self: &Arc<Self>, path: &Path, patience: Duration) -> Option<Turn> {
        let (mut taken, _) = (self.freed)
            .wait_timeout_while(self.taken(), patience, |it| it.contains(path))
            .unwrap_or_else(PoisonError::into_inner);
        taken.insert(path.into()).then(|| Turn {
            turns: self.clone(),
            path: path.into(),
        })
    }

    fn taken(&self) -> MutexGuard<'_, HashSet<PathBuf>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.turns.taken().remove(&self.path);
        self.turns.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn giving_up_leaves_the_turn_with_its_holder() {
        let (turns, path) = (Arc::<Turns>::default(), Path::new("a"));
        let turn = turns.take(path);
        assert!(turns.take_within(path, Duration::from_millis(1)).is_none());
        assert!(turns.take_within(path, Duration::ZERO).is_none());
        drop(turn);
        assert!(turns.take_within(path, Duration::ZERO).is_some());
    }
}
