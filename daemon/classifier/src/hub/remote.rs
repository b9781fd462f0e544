//! The hub's `resolve` API.

use std::{
    env,
    fs::{self, Permissions},
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use belay_content::wire::Reply;
use sha2::{Digest, Sha256};
use ureq::{Agent, Body, RequestBuilder, http::Response, typestate::WithoutBody};

use super::is_digest;
use crate::{Error, Result, http, say};

const MAX_FILE: u64 = 8 << 30;
const MAX_REDIRECTS: u32 = 8;

pub struct Remote {
    agent: Agent,
    endpoint: String,
    token: Option<String>,
}

pub struct Found {
    url: String,
    pub commit: String,
    /// The SHA-256 of a large file, or git's name for a small one.
    pub etag: String,
}

pub fn is_on(variable: &str) -> bool {
    env::var(variable).is_ok_and(|it| matches!(&*it.to_uppercase(), "1" | "ON" | "YES" | "TRUE"))
}

impl Remote {
    pub fn new() -> Self {
        let endpoint = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let saved = || fs::read_to_string(env::var_os("HF_TOKEN_PATH")?).ok();
        let token = env::var("HF_TOKEN").ok().or_else(saved);
        Self {
            agent: http::agent(&endpoint, None),
            endpoint: endpoint.trim_end_matches('/').into(),
            token: (token.map(|it| it.trim().to_owned()))
                .filter(|it| !it.is_empty() && !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")),
        }
    }

    fn call(&self, mut request: RequestBuilder<WithoutBody>, url: &str) -> Result<Response<Body>> {
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        request.call().map_err(http::unreachable(url))
    }

    /// `None` if there is no such file.
    pub fn describe(&self, name: &str, revision: &str, file: &str) -> Result<Option<Found>> {
        let mut url = format!("{}/{name}/resolve/{revision}/{file}", self.endpoint);
        for _ in 0..MAX_REDIRECTS {
            let response = self.call(self.agent.head(&url), &url)?;
            let header = |name| response.headers().get(name)?.to_str().ok();
            let status = response.status().as_u16();
            // Within the hub it leads to a renamed model or a cache. Elsewhere it leads to the content.
            if let (300..=399, Some(path)) = (status, header("location"))
                && path.starts_with('/')
            {
                let origin = self.endpoint.splitn(4, '/').take(3);
                url = origin.collect::<Vec<_>>().join("/") + path;
                continue;
            }
            match status {
                200..=399 => {}
                404 => return Ok(None),
                _ => return Err(refused(&url, status)),
            }
            let etag = header("x-linked-etag").or(header("etag"));
            let etag = etag.map(|it| it.trim_start_matches("W/").trim_matches('"'));
            // Both become names of files.
            let etag = etag.filter(|it| is_digest(it, 40) || is_digest(it, 64));
            let commit = header("x-repo-commit").filter(|it| is_digest(it, 40));
            let Some((etag, commit)) = etag.zip(commit) else {
                break;
            };
            let (etag, commit) = (etag.into(), commit.into());
            return Ok(Some(Found { url, commit, etag }));
        }
        let host = http::host(&url);
        Err(Error::Hub(format!(
            "{host} does not answer as a hub does; check HF_ENDPOINT"
        )))
    }

    /// The file appears whole, and checked, or not at all.
    pub fn download(&self, found: &Found, dir: &Path, to: &Path) -> Result<()> {
        let request = self.agent.get(&found.url).config();
        let response = self.call(request.max_redirects(MAX_REDIRECTS).build(), &found.url)?;
        if response.status() != 200 {
            return Err(refused(&found.url, response.status().as_u16()));
        }
        let mut body = response
            .into_body()
            .into_with_config()
            .limit(MAX_FILE)
            .reader();
        let staged = tempfile::Builder::new()
            .suffix(".incomplete")
            .tempfile_in(dir);
        let mut staged = staged.map_err(Error::io("write in", dir))?;
        let (mut hasher, mut piece) = (Sha256::new(), Vec::new());
        loop {
            piece.clear();
            let read = body.by_ref().take(1 << 20).read_to_end(&mut piece);
            if read.map_err(|it| http::unreachable(&found.url)(it.into()))? == 0 {
                break;
            }
            hasher.update(&piece);
            staged.write_all(&piece).map_err(Error::io("write", to))?;
            say(&Reply::Working);
        }
        if is_digest(&found.etag, 64) && hex::encode(hasher.finalize()) != found.etag {
            let problem = "a download does not have the SHA-256 that the hub gave; try again";
            return Err(Error::Hub(problem.into()));
        }
        let file = staged.as_file();
        (file
            .set_permissions(Permissions::from_mode(0o644))
            .and_then(|()| file.sync_all()))
        .and_then(|()| Ok(staged.persist(to).map(drop)?))
        .map_err(Error::io("write", to))
    }
}

fn refused(url: &str, status: u16) -> Error {
    Error::Status {
        host: http::host(url),
        status,
        remedy: match status {
            401 | 403 => {
                "check the model's name, and for a gated one accept its terms and set HF_TOKEN"
            }
            _ => "try again later, or name a folder",
        },
    }
}
