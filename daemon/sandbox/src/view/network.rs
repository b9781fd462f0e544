//! The files by which a step finds its name server, and trusts its proxy.

use std::path::Path;

use super::{Role, View};
use crate::network::CA_BUNDLE;
use crate::plan::{What, Zone};

impl View<'_> {
    pub(super) fn add_network(&mut self, ca_bundle: Option<&[u8]>) {
        if !self.spec.profile.uses_namespaces() && self.spec.fork.is_none() {
            return;
        }
        if let Some(bundle) = ca_bundle {
            self.put(
                CA_BUNDLE,
                What::Text(bundle.into()),
                Zone::ReadOnly,
                Role::Root,
            );
        }
        let path = Path::new("/etc/resolv.conf");
        if !self.is_among_host_files(path) {
            return self.put(path, What::Resolver, Zone::ReadOnly, Role::Root);
        }
        // The host's own is in view. It is often a link, to a place that is not.
        if let Some(found) = self.find_trusted(path)
            && (found.stat.is_some() || !self.is_among_host_files(&found.path))
        {
            self.put_found(found, What::Resolver, Zone::ReadOnly, Role::Root);
        }
    }

    pub(super) fn is_among_host_files(&self, path: &Path) -> bool {
        let nearest = path
            .ancestors()
            .skip(1)
            .find_map(|dir| self.entries.get(dir));
        nearest.is_some_and(|entry| entry.shows_host())
    }
}
