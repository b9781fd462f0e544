//! The tokens that a worker may spend on one card, over all its passes, and how its calls went.

use belay_meter::ModelCall;
use parking_lot::Mutex;

pub struct Allowance {
    limit: Option<u64>,
    spent: Mutex<Spent>,
    /// An agent may retry a refused call for minutes, so it is ended.
    on_refusal: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

#[derive(Clone, Default)]
pub struct Spent {
    pub tokens: u64,
    /// The calls to which a model replied.
    pub answered: u64,
    /// What became of the last call, unless it was answered.
    pub trouble: Option<String>,
    /// A call was refused for want of tokens.
    pub ran_out: bool,
}

impl Allowance {
    pub fn new(limit: Option<u64>) -> Self {
        Self {
            limit,
            spent: Mutex::default(),
            on_refusal: Mutex::default(),
        }
    }

    pub fn spent(&self) -> Spent {
        self.spent.lock().clone()
    }

    pub fn is_limited(&self) -> bool {
        self.limit.is_some()
    }

    pub fn is_used_up(&self) -> bool {
        self.limit.is_some_and(|it| self.spent.lock().tokens >= it)
    }

    /// For the next pass.
    pub fn on_refusal(&self, action: impl FnOnce() + Send + 'static) {
        *self.on_refusal.lock() = Some(Box::new(action));
    }

    /// The error says why there can be no further call.
    pub(super) fn admit(&self) -> Result<(), String> {
        if !self.is_used_up() {
            return Ok(());
        }
        self.spent.lock().ran_out = true;
        let action = self.on_refusal.lock().take();
        action.into_iter().for_each(|it| it());
        Err("the worker's tokens for this card are used up; raise `tokens` in its profile".into())
    }

    pub(super) fn note_refusal(&self, why: &str) {
        self.spent.lock().trouble = Some(why.into());
    }

    pub(super) fn charge(&self, call: &ModelCall) {
        let (mut spent, host) = (self.spent.lock(), &call.host);
        spent.tokens = spent.tokens.saturating_add(call.tokens.total());
        spent.trouble = match call.status {
            200..300 => None,
            0 => Some(format!("{host} did not answer")),
            status => Some(format!("{host} answered with status {status}")),
        };
        spent.answered += u64::from(spent.trouble.is_none());
    }
}
