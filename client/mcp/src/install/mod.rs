//! `belayctl mcp install` and `uninstall`: rewriting a client's list of servers.
//!
//! Every change is a splice of the text, and an entry says itself what it was, under `--was`. So
//! nothing is stored elsewhere, and reversing restores the very bytes.

mod clients;
mod difference;
mod document;
mod edit;
mod file;
mod own;
mod unwrap;
mod wrap;

use std::{
    io,
    path::{Path, PathBuf},
};

pub use self::{
    clients::{CLIENTS, Client, Start, Target},
    difference::Difference,
};
use self::{
    document::{Document, Member, Node, Syntax},
    edit::Edits,
};

/// The keys under which clients list servers.
const LISTS: [&[&str]; 5] = [
    &["mcpServers"],
    &["servers"],
    &["context_servers"],
    &["mcp_servers"],
    &["mcp", "servers"],
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {source}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    #[error("{}: {problem}", path.display())]
    Content { path: PathBuf, problem: String },
}

#[derive(Default)]
pub struct Request {
    pub is_reverse: bool,
    /// Only these servers; all if empty.
    pub servers: Vec<String>,
    /// Add `mcp serve`.
    pub serve: bool,
    /// What starts `belayctl`.
    pub program: String,
    /// The value of `--workspace`, if the client needs one.
    pub workspace: Option<String>,
    /// `run`'s flags.
    pub flags: Vec<String>,
    /// Replace the flags of entries that are installed already.
    pub renew: bool,
}

impl Request {
    fn covers(&self, name: &str) -> bool {
        self.servers.is_empty() || self.servers.iter().any(|it| it == name)
    }
}

#[derive(Debug, PartialEq)]
pub struct Remark {
    pub server: String,
    pub text: &'static str,
}

pub struct Plan {
    /// With links resolved.
    pub path: PathBuf,
    pub differences: Vec<Difference>,
    /// Servers that are left as they are, or that need something more.
    pub remarks: Vec<Remark>,
    /// Every server's name.
    pub servers: Vec<String>,
    /// `None` to remove the file.
    after: Option<String>,
}

/// A server's entry, and for one of Claude Code's local servers, its project.
struct Server<'a> {
    entry: &'a Member,
    project: Option<&'a str>,
}

fn servers(root: &Node) -> Vec<Server<'_>> {
    let projects = root.get("projects").into_iter().flat_map(Node::members);
    let local = projects.filter_map(|it| Some((it.value.get("mcpServers")?, Some(&*it.key))));
    let lists = LISTS.iter().filter_map(|keys| Some((root.at(keys)?, None)));
    (lists.chain(local))
        .flat_map(|(list, project)| {
            list.members()
                .iter()
                .map(move |entry| Server { entry, project })
        })
        .collect()
}

impl Plan {
    pub fn new(target: &Target, request: &Request) -> Result<Self, Error> {
        let (path, before) = file::read(&target.path)?;
        Self::of(before.as_deref(), target, request)
            .map_err(|problem| Error::Content {
                path: target.path.clone(),
                problem,
            })
            .map(|plan| Self { path, ..plan })
    }

    fn of(text: Option<&str>, target: &Target, request: &Request) -> Result<Self, String> {
        let syntax = Syntax::of(&target.path);
        let before = Document::parse(text.unwrap_or(syntax.blank()), syntax)?;
        let (mut after, mut remarks, mut removes_file) = (before.clone(), Vec::new(), false);
        if request.is_reverse || request.renew {
            after = rewrite(&after, |edits, server| {
                if request.covers(&server.entry.key) {
                    unwrap::server(edits, &server.entry.value);
                }
            })?;
        }
        if !request.is_reverse {
            after = rewrite(&after, |edits, server| {
                if request.covers(&server.entry.key) {
                    let remark = wrap::server(edits, server, request).err();
                    let server = server.entry.key.clone();
                    remarks.extend(remark.map(|text| Remark { server, text }));
                }
            })?;
        }
        if request.is_reverse && request.covers(own::NAME) {
            (after, removes_file) = own::remove(after)?;
        } else if request.serve {
            after = own::add(after, target.list, text.is_none(), request)?;
        }
        let names = servers(&before.root).into_iter();
        Ok(Self {
            path: target.path.clone(),
            differences: difference::between(&before, &after),
            remarks,
            servers: names.map(|it| it.entry.key.clone()).collect(),
            after: (!removes_file).then_some(after.text),
        })
    }

    /// Plans again first, since a running client may have saved the file while the user was asked.
    pub fn apply(&self, target: &Target, request: &Request) -> Result<(), Error> {
        let fresh = Self::new(target, request)?;
        if (&fresh.path, &fresh.differences) != (&self.path, &self.differences) {
            return Err(Error::Content {
                path: target.path.clone(),
                problem: "its servers changed meanwhile, so it is left as it is".into(),
            });
        }
        file::write(&fresh.path, fresh.after.as_deref())
    }
}

fn rewrite(
    document: &Document,
    mut each: impl FnMut(&mut Edits, &Server),
) -> Result<Document, String> {
    let mut edits = Edits::new(document);
    (servers(&document.root).iter()).for_each(|server| each(&mut edits, server));
    edits.apply()
}

fn is_belayctl(program: &str) -> bool {
    Path::new(program)
        .file_name()
        .is_some_and(|it| it == "belayctl")
}

/// What an entry's `--was` lists. An entry that its user wrote has none.
fn was(args: &Node) -> Option<Vec<&str>> {
    let mut ours = args
        .items()
        .iter()
        .filter_map(Node::text)
        .take_while(|it| *it != "--");
    Some(
        ours.find_map(|it| it.strip_prefix("--was="))?
            .split(',')
            .collect(),
    )
}

#[cfg(test)]
mod tests;
