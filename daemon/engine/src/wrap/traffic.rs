//! What the proxy does for an agent with a preset: it keeps the model from one whose hooks are
//! off, counts its turns, and watches its login being renewed.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
};

use belay_agents::Agent;
use belay_egress::{Inspector, RequestHead, Veto, Wants, Watch};
use belay_meter::Endpoint;
use bstr::ByteSlice;
use http::{Method, Response, StatusCode};
use serde_json::json;

use super::login::Keeper;

pub struct Lookout {
    agent: Agent,
    pub(super) keeper: Arc<Keeper>,
    /// A hook has run. Each agent runs one before it first offers its model tools.
    is_hooked: AtomicBool,
    turns: AtomicU64,
}

impl Lookout {
    pub(super) fn new(agent: Agent, keeper: Arc<Keeper>) -> Self {
        Self {
            agent,
            keeper,
            is_hooked: false.into(),
            turns: 0.into(),
        }
    }

    pub(super) fn heard_a_hook(&self) {
        self.is_hooked.store(true, SeqCst);
    }

    /// How many requests have offered a model tools.
    pub(super) fn turns(&self) -> u64 {
        self.turns.load(SeqCst)
    }

    fn veto(&self) -> Veto {
        let reason = format!(
            "{} runs without Belay's hooks, so its tool calls would go undecided; drop the flag or setting that turns hooks off, or use `belayctl wrap --preset none`",
            self.agent.name()
        );
        let message = format!("Belay refused this call: {reason}");
        let error = json!({"type": "error", "error": {"type": "invalid_request_error", "message": message}});
        let response = Response::builder().status(StatusCode::BAD_REQUEST);
        let response = response.header("content-type", "application/json");
        let response = response.body(error.to_string().into_bytes()).ok();
        Veto { reason, response }
    }
}

/// Without a lookout it is just `inner`.
pub struct Watched<I> {
    pub lookout: Option<Arc<Lookout>>,
    pub inner: I,
}

fn goes_to_a_model(head: &RequestHead) -> bool {
    let endpoint = Endpoint::of(head.method.as_str(), head.path, false);
    matches!(endpoint, Some(Endpoint::Call(_) | Endpoint::Perhaps(_)))
        || head.method == Method::POST && head.path.to_lowercase().ends_with("generatecontent")
}

fn offers_tools(body: &[u8]) -> bool {
    const KEY: &str = "\"tools\"";
    let mut values = body.find_iter(KEY).map(|at| &body[at + KEY.len()..]);
    values.any(|rest| (rest.iter().filter(|it| !it.is_ascii_whitespace()).take(3)).eq(b":[{"))
}

impl<I: Inspector> Inspector for Watched<I> {
    fn needs_model_hosts(&self) -> bool {
        self.inner.needs_model_hosts()
    }

    fn other_model_hosts(&self) -> &[&'static str] {
        self.inner.other_model_hosts()
    }

    fn wants(&self, head: &RequestHead) -> Wants {
        let mut wants = self.inner.wants(head);
        if let Some(lookout) = &self.lookout {
            let renews = lookout.keeper.concerns(head);
            wants.body |= renews || goes_to_a_model(head);
            wants.plain_response |= renews;
        }
        wants
    }

    fn request(&self, head: &RequestHead, body: Option<&[u8]>) -> Result<Watch, Veto> {
        let Some(lookout) = &self.lookout else {
            return self.inner.request(head, body);
        };
        let renewal = body.filter(|_| lookout.keeper.concerns(head));
        if let Some(watch) = renewal.and_then(|body| lookout.keeper.watch(body)) {
            return Ok(watch);
        }
        if goes_to_a_model(head) && body.is_none_or(offers_tools) {
            if !lookout.is_hooked.load(SeqCst) {
                return Err(lookout.veto());
            }
            lookout.turns.fetch_add(1, SeqCst);
        }
        self.inner.request(head, body)
    }
}
