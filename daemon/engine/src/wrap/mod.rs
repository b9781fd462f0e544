//! A whole agent as a resident.

mod calls;
mod home;
mod hooks;
mod login;
mod outfit;
mod traffic;

use std::{path::Path, sync::Arc};

use belay_agents::Agent;
use belay_proto::v1::WrapOptions;
pub use hooks::next_connection;
pub use traffic::{Lookout, Watched};

use crate::{
    engine::Engine,
    error::{Error, Result},
    resident::{Plan, Protocol, name_of},
    run::Request,
};

/// It announces nothing, so its steps are cut at its quiet points.
struct Hookless;

impl Protocol for Hookless {}

pub fn plan(engine: &Arc<Engine>, request: &mut Request, options: WrapOptions) -> Result<Plan> {
    let program = (request.argv.first()).and_then(|it| Path::new(it).file_name()?.to_str());
    let agent = match &*options.preset {
        "" => program.and_then(Agent::named),
        "none" => None,
        name => Some(Agent::named(name).ok_or_else(|| {
            Error::usage(
                format!("there is no preset {name:?}"),
                "the presets are claude, codex, gemini and none",
            )
        })?),
    };
    let mut plan = match agent {
        Some(agent) => outfit::plan(engine, request, agent)?,
        None => Plan::new(Arc::new(Hookless)),
    };
    (plan.furnishings).extend(request.desk.iter().flat_map(|it| it.furnishings()));
    Ok(Plan {
        name: name_of("wrap", request),
        summary: true,
        ..plan
    })
}
