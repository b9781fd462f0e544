//! What a classifier's process is started with. It runs outside the sandbox, so it takes nothing that a step can write.

use std::{
    env::split_paths,
    ffi::{OsStr, OsString},
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::wire;
use crate::{Classifier, Source};

const PROXIES: [&str; 4] = ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"];
const ROOTS: [&str; 2] = ["SSL_CERT_FILE", "SSL_CERT_DIR"];
const HUB: [&str; 4] = [
    "HF_ENDPOINT",
    "HF_HUB_DISABLE_IMPLICIT_TOKEN",
    "HF_HUB_OFFLINE",
    "HF_TOKEN",
];
const MAX_FILES: usize = 1000;

/// Whoever a guard works for.
pub trait Environment {
    /// `None` if it is unset or empty.
    fn variable(&self, name: &str) -> Option<&OsStr>;

    /// Whether a step has a say in what is at `path`.
    fn can_write(&self, path: &Path) -> bool;
}

/// Guards whose launches are equal share a process and a cache.
#[derive(PartialEq)]
pub struct Launch {
    pub program: PathBuf,
    pub classifier: Classifier,
    /// The process's environment, or why it cannot be started.
    pub variables: Result<Variables, String>,
    /// The inode, size and change time of each file in a folder.
    files: Vec<(u64, u64, i64, i64)>,
}

type Variables = Vec<(String, OsString)>;

impl Launch {
    pub fn new(program: &Path, classifier: &Classifier, caller: &impl Environment) -> Self {
        let mut launch = Self {
            program: program.into(),
            classifier: classifier.clone(),
            variables: Ok(Vec::new()),
            files: Vec::new(),
        };
        launch.variables = match classifier.source() {
            Source::Folder(folder) => launch.folder(folder, caller).map(|()| Vec::new()),
            Source::Hub(_) => hub(caller),
            Source::Endpoint(_) => endpoint(classifier, caller),
        };
        launch
    }

    fn folder(&mut self, folder: &str, caller: &impl Environment) -> Result<(), String> {
        let folder = expand(folder.as_ref(), caller);
        self.classifier.model = folder.to_string_lossy().into();
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let files: Vec<_> = entries.take(MAX_FILES).map(|it| it.path()).collect();
        if files.iter().chain([&folder]).any(|it| caller.can_write(it)) {
            return Err("a step could rewrite this model; move it out of the workspace and of every writable path".into());
        }
        let stamp = |it: fs::Metadata| (it.ino(), it.len(), it.ctime(), it.ctime_nsec());
        self.files = files.iter().flat_map(fs::metadata).map(stamp).collect();
        Ok(())
    }
}

fn expand(path: &Path, caller: &impl Environment) -> PathBuf {
    let home = caller.variable("HOME").map(PathBuf::from);
    match (path.strip_prefix("~"), home.or_else(std::env::home_dir)) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

fn copy(name: &str, caller: &impl Environment) -> Option<(String, OsString)> {
    Some((name.into(), caller.variable(name)?.into()))
}

fn network(caller: &impl Environment) -> Variables {
    let proxies = PROXIES
        .iter()
        .flat_map(|it| [it.to_string(), it.to_lowercase()]);
    let roots = ROOTS.iter().filter_map(|name| copy(name, caller));
    let roots = roots.filter(|(_, paths)| !split_paths(paths).any(|it| caller.can_write(&it)));
    (proxies.filter_map(|name| copy(&name, caller)).chain(roots)).collect()
}

/// The places are those of the `huggingface_hub` library.
fn hub(caller: &impl Environment) -> Result<Variables, String> {
    let path = |name| caller.variable(name).map(|it| expand(it.as_ref(), caller));
    let caches = path("XDG_CACHE_HOME").unwrap_or_else(|| expand("~/.cache".as_ref(), caller));
    let home = path("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
    let cache = path(wire::HUB_CACHE).or_else(|| path("HUGGINGFACE_HUB_CACHE"));
    let cache = cache.unwrap_or_else(|| home.join("hub"));
    if caller.can_write(&cache) {
        return Err(format!(
            "a step could rewrite the models in {}; set HF_HUB_CACHE to an absolute path that steps cannot write",
            cache.display()
        ));
    }
    let token = path("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token"));
    let mut variables = network(caller);
    variables.extend(HUB.iter().filter_map(|name| copy(name, caller)));
    variables.push((wire::HUB_CACHE.into(), cache.into()));
    variables.extend((!caller.can_write(&token)).then(|| ("HF_TOKEN_PATH".into(), token.into())));
    Ok(variables)
}

fn endpoint(classifier: &Classifier, caller: &impl Environment) -> Result<Variables, String> {
    let mut variables = network(caller);
    if let Some(name) = &classifier.key_env {
        let key = caller.variable(name);
        let key = key.ok_or_else(|| format!("{name}, which `key_env` names, is not set"))?;
        variables.push((wire::KEY.into(), key.into()));
    }
    Ok(variables)
}
