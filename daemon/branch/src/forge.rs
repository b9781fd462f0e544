//! Opening a draft pull request, through the forge's own tool and so with the user's login.

use std::{io, str::FromStr, time::Duration};

use belay_program::Failure;
use bstr::ByteSlice;

use crate::{Error, Project, Publication, Repository, text};

const TIMEOUT: Duration = Duration::from_secs(120);
const TITLE_LIMIT: usize = 200;

/// No questions, and no traffic but the request's.
const QUIET: [(&str, &str); 8] = [
    ("DO_NOT_TRACK", "1"),
    ("GH_NO_UPDATE_NOTIFIER", "1"),
    ("GH_PROMPT_DISABLED", "1"),
    ("GH_TELEMETRY", "false"),
    ("GLAB_CHECK_UPDATE", "false"),
    ("GLAB_SEND_TELEMETRY", "false"),
    ("NO_COLOR", "1"),
    ("NO_PROMPT", "1"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Forge {
    /// By the remote's host.
    #[default]
    Detect,
    GitHub,
    GitLab,
    None,
}

impl FromStr for Forge {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match &*name.trim().to_ascii_lowercase() {
            "" | "auto" => Ok(Self::Detect),
            "github" | "gh" => Ok(Self::GitHub),
            "gitlab" | "glab" => Ok(Self::GitLab),
            "none" => Ok(Self::None),
            _ => Err(Error::new(
                format!("there is no forge `{}`", text::line(name, 40)),
                "set `forge` under [fleet] to github, gitlab or none",
            )),
        }
    }
}

impl Repository {
    /// Its URL, which is that of an earlier one if the branch has one; or why there is none.
    pub(crate) fn open_pull_request(
        &self,
        project: Option<Project>,
        onto: Option<&str>,
        it: &Publication<'_>,
    ) -> Result<Option<String>, String> {
        if it.forge == Forge::None {
            return Ok(None);
        }
        let project = project.ok_or("the remote is not on a forge")?;
        let (host, path) = (self.real_host(&project), &project.path);
        // A token goes to the host, so a name that only starts like a forge's is not enough.
        let is_named = |variable| {
            self.git.variable(variable).is_some_and(|it| {
                it.to_string_lossy()
                    .trim_end_matches('/')
                    .rsplit('/')
                    .next()
                    == Some(&host)
            })
        };
        let is_github = match it.forge {
            Forge::Detect if host == "github.com" || is_named("GH_HOST") => true,
            Forge::Detect if host == "gitlab.com" || is_named("GITLAB_HOST") => false,
            Forge::Detect => {
                return Err(format!("set `forge` under [fleet] to say what {host} is"));
            }
            forge => forge == Forge::GitHub,
        };
        let (title, body) = (text::line(it.title, TITLE_LIMIT), text::fenced(it.body));
        let title = if title.is_empty() { it.branch } else { &title };
        let url = format!("https://{host}/{path}");
        let mut args = vec!["--draft", "--repo", &url, "--title", title];
        let (tool, input) = if is_github {
            args.splice(..0, ["pr", "create"]);
            args.extend(["--head", it.branch, "--body-file", "-"]);
            args.extend(onto.into_iter().flat_map(|it| ["--base", it]));
            ("gh", body.as_bytes())
        } else {
            args.splice(..0, ["mr", "create"]);
            args.extend([
                "--source-branch",
                it.branch,
                "--description",
                &body,
                "--yes",
            ]);
            args.extend(onto.into_iter().flat_map(|it| ["--target-branch", it]));
            ("glab", &b""[..])
        };

        // The tools run git where they are, and glab wants a remote there.
        let scratch = self.scratch().map_err(|it| it.problem)?;
        (scratch.git.text(&["remote", "add", "origin", &url])).map_err(|it| it.problem)?;
        let mut command = self.git.program(tool);
        command
            .current_dir(&scratch.git.dir)
            .env("GIT_DIR", &scratch.git.dir);
        let ran = match belay_program::run(command.envs(QUIET).args(args), input, TIMEOUT) {
            Err(Failure::Io(error)) if error.kind() == io::ErrorKind::NotFound => {
                return Err(format!("{tool} is not on PATH"));
            }
            other => other.map_err(|failure| format!("{tool} failed: {failure}"))?,
        };
        let complaint = text::complaint(&ran.stderr);
        let found = match complaint.split_once("already exists") {
            _ if ran.status.success() => last_url(&ran.stdout.to_str_lossy()),
            Some((_, rest)) if is_github => last_url(rest),
            Some((_, rest)) => rest.split_once('!').map(|(_, number)| {
                let number = String::from_iter(number.chars().take_while(char::is_ascii_digit));
                format!("{url}/-/merge_requests/{number}")
            }),
            None => None,
        };
        found.map(Some).ok_or(format!("{tool} said: {complaint}"))
    }

    /// People with two accounts reach a forge by an alias.
    fn real_host(&self, project: &Project) -> String {
        let is_plain = !project.by_ssh || matches!(&*project.host, "github.com" | "gitlab.com");
        let mut ssh = self.git.program("ssh");
        let ran =
            (!is_plain).then(|| belay_program::run(ssh.args(["-G", &project.host]), b"", TIMEOUT));
        let settings = ran
            .and_then(Result::ok)
            .map(|it| it.stdout)
            .unwrap_or_default();
        match settings
            .lines()
            .find_map(|it| it.strip_prefix(b"hostname "))
        {
            Some(b"github.com" | b"ssh.github.com") => "github.com".into(),
            Some(b"gitlab.com" | b"altssh.gitlab.com") => "gitlab.com".into(),
            _ => project.host.clone(),
        }
    }
}

fn last_url(text: &str) -> Option<String> {
    let mut words = text.split_whitespace();
    let url = words.rfind(|it| it.starts_with("https://") || it.starts_with("http://"))?;
    Some(text::line(url, 500))
}
