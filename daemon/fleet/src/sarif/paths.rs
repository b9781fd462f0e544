//! From a location in a log to a path in the workspace.

use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::log::{PhysicalLocation, Run, at};
use crate::text;

const MAX_BASES: usize = 8;
const MAX_BYTES: usize = 4096;

/// Relative if it is in `root`, and empty if there is none.
pub(super) fn path(run: &Run, place: Option<&PhysicalLocation>, root: &Path) -> String {
    let Some(uri) = place.and_then(|it| uri(run, it)) else {
        return String::new();
    };
    let local = match uri.strip_prefix("file:") {
        Some(rest) => rest.strip_prefix("//localhost").unwrap_or(rest),
        None if uri.contains("://") => return uri,
        None => &uri,
    };
    let mut whole = PathBuf::new();
    for part in root
        .join(&*percent_decode_str(local).decode_utf8_lossy())
        .components()
    {
        match part {
            Component::ParentDir => drop(whole.pop()),
            part => whole.push(part),
        }
    }
    whole
        .strip_prefix(root)
        .unwrap_or(&whole)
        .to_string_lossy()
        .into()
}

/// A base that the log does not define is taken for the workspace.
fn uri(run: &Run, place: &PhysicalLocation) -> Option<String> {
    let mut location = place.artifact_location.as_ref()?;
    if location.uri.is_none() {
        location = at(&run.artifacts, location.index)?.location.as_ref()?;
    }
    let mut uri = text::clip(location.uri.as_ref()?, MAX_BYTES);
    for _ in 0..MAX_BASES {
        let bases = run.original_uri_base_ids.as_ref();
        let base = (location.uri_base_id.as_ref()).and_then(|id| bases?.get(id));
        let is_absolute = uri.starts_with('/') || uri.starts_with("file:") || uri.contains("://");
        let Some(base) = base.filter(|_| !is_absolute) else {
            break;
        };
        if let Some(prefix) = base.uri.as_deref().filter(|it| !it.is_empty()) {
            let slash = if prefix.ends_with('/') { "" } else { "/" };
            uri = text::clip(
                &format!("{}{slash}{uri}", text::clip(prefix, MAX_BYTES)),
                MAX_BYTES,
            );
        }
        location = base;
    }
    Some(uri)
}

/// Whether a path from [`path`] can be asked of the commit.
pub(super) fn is_inside(path: &str) -> bool {
    !(path.is_empty() || path.starts_with('/') || path.contains("://") || path.contains('\0'))
}
