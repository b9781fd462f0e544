//! From a name and flags to a crew that is ready to start.

use std::{
    env::split_paths,
    ffi::OsString,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use belay_agents::Agent;
use belay_settings::Layer;

use crate::{
    Catalog, Crew, Error, Member, Profile, Role, Schedule, Settings, Success,
    crew::Roster,
    shelf::{Kind, Source},
    written::Command,
};

/// The profiles that a scanner without a command stands for, in order of preference: bandit
/// writes SARIF only if it was installed with an extra.
const SCANNERS: [&str; 2] = ["ruff", "bandit"];

/// What the person who starts a crew says, and their surroundings.
#[derive(Clone, Debug, Default)]
pub struct Start {
    /// A crew's name, a profile's, or the absolute path of either's file.
    pub crew: String,
    /// A command's words, or one line to split into them.
    pub agent: Vec<String>,
    pub max_workers: Option<u32>,
    pub schedule: Option<String>,
    pub allow_net: Vec<String>,
    pub allow_read: Vec<PathBuf>,
    pub env: Vec<String>,
    /// Their `PATH` and `HOME`.
    pub path: OsString,
    pub home: PathBuf,
}

impl Catalog {
    pub fn muster(&self, start: &Start, settings: &Settings) -> Result<Crew, Error> {
        let (roster, profiles) = self.called(&start.crew)?;
        let schedule: Option<Schedule> = (start.schedule.as_deref().map(str::parse).transpose())
            .map_err(|problem: String| {
                Error::usage(problem, "correct --schedule, and put it in quotes")
            })?;
        let mut crew = Crew {
            name: roster.name,
            members: Vec::new(),
            max_workers: roster
                .max_workers
                .into_iter()
                .chain(start.max_workers)
                .min(),
            warnings: self.warnings(),
        };
        for (mut profile, count) in profiles {
            let stem = match profile.name == crew.name {
                true => crew.name.clone(),
                false => format!("{}-{}", crew.name, profile.name),
            };
            match profile.role {
                Role::Scanner if profile.scanner.is_empty() => {
                    profile = self.installed_scanner(profile, start)?;
                    // In a project of another language its silence would pass for a clean scan.
                    crew.warnings.push(format!(
                        "scanning with {}, which reads only Python; to name another scanner, start from `belayctl fleet show scanner`",
                        profile.name
                    ));
                }
                Role::Scanner => {}
                _ if profile.agent.is_empty() => profile.agent = start.agent(settings)?,
                _ if start.agent.is_empty() => {}
                _ => (crew.warnings).push(format!(
                    "the profile `{}` names its own agent, so --agent does not apply to it",
                    profile.name
                )),
            }
            profile.schedule = (schedule.clone().or(profile.schedule)).or(roster.schedule.clone());
            profile.resolve_home(&start.home);
            profile.grants.allow_net.extend_from_slice(&start.allow_net);
            profile
                .grants
                .allow_read
                .extend_from_slice(&start.allow_read);
            profile.grants.env.extend_from_slice(&start.env);
            crew.members.extend((1..=count).map(|number| Member {
                name: format!("{stem}-{number}"),
                profile: profile.clone(),
            }));
        }
        crew.warnings.extend(unreviewed(&crew.members));
        Ok(crew)
    }

    /// A lone profile is a crew of one.
    fn called(&self, name: &str) -> Result<(Roster, Vec<(Profile, u32)>), Error> {
        let source = match name.starts_with('/') {
            true => &Source::read(name.as_ref(), Layer::Flag),
            false => self.get(&[Kind::Crew, Kind::Profile], name)?,
        };
        if source.kind == Kind::Crew {
            let roster = source.roster()?;
            let profiles = roster.workers.iter().map(|(name, &count)| {
                let found = self.get(&[Kind::Profile], name).map_err(|error| {
                    let problem = format!("{}: {error}", source.file.display());
                    Error::usage(problem, error.hint().unwrap_or_default())
                })?;
                Ok((found.profile()?, count))
            });
            let profiles = profiles.collect::<Result<_, Error>>()?;
            return Ok((roster, profiles));
        }
        let profile = source.profile()?;
        if !profile.scanner.is_empty()
            && self.scanner(&profile.name).ok().as_ref() != Some(&profile)
        {
            return Err(Error::usage(
                "a gate finds its scanner by name, so a scanner cannot be started from a path",
                "put the file in workers/ beside your config.toml, and start it by name",
            ));
        }
        let roster = Roster {
            name: profile.name.clone(),
            description: String::new(),
            workers: [(profile.name.clone(), 1)].into(),
            max_workers: None,
            schedule: None,
        };
        Ok((roster, vec![(profile, 1)]))
    }

    /// It takes the scanner's name, by which the gates of its cards find that scanner again.
    fn installed_scanner(&self, wanted: Profile, start: &Start) -> Result<Profile, Error> {
        for name in SCANNERS {
            let found = self.scanner(name)?;
            if start.has(&found.scanner[0]) {
                return Ok(Profile {
                    labels: wanted.labels,
                    schedule: wanted.schedule.or(found.schedule.clone()),
                    ..found
                });
            }
        }
        Err(Error::usage(
            format!(
                "the profile `{}` names no scanner, and neither bandit nor ruff is on PATH",
                wanted.name
            ),
            "install ruff or `bandit[sarif]`; for any other SARIF scanner, start from `belayctl fleet show scanner`",
        ))
    }
}

impl Profile {
    /// Spells out `~/` in its commands and grants.
    pub fn resolve_home(&mut self, home: &Path) {
        let programs = [self.agent.first_mut(), self.scanner.first_mut()];
        for program in programs.into_iter().flatten() {
            if let Some(rest) = program.strip_prefix("~/") {
                *program = home.join(rest).to_string_lossy().into();
            }
        }
        for path in &mut self.grants.allow_read {
            if let Ok(rest) = path.strip_prefix("~") {
                *path = home.join(rest);
            }
        }
    }
}

impl Start {
    fn agent(&self, settings: &Settings) -> Result<Vec<String>, Error> {
        let command = match &self.agent[..] {
            [] if !settings.agent.is_empty() => return Ok(settings.agent.clone()),
            [] => {
                let installed = Agent::ALL.into_iter().find(|it| self.has(it.name()));
                return installed.map(|it| vec![it.name().into()]).ok_or_else(|| {
                    Error::usage(
                        "there is no agent to run: none of claude, codex and gemini is on PATH",
                        "install one, or name any agent's command with --agent, or as `agent` under [fleet] in config.toml",
                    )
                });
            }
            [line] => Command::split(line),
            words => Command::new(words.into()),
        };
        command.map(|it| it.0).map_err(|problem| {
            Error::usage(
                format!("in --agent: {problem}"),
                "give a command, as in --agent 'claude --model opus'",
            )
        })
    }

    /// A relative directory in `PATH` would be in a worktree.
    fn has(&self, program: &str) -> bool {
        let is_program = |file: PathBuf| {
            (file.metadata()).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        };
        let mut dirs = split_paths(&self.path).filter(|it| it.is_absolute());
        dirs.any(|dir| is_program(dir.join(program)))
    }
}

/// A crew that has a reviewer is meant to finish its cards.
fn unreviewed(members: &[Member]) -> Option<String> {
    let with = |role| {
        members
            .iter()
            .map(|it| &it.profile)
            .filter(move |it| it.role == role)
    };
    with(Role::Reviewer).next()?;
    let is_reviewed = |label: &String| {
        with(Role::Reviewer).any(|it| it.claims.is_empty() || it.claims.contains(label))
    };
    let builders = with(Role::Builder).filter(|it| it.success == Success::Review);
    let label = builders
        .flat_map(|it| &it.claims)
        .find(|it| !is_reviewed(it))?;
    Some(format!(
        "no reviewer of this crew claims `{label}`, so those cards will wait in review"
    ))
}
