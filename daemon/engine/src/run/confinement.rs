//! What a sandbox has to protect and hide inside the workspace, for one snapshot of it.

use std::path::PathBuf;

use belay_git::Layout;
use belay_sandbox::{Profile, Spec};
use belay_snapshot::{Id, Roots, Store};
use bstr::BString;

use crate::{error::Result, guard::Guard, workspace::Survey};

pub struct Confinement {
    pub guard: Guard,
    protect: Vec<PathBuf>,
    hide: Vec<PathBuf>,
    sockets: Vec<PathBuf>,
}

impl Confinement {
    pub fn new(
        store: &Store,
        survey: &mut Survey,
        snapshot: Id,
        roots: &Roots,
        layout: &Layout,
        profile: &Profile,
    ) -> Result<Self> {
        let absolute = |paths: Vec<BString>| {
            paths
                .iter()
                .filter_map(|path| roots.absolute(path))
                .collect()
        };
        let guard = Guard::new(store, survey, snapshot, roots, layout, profile)?;
        Ok(Self {
            protect: guard.read_only(),
            hide: absolute(survey.matching(store, snapshot, profile.hidden_in_workspace())?),
            sockets: absolute(survey.sockets(store, snapshot)?),
            guard,
        })
    }

    /// Whether a sandbox that has `other` in place needs nothing more for this one.
    pub fn is_met_by(&self, other: &Self) -> bool {
        // A socket may have come alive under the same name.
        (&self.protect, &self.hide) == (&other.protect, &other.hide) && self.sockets.is_empty()
    }

    pub fn apply<'a>(&'a self, spec: Spec<'a>) -> Spec<'a> {
        Spec {
            protect: &self.protect,
            hide: &self.hide,
            sockets: &self.sockets,
            ..spec
        }
    }
}
