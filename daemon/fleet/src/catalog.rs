//! The profiles and crews for one workspace: the user's, the repository's, and those that are shipped.

use belay_settings::Layer;

use crate::{
    Error, Profile, Role,
    crew::Roster,
    shelf::{Kind, Shelf, Source},
    text,
};

pub struct Catalog {
    user: Shelf,
    repository: Shelf,
    is_trusted: bool,
    shipped: Shelf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    InForce,
    Overridden,
    Untrusted,
}

impl Source {
    pub fn profile(&self) -> Result<Profile, Error> {
        Ok(Profile::parse(&self.file, &self.text.clone()?)?)
    }

    pub fn roster(&self) -> Result<Roster, Error> {
        Ok(Roster::parse(&self.file, &self.text.clone()?)?)
    }

    /// What it says that it is for. An error if it cannot be used.
    pub fn description(&self) -> Result<String, Error> {
        match self.kind {
            Kind::Crew => self.roster().map(|it| it.description),
            Kind::Profile => self.profile().map(|it| it.description),
        }
    }
}

impl Catalog {
    /// `is_trusted` is whether the user has trusted the repository's, as they now are.
    pub fn new(user: Shelf, repository: Shelf, is_trusted: bool) -> Result<Self, Error> {
        let hidden = repository.problem.as_ref().filter(|_| is_trusted);
        // What cannot be listed may be meant to replace a looser one.
        match user.problem.as_ref().or(hidden) {
            Some(problem) => Err(problem.clone().into()),
            None => Ok(Self {
                user,
                repository,
                is_trusted,
                shipped: Shelf::shipped(),
            }),
        }
    }

    /// Crews first, then by name, and of those with one name the one that holds.
    pub fn all(&self) -> Vec<(&Source, Standing)> {
        let shelves = [&self.user, &self.repository, &self.shipped];
        let sources = shelves.into_iter().flat_map(|it| &it.sources);
        let mut all = Vec::from_iter(sources.map(|source| {
            let standing = match self.find(source.kind, &source.name) {
                Some(found) if std::ptr::eq(found, source) => Standing::InForce,
                _ if source.layer == Layer::Repository && !self.is_trusted => Standing::Untrusted,
                _ => Standing::Overridden,
            };
            (source, standing)
        }));
        all.sort_by_key(|(it, standing)| (it.kind, &it.name, *standing != Standing::InForce));
        all
    }

    pub(crate) fn find(&self, kind: Kind, name: &str) -> Option<&Source> {
        let shelves = [
            Some(&self.user),
            self.is_trusted.then_some(&self.repository),
            Some(&self.shipped),
        ];
        shelves
            .into_iter()
            .flatten()
            .find_map(|it| it.find(kind, name))
    }

    /// The first of `kinds` that has this name.
    pub(crate) fn get(&self, kinds: &[Kind], name: &str) -> Result<&Source, Error> {
        let name = name.trim().to_lowercase();
        if let Some(source) = kinds.iter().find_map(|&kind| self.find(kind, &name)) {
            return Ok(source);
        }
        if let Some(source) = kinds
            .iter()
            .find_map(|&kind| self.repository.find(kind, &name))
        {
            return Err(Error::usage(
                format!(
                    "{} is the repository's, and is not trusted",
                    source.file.display()
                ),
                "review it with `belayctl trust`",
            ));
        }
        let all = self.all();
        let known = all
            .iter()
            .filter(|(it, standing)| kinds.contains(&it.kind) && *standing == Standing::InForce);
        let known = Vec::from_iter(known.map(|(it, _)| &*it.name)).join(", ");
        let what = Vec::from_iter(kinds.iter().map(|it| it.name())).join(" or ");
        Err(Error::usage(
            format!("there is no {what} {:?}", text::line(&name, 80)),
            format!(
                "there are {}; `belayctl fleet crews` says where each is",
                text::line(&known, 400)
            ),
        ))
    }

    /// The one that a finding's gate names.
    pub fn scanner(&self, name: &str) -> Result<Profile, Error> {
        let profile = self.get(&[Kind::Profile], name)?.profile()?;
        match profile.role == Role::Scanner && !profile.scanner.is_empty() {
            true => Ok(profile),
            false => Err(Error::usage(
                format!("the profile `{}` has no scanner", profile.name),
                "give it `role: scanner` and a `scanner` command",
            )),
        }
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        let is_waiting = !self.repository.sources.is_empty() || self.repository.problem.is_some();
        Vec::from_iter((is_waiting && !self.is_trusted).then(|| {
            format!(
                "the profiles and crews in {} are not in force until you trust them; see `belayctl trust`",
                self.repository.dir.display()
            )
        }))
    }
}
