//! The questions that wait for a person. Each is held in memory by the thread of the one call that it
//! is about, so an answer can release nothing else.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use belay_journal::ruling::Answer;
use belay_policy::Ruling;
use parking_lot::{Condvar, Mutex};
use tokio::sync::watch;

use crate::error::{Error, Result};

/// More than anyone could review. Past it, a call is refused without a question.
const OPEN_LIMIT: usize = 256;

/// What a person is shown. It is redacted.
#[derive(Clone)]
pub struct Question {
    pub id: String,
    pub workspace: PathBuf,
    pub cwd: PathBuf,
    pub tool: String,
    pub arguments: Vec<String>,
    pub grants: Vec<String>,
    pub ruling: Ruling,
    pub asked_ms: i64,
    pub timeout: Duration,
}

pub struct Pending {
    pub question: Question,
    asked: Instant,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    seen: bool,
    answer: Option<Answer>,
}

/// Oldest first. Its receivers are the clients that watch.
#[derive(Default)]
pub struct Approvals(watch::Sender<Vec<Arc<Pending>>>);

/// Takes its question off the list when dropped.
pub struct Open<'a> {
    approvals: &'a Approvals,
    pub pending: Arc<Pending>,
}

impl Approvals {
    pub fn open(&self, question: Question) -> Option<Open<'_>> {
        let pending = Arc::new(Pending {
            question,
            asked: Instant::now(),
            state: Mutex::default(),
            changed: Condvar::new(),
        });
        let has_room = self.0.send_if_modified(|open| {
            let has_room = open.len() < OPEN_LIMIT;
            open.extend(has_room.then(|| pending.clone()));
            has_room
        });
        has_room.then(|| Open {
            approvals: self,
            pending,
        })
    }

    /// Whoever asks for the list is somebody to ask.
    pub fn list(&self) -> Vec<Arc<Pending>> {
        let mut open = self.0.borrow().clone();
        open.retain(|pending| pending.see());
        open
    }

    pub fn watch(&self) -> watch::Receiver<Vec<Arc<Pending>>> {
        self.0.subscribe()
    }

    /// `before` runs only if this is the first answer. If it fails, the question stays open.
    pub fn answer(
        &self,
        prefix: &str,
        answer: Answer,
        before: impl FnOnce(&Question) -> Result<()>,
    ) -> Result<Arc<Pending>> {
        let mut named = self.0.borrow().clone();
        named.retain(|it| !prefix.is_empty() && it.question.id.starts_with(prefix));
        let closed = || Error::NotFound {
            problem: format!(
                "no question `{prefix}` is open; it may have been answered, or have timed out"
            ),
            hint: "`belayctl approvals list` shows the open ones",
        };
        if named.len() > 1 {
            let problem = format!("`{prefix}` could be {} questions", named.len());
            return Err(Error::usage(problem, "give more of its id"));
        }
        let pending = named.pop().ok_or_else(closed)?;
        let mut state = pending.state.lock();
        if state.answer.is_some() {
            return Err(closed());
        }
        before(&pending.question)?;
        state.answer = Some(answer);
        drop(state);
        pending.changed.notify_all();
        Ok(pending)
    }
}

impl Pending {
    /// Notes that a person can know of it. Returns whether it is still open.
    pub fn see(&self) -> bool {
        let mut state = self.state.lock();
        state.seen = true;
        state.answer.is_none()
    }

    pub fn withdraw(&self) {
        self.state.lock().answer.get_or_insert(Answer::Withdrawn);
        self.changed.notify_all();
    }

    /// Waits for the first answer: for `unattended` at most, unless somebody sees the question.
    pub fn wait(&self, unattended: Duration) -> Answer {
        let mut state = self.state.lock();
        loop {
            if let Some(answer) = state.answer {
                return answer;
            }
            let (patience, lapse) = match state.seen {
                true => (self.question.timeout, Answer::TimedOut),
                false => (self.question.timeout.min(unattended), Answer::Unattended),
            };
            match patience.saturating_sub(self.asked.elapsed()) {
                Duration::ZERO => state.answer = Some(lapse),
                left => drop(self.changed.wait_for(&mut state, left)),
            }
        }
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.pending.withdraw();
        (self.approvals.0).send_modify(|open| open.retain(|it| !Arc::ptr_eq(it, &self.pending)));
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn question(id: &str, timeout: Duration) -> Question {
        Question {
            id: id.into(),
            workspace: PathBuf::new(),
            cwd: PathBuf::new(),
            tool: "Bash".into(),
            arguments: Vec::new(),
            grants: Vec::new(),
            ruling: Ruling {
                decision: belay_policy::Decision::Ask,
                risk: 0,
                reasons: Vec::new(),
                rules: Vec::new(),
                always: Vec::new(),
            },
            asked_ms: 0,
            timeout,
        }
    }

    #[test]
    fn of_answers_that_race_exactly_one_is_taken_and_is_the_one_returned() {
        let approvals = &Approvals::default();
        for _ in 0..200 {
            let open = approvals.open(question("ab", Duration::MAX)).unwrap();
            let taken: Vec<_> = thread::scope(|scope| {
                [Answer::Allow, Answer::Deny, Answer::Always, Answer::Deny]
                    .map(|it| {
                        scope.spawn(move || approvals.answer("a", it, |_| Ok(())).map(|_| it))
                    })
                    .into_iter()
                    .filter_map(|racer| racer.join().unwrap().ok())
                    .collect()
            });
            assert_eq!(taken, [open.pending.wait(Duration::MAX)]);
        }
    }

    #[test]
    fn an_answer_that_fails_leaves_the_question_open() {
        let approvals = Approvals::default();
        let open = approvals.open(question("ab", Duration::ZERO)).unwrap();
        let failed = approvals.answer("ab", Answer::Always, |_| Err(Error::Busy));
        assert!(failed.is_err() && approvals.list().len() == 1);
        assert_eq!(open.pending.wait(Duration::ZERO), Answer::TimedOut);
        assert!(approvals.answer("ab", Answer::Allow, |_| Ok(())).is_err());
    }

    #[test]
    fn an_answer_names_one_question_and_there_are_only_so_many() {
        let approvals = Approvals::default();
        let open: Vec<_> = (0..OPEN_LIMIT + 1)
            .map_while(|n| approvals.open(question(&format!("{n:03}"), Duration::MAX)))
            .collect();
        assert_eq!(open.len(), OPEN_LIMIT);
        for vague in ["", "00"] {
            assert!(approvals.answer(vague, Answer::Allow, |_| Ok(())).is_err());
        }
        assert_eq!(open[0].pending.wait(Duration::ZERO), Answer::Unattended);
    }
}
