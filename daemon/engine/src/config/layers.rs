//! The host's, the user's and a workspace's settings together, compiled once for many steps.

use std::{
    path::Path,
    sync::{Arc, OnceLock},
};

use belay_invariants::{Flags, Terms};
use belay_policy::Policy;
use belay_sandbox::{Additions, Grants, Profile};
use belay_settings::{Layer, Origin};
use parking_lot::Mutex;

use super::{
    Config, File, Host, Repository,
    live::{Stamp, stamp},
    repository::{self, Found},
};
use crate::{
    engine::Engine,
    error::{Error, Result},
};

/// As many as there can be open workspaces.
const CACHE_LIMIT: usize = 32;

pub struct Layers {
    pub config: Arc<Config>,
    pub host: Option<Arc<Host>>,
    pub(super) repositories: Vec<Repository>,
    found: Found,
    pub compiled: Compiled,
    /// With policy off: what takes the place of the layers' files.
    lifted: Option<Vec<(Origin, File)>>,
    /// The same settings with policy off, once they are needed.
    off: OnceLock<Arc<Self>>,
}

/// The tables that several layers may set.
pub struct Compiled {
    pub policy: Arc<Policy>,
    pub network: belay_egress::Rules,
    pub terms: belay_meter::Terms,
    pub business: belay_business::Rules,
    /// The files of the business rules, as they were just before they were read.
    pub business_files: Vec<Stamp>,
}

#[derive(Default)]
pub struct LayersCache {
    /// The most recently used is last.
    recent: Mutex<Vec<Arc<Layers>>>,
    #[cfg(target_os = "linux")]
    pub(super) host: Mutex<Option<(belay_monitor::Tenure, Arc<Host>)>>,
}

impl LayersCache {
    fn find(
        &self,
        config: &Arc<Config>,
        host: Option<&Arc<Host>>,
        found: &Found,
    ) -> Option<Arc<Layers>> {
        let mut recent = self.recent.lock();
        recent.retain(|it| {
            Arc::ptr_eq(&it.config, config)
                && it.host.as_ref().map(Arc::as_ptr) == host.map(Arc::as_ptr)
        });
        recent.iter().find(|it| it.found == *found).cloned()
    }

    fn keep(&self, layers: &Arc<Layers>) {
        let mut recent = self.recent.lock();
        recent.retain(|it| it.found != layers.found);
        if recent.len() == CACHE_LIMIT {
            recent.remove(0);
        }
        recent.push(layers.clone());
    }
}

type Source<'a> = (Origin, &'a File);

impl Compiled {
    fn new(sources: &[Source]) -> Result<Self> {
        judging(sources, &Flags::default(), Path::new(""))?;
        let business = tables(sources, |it| &it.business);
        let files = belay_business::Rules::files(&business);
        Ok(Self {
            business_files: files.into_iter().map(stamp).collect(),
            network: belay_egress::Rules::new(&tables(sources, |it| &it.network))
                .map_err(invalid)?,
            terms: belay_meter::Terms::new(
                &tables(sources, |it| &it.budget),
                &tables(sources, |it| &it.prices),
            ),
            business: belay_business::Rules::new(&business)?,
            policy: compile_policy(&tables(sources, |it| &it.policy))?.into(),
        })
    }
}

/// Whether one layer makes sense by itself. The files that it names can change without it, so they are
/// not looked at here: while one is wrong, no step runs.
pub(super) fn check(origin: Origin, file: &File) -> Result<()> {
    belay_supervisor::Entry::check_all(&file.process)
        .map_err(|error| Error::usage(format!("{origin}: {error}"), error.hint))?;
    (file.tests.check()).map_err(|problem| invalid(format!("{origin}: {problem}")))?;
    let file = File {
        business: Default::default(),
        ..file.clone()
    };
    Compiled::new(&[(origin, &file)]).map(drop)
}

fn borrowed(files: &[(Origin, File)]) -> Vec<Source<'_>> {
    (files.iter().map(|(origin, file)| (origin.clone(), file))).collect()
}

fn tables<T: Clone>(sources: &[Source], pick: fn(&File) -> &T) -> Vec<(Origin, T)> {
    let table = |(origin, file): &Source| (origin.clone(), pick(file).clone());
    sources.iter().map(table).collect()
}

fn judging(sources: &[Source], flags: &Flags, workspace: &Path) -> Result<Terms> {
    let sources = sources
        .iter()
        .map(|(origin, file)| belay_invariants::Source {
            origin: origin.clone(),
            invariants: &file.invariant,
            weakening: &file.weakening,
        });
    Terms::new(&Vec::from_iter(sources), flags, workspace)
        .map_err(|(origin, error)| invalid(format!("{origin}: {error}")))
}

fn compile_policy(tables: &[(Origin, belay_policy::Table)]) -> Result<Policy> {
    Policy::new(tables).map_err(invalid)
}

/// For an error whose message has the remedy.
fn invalid(error: impl ToString) -> Error {
    Error::Usage {
        problem: error.to_string(),
        hint: None,
    }
}

fn sources<'a>(
    host: Option<&'a Host>,
    config: &'a Config,
    repositories: &'a [Repository],
) -> Vec<Source<'a>> {
    let mut sources = Vec::from_iter(host.map(|it| (Layer::Host.in_file(&it.path), &it.file)));
    sources.push((Layer::User.in_file(&config.path), &config.file));
    for repository in repositories {
        let parts = [Some(&repository.tightening), repository.trusted_proposal()];
        let origin = Layer::Repository.in_file(&repository.path);
        sources.extend(parts.into_iter().flatten().map(|it| (origin.clone(), it)));
    }
    sources
}

