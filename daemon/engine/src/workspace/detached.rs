//! A workspace that has a history and a path, and no directory.

use std::{path::PathBuf, sync::Arc};

use belay_journal::{Durability, record::TraceRecord};

use super::Workspace;
use crate::{
    engine::{Actor, Engine},
    error::Result,
};

/// No step runs under it, so its private HOME stays empty. A real workspace's may hold logins.
const KEY: &str = "corpus";

impl Workspace {
    /// For an engine that is [`detached`](Engine::detached). The records become its only trace.
    pub fn detached(
        engine: &Engine,
        actor: Actor,
        dir: PathBuf,
        records: Vec<TraceRecord>,
    ) -> Result<Arc<Self>> {
        let workspace = Self::new(engine, KEY.into(), dir);
        workspace.forks.lock().can_borrow = false;
        let mut locked = workspace.lock(engine, actor)?;
        let trace = locked.new_trace("")?;
        locked.append(Durability::Synced, trace, records)?;
        drop(locked);
        Ok(workspace)
    }
}
