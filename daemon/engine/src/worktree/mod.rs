//! A card's worktree: a [trial](crate::trial) that outlasts the daemon, with a branch of its own.
//!
//! ```text
//! worktrees/WORKSPACE/CARD/worktree.json  its branch, base and head
//!                          files/0/       the checkout, with a private .git
//!                          history/       its traces
//! ```
//!
//! Git is run in that checkout only through [`inside`]. [`belay_branch`] does the rest of the git.

mod clean;
mod collect;
mod commits;
mod handover;
mod inside;
mod lend;
mod open;
mod places;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use belay_branch::{Record, Repository};
use belay_common::{Turn, file::replace};
use belay_journal::Event;
pub use clean::Cleaning;
pub use collect::{Collected, Collecting};
pub use commits::{Against, Publishing};
pub use open::{Opening, Truth};
use parking_lot::Mutex;
pub use places::Worktrees;

use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    workspace::Workspace,
};

const RECORD: &str = "worktree.json";

/// Nobody else can open or remove it until this is dropped.
pub struct Worktree {
    pub workspace: Arc<Workspace>,
    pub branch: String,
    pub base: String,
    /// Where the checkout is on the host.
    pub files: PathBuf,
    pub notes: Vec<String>,
    card: String,
    /// Relative to the workspace.
    lent: Vec<PathBuf>,
    record: Mutex<Record>,
    hold: Turn,
}

impl Worktree {
    /// Where its branch is.
    pub fn head(&self) -> String {
        self.record.lock().head.clone()
    }
}

fn save(dir: &Path, record: &Record) -> Result<()> {
    let file = dir.join(RECORD);
    replace(&file, &record.to_bytes(), None).map_err(Error::io("write", file))
}

/// The checkout, in a worktree's directory.
fn files_in(dir: &Path) -> PathBuf {
    dir.join("files/0")
}

impl Engine {
    /// `workspace` may be a worktree, which has the real one's path.
    fn repository(&self, workspace: &Workspace, environment: &[OsString]) -> Result<Repository> {
        let temp = self.state_dir()?.join("forks");
        Ok(Repository::open(&workspace.dir, environment, &temp)?)
    }

    fn audit_card(
        &self,
        actor: Actor,
        workspace: &Workspace,
        name: &str,
        (card, detail): (&str, &str),
    ) -> Result<()> {
        let event = Event {
            outcome: format!("{card}:{detail}"),
            ..workspace.event(actor, name, "", "")
        };
        self.audit(event, Some(workspace.dir.clone()))
    }
}
