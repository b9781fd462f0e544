//! Recording statements, and reading them back.

use belay_git::Layout;
use belay_journal::record::Statement;
use belay_snapshot::{Progress, Store};

use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    workspace::{Workspace, check_fit_for_steps},
};

pub const TEXT_LIMIT: usize = 256 << 10;

/// A statement in full.
pub struct Stated {
    pub trace: String,
    pub record: Statement,
    /// `None` if it was purged.
    pub text: Option<String>,
}

impl Stated {
    pub fn load(store: &Store, trace: &str, record: Statement) -> Result<Self> {
        let text = match store.get(record.text) {
            Ok(text) => Some(String::from_utf8_lossy(&text).into()),
            Err(_) if store.is_purged(record.text) => None,
            Err(error) => return Err(error.into()),
        };
        Ok(Self {
            trace: trace.into(),
            record,
            text,
        })
    }
}

impl Engine {
    /// `trace` is an id or a name, or empty for the current trace. The caller must not hold the
    /// workspace's lock.
    pub fn record_statement(
        &self,
        actor: Actor,
        workspace: &Workspace,
        trace: &str,
        text: &str,
    ) -> Result<Stated> {
        if text.trim().is_empty() {
            return Err(Error::usage(
                "the statement is empty",
                "give the agent's own words, as in `belayctl statement \"All tests pass.\"`",
            ));
        }
        if text.len() > TEXT_LIMIT {
            return Err(Error::usage(
                format!("a statement is at most {} KiB", TEXT_LIMIT >> 10),
                "record the agent's closing message alone",
            ));
        }
        check_fit_for_steps(&workspace.dir, None, &self.locations)?;
        let config = self.config()?;
        self.check_room(&config)?;
        let mut locked = workspace.lock(self, actor)?;
        let roots = locked.roots(&Layout::discover(&workspace.dir, None));
        let snapshot = locked.snapshot_before(&config, &roots, &[], &Progress::default())?;
        let stored = self.store.put(text.as_bytes())?;
        let (trace, record) = locked.state(trace, stored, (&roots, snapshot))?;
        Ok(Stated {
            trace: locked.history().traces[trace].id.clone(),
            record,
            text: Some(text.into()),
        })
    }
}