impl Engine {
    /// What is in force now for a workspace, given by its canonical path.
    pub fn layers(&self, workspace: &Path) -> Result<Arc<Layers>> {
        let (config, host) = (self.config()?, self.host()?);
        let found = match self.detached {
            Some(_) => Found::default(),
            None => repository::read_all(workspace)?,
        };
        let cached = self
            .layers
            .find(&config, host.as_ref(), &found)
            .filter(|it| {
                (it.repositories.iter()).all(|file| file.trusted == self.trusts(file))
                    && (it.compiled.business_files.iter()).all(|old| *old == stamp(old.0.clone()))
            });
        // Large rules take seconds to compile, and must not hold up another workspace.
        let layers = match cached {
            Some(layers) => layers,
            None => self.compile(config, host, found)?.into(),
        };
        self.layers.keep(&layers);
        Ok(layers)
    }

    fn compile(
        &self,
        config: Arc<Config>,
        host: Option<Arc<Host>>,
        found: Found,
    ) -> Result<Layers> {
        let mut repositories: Vec<_> = found
            .texts
            .iter()
            .map(Repository::parse)
            .collect::<Result<_>>()?;
        for repository in &mut repositories {
            repository.trusted = self.trusts(repository);
        }
        Ok(Layers {
            compiled: Compiled::new(&sources(host.as_deref(), &config, &repositories))?,
            config,
            host,
            repositories,
            found,
            lifted: None,
            off: OnceLock::new(),
        })
    }

    /// What the user should know about the settings that a call is made under.
    pub fn warnings(&self, layers: &Layers) -> Vec<String> {
        let stale = (self.live_config.problem())
            .map(|problem| format!("the last good configuration is still in use: {problem}"));
        let waiting = layers.proposals().filter(|it| !it.trusted).map(|it| {
            let mut keys: Vec<_> = it.proposed().into_iter().map(|it| it.key).collect();
            keys.dedup();
            format!(
                "{} can only tighten until you trust it, so this is not in force: {}; see `belayctl trust`",
                it.path.display(),
                keys.join(", ")
            )
        });
        let foreign = (layers.found.foreign.iter()).map(|path| {
            format!(
                "{} is not in force, as it is another user's",
                path.display()
            )
        });
        stale.into_iter().chain(waiting).chain(foreign).collect()
    }
}

impl Layers {
    /// What is in force, in the order host, user, repositories from the outermost.
    pub fn sources(&self) -> Vec<Source<'_>> {
        match &self.lifted {
            Some(files) => borrowed(files),
            None => sources(self.host.as_deref(), &self.config, &self.repositories),
        }
    }

    /// These, or what is left of them if policy `is_off`.
    pub fn unless_off(self: Arc<Self>, is_off: bool) -> Result<Arc<Self>> {
        if !is_off || self.lifted.is_some() {
            return Ok(self);
        }
        if let Some(off) = self.off.get() {
            return Ok(off.clone());
        }
        let files = Vec::from_iter(
            self.sources()
                .into_iter()
                .map(super::lifted::without_policy),
        );
        let off = Self {
            config: self.config.clone(),
            host: self.host.clone(),
            repositories: self.repositories.clone(),
            found: self.found.clone(),
            compiled: Compiled {
                business_files: self.compiled.business_files.clone(),
                ..Compiled::new(&borrowed(&files))?
            },
            lifted: Some(files),
            off: OnceLock::new(),
        };
        Ok(self.off.get_or_init(|| off.into()).clone())
    }

    /// One table of each of the [`Self::sources`].
    pub fn tables<T: Clone>(&self, pick: fn(&File) -> &T) -> Vec<(Origin, T)> {
        tables(&self.sources(), pick)
    }

    pub fn proposals(&self) -> impl Iterator<Item = &Repository> {
        self.repositories.iter().filter(|it| it.proposes())
    }

    /// The policy, with the rules of any flags.
    pub fn policy(&self, flags: &belay_policy::Table) -> Result<Arc<Policy>> {
        if flags.is_empty() {
            return Ok(self.compiled.policy.clone());
        }
        let mut tables = self.tables(|it| &it.policy);
        tables.push((Layer::Flag.into(), flags.clone()));
        Ok(compile_policy(&tables)?.into())
    }

    /// The invariants and the settings for weakened tests, with those of any flags.
    pub fn judging(&self, flags: &Flags, workspace: &Path) -> Result<Terms> {
        judging(&self.sources(), flags, workspace)
    }

    /// The profile for one step, before the host's floor. An empty `name` means the configured one.
    pub fn profile(&self, name: &str, workspace: &Path, grants: &Grants) -> Result<Profile> {
        let mut profile = self.config.profile(name)?;
        for repository in &self.repositories {
            repository.extend(&mut profile)?;
        }
        for repository in &self.repositories {
            repository.tighten(&mut profile, workspace)?;
        }
        for (_, file) in self.sources() {
            profile.content_mut().tighten(&file.content);
        }
        // A step that could edit the business rules could lift them.
        let inside = (self.compiled.business_files.iter()).filter_map(|(path, _)| {
            let path = path.canonicalize().ok()?;
            Some(globset::escape(
                path.strip_prefix(workspace).ok()?.to_str()?,
            ))
        });
        profile.extend(&Additions {
            protect: inside.collect(),
            ..Additions::default()
        })?;
        profile.grant(grants)?;
        Ok(profile)
    }
}
