//! A whole agent as a resident.

use std::sync::Arc;

use belay_proto::v1::WrapOptions;

use crate::{
    engine::Engine,
    error::Result,
    resident::{Plan, Protocol, name_of},
    run::Request,
};

/// It announces nothing, so its steps are cut at its quiet points.
struct Hookless;

impl Protocol for Hookless {}

pub fn plan(_: &Arc<Engine>, request: &mut Request, _: WrapOptions) -> Result<Plan> {
    Ok(Plan {
        name: name_of("wrap", request),
        summary: true,
        ..Plan::new(Arc::new(Hookless))
    })
}
