//! What the engine puts under `/.belay/`.

use super::{Role, View};
use crate::plan::{What, Zone};
use crate::{Error, Furniture};

impl View<'_> {
    pub(super) fn add_furnishings(&mut self) -> Result<(), Error> {
        for furnishing in self.spec.furnishings {
            let at = furnishing.path();
            if self.is_among_host_files(&at) && self.host.stat(&at).is_none() {
                continue;
            }
            let (path, zone) = match &furnishing.what {
                Furniture::Text(text) => {
                    let what = What::Text(text.clone());
                    self.put(furnishing.path(), what, Zone::ReadOnly, Role::Root);
                    continue;
                }
                Furniture::ReadOnly(path) => (path, Zone::ReadOnly),
                Furniture::Writable(path) => (path, Zone::Writable),
                Furniture::Socket(path) => (path, Zone::Socket),
            };
            let what = self.find_trusted(path).and_then(|found| match zone {
                Zone::Writable => self.writable_view(&found),
                _ => found.source().map(What::Bind),
            });
            let what = what.ok_or_else(|| Error::BadGrant {
                path: path.clone(),
                cause: "it does not exist, or a step could have chosen where it leads".into(),
            })?;
            self.put(furnishing.path(), what, zone, Role::Root);
        }
        Ok(())
    }
}
