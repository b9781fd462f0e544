//! Replaying a step that somebody else recorded, and whose record is therefore not believed.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::Profile;
use crate::Error;

/// Whether a variable can bring something of the host's into view. Only an absolute path names a
/// place, but for the entries of PATH.
fn steers_view((name, value): &(OsString, OsString)) -> bool {
    name == "HOME" || name == "PATH" || value.as_encoded_bytes().starts_with(b"/")
}

impl Profile {
    /// Takes away the agents, and every path outside the workspace that could be written.
    pub fn drop_grants(&mut self) {
        self.write.clear();
        self.granted_read.clear();
        self.granted_write.clear();
        self.agents.clear();
    }

    /// This profile without its grants, and with the workspace as `recorded` has it.
    pub fn for_foreign(&self, recorded: &Self) -> Result<Self, Error> {
        let mut profile = Self {
            workspace: recorded.workspace,
            ..self.clone()
        };
        profile.drop_grants();
        profile.restrict(&recorded.hide_in_workspace, &recorded.protect)?;
        Ok(profile)
    }

    /// The places that the caller's `NAME=VALUE` entries name, and the rest of `recorded`.
    pub fn foreign_environment(
        &self,
        recorded: &[(OsString, OsString)],
        caller_env: &[OsString],
    ) -> Vec<(OsString, OsString)> {
        let theirs = recorded.iter().filter(|it| !steers_view(it)).cloned();
        let ours = self.environment(caller_env).into_iter().filter(steers_view);
        let mut all: BTreeMap<_, _> = theirs.collect();
        all.extend(ours);
        all.into_iter().collect()
    }
}
