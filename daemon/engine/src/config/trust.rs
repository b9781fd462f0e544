//! Which text of each `.belay.toml`, and of each repository's crews, the user has trusted.

use std::{
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use belay_common::file::{replace, sync_parent};
use sha2::{Digest, Sha256};

use super::{Layers, Repository, RepositoryCrews};
use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
};

const HEADER: &str = r#"{"magic":"belay-trust","version":1}"#;

impl Engine {
    pub(super) fn trusts(&self, repository: &Repository) -> bool {
        repository.proposes() && self.has_trust(&repository.path, &repository.digest)
    }

    /// Anything but the exact record, a damaged one or a later release's included, is no trust.
    pub(super) fn has_trust(&self, path: &Path, digest: &str) -> bool {
        fs::read(self.trust_file(path)).is_ok_and(|it| it == record(digest).as_bytes())
    }

    /// Trusts the workspace's files that have these digests, or none if a digest is of no such file.
    pub fn trust(&self, actor: Actor, workspace: &Path, digests: &[String]) -> Result<Arc<Layers>> {
        let layers = self.layers(workspace)?;
        let crews = Some(self.repository_crews(workspace)).filter(|it| it.proposes());
        let mut current = Vec::from_iter(layers.proposals().map(|it| (&it.path, &it.digest)));
        current.extend(crews.iter().map(|it| (&it.shelf.dir, &it.digest)));
        let is_current = |digest: &String| current.iter().any(|it| it.1 == digest);
        if !digests.iter().all(is_current) {
            return Err(Error::usage(
                "a file has changed since it was shown, so nothing was trusted",
                "review it again with `belayctl trust`",
            ));
        }
        for repository in layers.proposals().filter(|it| digests.contains(&it.digest)) {
            repository.check_proposal(&layers.config)?;
        }
        for (path, digest) in current.into_iter().filter(|it| digests.contains(it.1)) {
            let mut event = self
                .workspace(workspace)?
                .event(actor, "trust_granted", "", "");
            event.outcome.clone_from(digest);
            self.audit(event, Some(workspace.into()))?;
            let file = self.trust_file(path);
            (file.parent().map_or(Ok(()), fs::create_dir_all))
                .and_then(|()| replace(&file, record(digest).as_bytes(), None))
                .map_err(Error::io("write", &file))?;
        }
        self.layers(workspace)
    }

    /// It goes by the files' paths, so that it holds even for one that is gone or cannot be parsed.
    pub fn revoke_trust(&self, actor: Actor, workspace: &Path) -> Result<Arc<Layers>> {
        let files = workspace.ancestors().map(|dir| dir.join(".belay.toml"));
        for path in files.chain([RepositoryCrews::dir(workspace)]) {
            let file = self.trust_file(&path);
            match fs::remove_file(&file).and_then(|()| sync_parent(&file)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                other => other.map_err(Error::io("remove", &file))?,
            }
            let event = self
                .workspace(workspace)?
                .event(actor, "trust_revoked", "", "");
            self.audit(event, Some(workspace.into()))?;
        }
        self.layers(workspace)
    }

    fn trust_file(&self, path: &Path) -> PathBuf {
        let name = hex::encode(Sha256::digest(path.as_os_str().as_bytes()));
        self.locations.state_dir.join("trust").join(name)
    }
}

/// Whether it has the form of a record.
pub fn check_trust_file(file: &Path) -> Result<()> {
    let bytes = fs::read(file).map_err(Error::io("read", file))?;
    let text = String::from_utf8_lossy(&bytes);
    let digest = text.rsplit('"').nth(1).unwrap_or_default();
    match hex::decode_to_slice(digest, &mut [0; 32]).is_ok() && text == record(digest) {
        true => Ok(()),
        false => Err(Error::Config {
            file: file.into(),
            problem: "it is damaged or from a newer release, so it trusts nothing".into(),
            hint: Some("delete it, and run `belayctl trust` where that is needed".into()),
        }),
    }
}

fn record(digest: &str) -> String {
    format!("{HEADER}\n{{\"digest\":\"{digest}\"}}\n")
}
