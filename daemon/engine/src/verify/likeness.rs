//! Making a replay's surroundings more like the step's were, where its command line shows that they matter.

use std::{os::unix::ffi::OsStrExt, path::Path, sync::Arc};

use belay_snapshot::{Edits, Entry, Id, Time};
use bstr::ByteSlice;

use super::replay::Replayer;
use crate::{engine::Actor, error::Result, run::Invocation};

const GIT_SETTINGS: &str = "GIT_CONFIG_PARAMETERS";

/// A fork's files have their recorded sizes and times, but new inodes.
const BY_SIZE_AND_TIME: &str = "'core.checkstat=minimal' 'core.trustctime=false'";

/// `None` unless it names git. Otherwise git would take its whole index to be stale: it would read every
/// file, run each filter, and find differences that it had no reason to look for when the step ran.
pub(super) fn with_a_fresh_index(invocation: &Invocation) -> Option<Invocation> {
    let is_gap = |it: &u8| !it.is_ascii_alphanumeric() && !b"._-".contains(it);
    let mut words = (invocation.argv.iter()).flat_map(|it| it.as_bytes().split(is_gap));
    words.any(|it| it == b"git").then(|| {
        let settings = match invocation.variable(GIT_SETTINGS) {
            Some(own) if !own.is_empty() => format!("{BY_SIZE_AND_TIME} {}", own.display()),
            _ => BY_SIZE_AND_TIME.into(),
        };
        let mut eased = invocation.clone();
        eased.set_variables(vec![(GIT_SETTINGS.into(), settings)]);
        eased
    })
}

/// For a build that had the network. Before it falls back on its cache, npm would retry for over a minute.
pub(super) fn without_retries(invocation: &mut Invocation) {
    let names = [
        "npm_config_fetch_retries",
        "PIP_RETRIES",
        "UV_HTTP_RETRIES",
        "CARGO_NET_RETRY",
    ];
    invocation.set_variables(names.map(|it| (it.into(), "0".into())).into());
}

pub(super) fn uses_tmp(invocation: &Invocation, workspace: &Path) -> bool {
    let names_it = |word: &[u8]| word.contains_str("/tmp") || word.contains_str("TMPDIR");
    in_tmp(&invocation.cwd, workspace).is_some()
        || invocation.argv.iter().any(|it| names_it(it.as_bytes()))
}

/// Relative to `/tmp`, which the workspace may lie in too.
pub(super) fn in_tmp<'a>(path: &'a Path, workspace: &Path) -> Option<&'a Path> {
    (path.strip_prefix("/tmp").ok()).filter(|_| !path.starts_with(workspace))
}

impl Replayer<'_> {
    /// A fork sees today's build products, which are newer than the snapshot's sources, so a build
    /// tool would take them to be up to date. Giving the present time to each file that has changed
    /// since makes it build them again.
    pub(super) fn outdate_builds(&self, snapshot: Id) -> Result<Id> {
        let store = &self.engine.store;
        let locked = self.workspace.lock(self.engine, Actor::daemon())?;
        let newest = locked
            .history()
            .steps
            .iter()
            .rev()
            .find_map(|step| step.after);
        drop(locked);
        let (mut edits, now) = (Edits::new(), Time::now());
        store.compare(newest, Some(snapshot), &mut |pair| {
            let is_in_git = crate::git_files::split(&pair.path).is_some();
            if let Some(file) = pair
                .new
                .as_ref()
                .filter(|new| new.file().is_some() && !is_in_git)
                && pair
                    .old
                    .as_ref()
                    .is_none_or(|today| (&today.body, today.mtime) != (&file.body, file.mtime))
            {
                edits.insert(
                    pair.path.clone(),
                    Some(Arc::new(Entry {
                        mtime: now,
                        ..(**file).clone()
                    })),
                );
            }
            !pair.is_derived() && !is_in_git
        })?;
        Ok(store.edit(snapshot, &edits)?)
    }
}
