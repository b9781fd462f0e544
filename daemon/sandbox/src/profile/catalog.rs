//! The profiles there are: those compiled in, and the user's files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::changes::host_paths;
use super::{Access, Additions, Profile};
use crate::Error;

const BUILT_IN: [(&str, &str); 4] = [
    (
        "default",
        include_str!("../../../../sandbox-profiles/default.toml"),
    ),
    (
        "no-namespaces",
        include_str!("../../../../sandbox-profiles/no-namespaces.toml"),
    ),
    (
        "read-only",
        include_str!("../../../../sandbox-profiles/read-only.toml"),
    ),
    (
        "strict",
        include_str!("../../../../sandbox-profiles/strict.toml"),
    ),
];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ProfileFile {
    extends: Option<String>,
    workspace: Option<Access>,
    namespaces: Option<bool>,
    read: Vec<String>,
    write: Vec<String>,
    hide: Vec<String>,
    protect: Vec<String>,
    caches: Option<Vec<String>>,
    settings: Option<Vec<String>>,
    env: Vec<String>,
    timeout: Option<belay_settings::Duration>,
    memory: Option<belay_settings::Size>,
    processes: Option<u32>,
    cpus: Option<f64>,
    content: belay_content::Table,
}

/// Each file as parsed, or why it could not be.
type Files = BTreeMap<String, Result<ProfileFile, String>>;

#[derive(Clone, Debug)]
pub struct Profiles {
    dir: PathBuf,
    resolved: BTreeMap<String, Result<Profile, String>>,
}

impl Profiles {
    /// Reads `dir/NAME.toml`. A broken file is an error only for those who use it.
    pub fn load(dir: &Path) -> Self {
        let mut files = built_in_files();
        for entry in dir.read_dir().into_iter().flatten().flatten() {
            let (path, name) = (entry.path(), entry.file_name());
            let Some(name) = name.to_str().and_then(|name| name.strip_suffix(".toml")) else {
                continue;
            };
            let file = if files.contains_key(name) {
                Err(format!(
                    "{} has the name of a built-in profile; rename it, and say `extends = \"{name}\"`",
                    path.display()
                ))
            } else {
                match belay_settings::read(&path) {
                    Ok(Some(file)) => Ok(file),
                    Ok(None) => continue,
                    Err(error) => Err(error.to_string()),
                }
            };
            files.insert(name.into(), file);
        }
        let resolve = |name: &String| (name.clone(), resolve(&files, name, 0));
        Self {
            dir: dir.into(),
            resolved: files.keys().map(resolve).collect(),
        }
    }

    pub fn get(&self, name: &str) -> Result<Profile, Error> {
        let in_other_case = || {
            self.resolved
                .iter()
                .find(|(it, _)| it.eq_ignore_ascii_case(name))
                .map(|(_, found)| found)
        };
        let found = self
            .resolved
            .get(name)
            .or_else(in_other_case)
            .ok_or_else(|| Error::UnknownProfile {
                name: name.into(),
                known: self.names(),
                dir: self.dir.clone(),
            })?;
        found.clone().map_err(broken(name))
    }

    pub fn names(&self) -> Vec<String> {
        self.resolved.keys().cloned().collect()
    }
}

pub(crate) fn built_in(name: &str) -> Result<Profile, Error> {
    static FILES: std::sync::LazyLock<Files> = std::sync::LazyLock::new(built_in_files);
    resolve(&FILES, name, 0).map_err(broken(name))
}

fn broken(name: &str) -> impl FnOnce(String) -> Error {
    move |cause| Error::BrokenProfile {
        name: name.into(),
        cause,
    }
}

fn built_in_files() -> Files {
    let parse = |(name, text): (&str, &str)| {
        let file = belay_settings::parse(Path::new(name), text);
        (name.to_owned(), file.map_err(|error| error.to_string()))
    };
    BUILT_IN.into_iter().map(parse).collect()
}

fn resolve(files: &Files, name: &str, depth: usize) -> Result<Profile, String> {
    let Some(file) = files.get(name) else {
        return Err(format!("it extends `{name}`, which does not exist"));
    };
    let file = file.as_ref().map_err(String::clone)?;
    if depth > files.len() {
        return Err("its `extends` lead in a circle".into());
    }
    let mut profile = match file.extends.as_deref() {
        None if name == "default" => Profile::default(),
        parent => resolve(files, parent.unwrap_or("default"), depth + 1)?,
    };
    profile.name = name.into();
    apply(file, &mut profile).map_err(|error| format!("{name}.toml: {error}"))?;
    if name == "default" {
        profile.system = std::mem::take(&mut profile.read);
    }
    Ok(profile)
}

fn apply(file: &ProfileFile, profile: &mut Profile) -> Result<(), Error> {
    profile.workspace = file.workspace.unwrap_or(profile.workspace);
    profile.without_namespaces = !file.namespaces.unwrap_or(profile.uses_namespaces());
    if let Some(caches) = &file.caches {
        profile.caches = host_paths("caches", caches)?.into();
    }
    if let Some(settings) = &file.settings {
        profile.settings = host_paths("settings", settings)?.into();
    }
    profile.content.extend(&file.content);
    profile.extend(&Additions {
        profile: None,
        read: file.read.clone(),
        write: file.write.clone(),
        hide: file.hide.clone(),
        protect: file.protect.clone(),
        env: file.env.clone(),
        timeout: file.timeout,
        memory: file.memory,
        processes: file.processes,
        cpus: file.cpus,
    })
}
