//! The project on a forge that a remote's URL names.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    /// With its port, unless that is ssh's.
    pub host: String,
    /// `owner/name`, or more parts on GitLab.
    pub path: String,
    /// Then the host may be an alias in ssh's configuration.
    pub by_ssh: bool,
}

impl Project {
    /// `None` for a directory, and for whatever could be taken for a flag or hold a credential.
    pub fn parse(url: &str) -> Option<Self> {
        let (by_ssh, (authority, path)) = match url.split_once("://") {
            Some(("http" | "https", rest)) => (false, rest.split_once('/')?),
            Some(("ssh" | "git+ssh" | "ssh+git" | "git", rest)) => (true, rest.split_once('/')?),
            Some(_) => return None,
            None => (true, url.split_once(':').filter(|it| !it.0.contains('/'))?),
        };
        let host = authority.rsplit('@').next()?;
        let host = if by_ssh {
            host.split(':').next()?
        } else {
            host
        };
        let path = path.trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        let is_name = |name: &str| {
            let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
            !matches!(name, "" | "." | "..") && !name.starts_with('-') && name.chars().all(is_plain)
        };
        let is_sound =
            path.contains('/') && path.split('/').chain(host.splitn(2, ':')).all(is_name);
        is_sound.then(|| Self {
            host: host.to_ascii_lowercase(),
            path: path.into(),
            by_ssh,
        })
    }
}
