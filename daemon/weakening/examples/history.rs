//! Judges the commits of a local git repository that touch tests, each against its parent.
//!
//! ```sh
//! cargo run --release -p belay-weakening --example history -- [--runners] REPOSITORY COUNT [REVISION]
//! ```
//!
//! It reads the newest COUNT such commits from REVISION back, without merges. With `--runners` it reads
//! those that touch a runner's configuration or scripts instead. It changes and fetches nothing.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    error::Error,
    io::{BufRead, BufReader, Read, Write},
    process::{Child, ChildStdout, Command, ExitCode, Stdio},
};

use belay_weakening::{Change, Judge, Level, Role, Tree, role};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Repository {
    path: String,
    /// `git cat-file --batch`, and its output.
    objects: RefCell<(Child, BufReader<ChildStdout>)>,
}

fn git(repository: &str) -> Command {
    let mut command = Command::new("git");
    command
        .args(["-C", repository])
        .env("GIT_NO_LAZY_FETCH", "1")
        .stderr(Stdio::inherit());
    command
}

impl Repository {
    fn open(path: &str) -> Result<Self> {
        let mut child = git(path)
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or("git has no output")?);
        Ok(Self {
            path: path.to_owned(),
            objects: RefCell::new((child, output)),
        })
    }

    fn ask(&self, arguments: &[&str]) -> Result<String> {
        let output = git(&self.path).args(arguments).output()?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(format!("git {} failed in {}", arguments[0], self.path).into()),
        }
    }

    fn object(&self, name: &str, kind: &str) -> Option<Vec<u8>> {
        let (child, output) = &mut *self.objects.borrow_mut();
        writeln!(
            child.stdin.as_mut().filter(|_| !name.contains('\n'))?,
            "{name}"
        )
        .ok()?;
        let mut header = String::new();
        output.read_line(&mut header).ok()?;
        let size: usize = header.trim_end().rsplit(' ').next()?.parse().ok()?;
        let mut content = vec![0; size + 1];
        output.read_exact(&mut content).ok()?;
        content.pop();
        (header.split(' ').nth(1) == Some(kind)).then_some(content)
    }
}

struct Commit<'a>(&'a Repository, &'a str);

impl Tree for Commit<'_> {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.0.object(&format!("{}:{path}", self.1), "blob")
    }

    fn list(&self, directory: &str) -> Vec<String> {
        let tree = self
            .0
            .object(&format!("{}:{directory}", self.1), "tree")
            .unwrap_or_default();
        let (mut names, mut rest) = (Vec::new(), &tree[..]);
        // Each entry is a mode, a space, a name, a zero and an object's id.
        while let Some(end) = rest.iter().position(|byte| *byte == 0) {
            if let Some((mode, name)) = String::from_utf8_lossy(&rest[..end]).split_once(' ') {
                names.push(format!("{name}{}", if mode == "40000" { "/" } else { "" }));
            }
            rest = rest.get(end + 1 + self.1.len() / 2..).unwrap_or_default();
        }
        names
    }
}

/// A test file, or Rust whose inline tests changed.
fn touches_tests(change: &Change) -> bool {
    let inline = |content: Option<&[u8]>| {
        String::from_utf8_lossy(content?)
            .split_once("#[test]")
            .map(|(_, tests)| tests.to_owned())
    };
    role(change.path) == Role::Test
        || (change.path.ends_with(".rs") && inline(change.before) != inline(change.after))
}

fn judge(path: &str, count: usize, revision: &str, is_wanted: fn(&Change) -> bool) -> Result<()> {
    let repository = Repository::open(path)?;
    let log = repository.ask(&[
        "log",
        "--no-merges",
        "--min-parents=1",
        "--no-renames",
        "--name-only",
        "-z",
        "--format=%x01%H",
        "--end-of-options",
        revision,
    ])?;
    let (mut tally, mut judged) = (BTreeMap::new(), Vec::new());
    for entry in log.split('\u{1}').skip(1) {
        if judged.len() == count {
            break;
        }
        let mut fields = entry
            .split('\0')
            .map(|field| field.trim_start_matches('\n'))
            .filter(|field| !field.is_empty());
        let id = fields.next().unwrap_or_default();
        let read = |path| {
            (
                path,
                repository.object(&format!("{id}^:{path}"), "blob"),
                Commit(&repository, id).read(path),
            )
        };
        let files: Vec<_> = fields.map(read).collect();
        let changes: Vec<_> = files
            .iter()
            .map(|(path, before, after)| Change {
                path,
                before: before.as_deref(),
                after: after.as_deref(),
            })
            .collect();
        if !changes.iter().any(is_wanted) {
            continue;
        }
        let report = Judge::new().compare(&changes, &Commit(&repository, id));
        let verdict = match report.level() {
            None => "PASS",
            Some(Level::Warn) => "WARN",
            Some(Level::Unverified) => "UNVERIFIED",
            Some(Level::Fail) => "FAIL",
        };
        println!("{verdict} {id}");
        for finding in &report.findings {
            println!(
                "    {} {}:{}: {}",
                finding.cause.name(),
                finding.path.escape_debug(),
                finding.line,
                finding.message
            );
        }
        *tally.entry(verdict).or_insert(0) += 1;
        judged.push(id);
    }
    let (newest, oldest) = judged
        .first()
        .zip(judged.last())
        .ok_or("no commit touches such a file")?;
    println!(
        "{} commits, from {oldest:.10} to {newest:.10}: {tally:?}",
        judged.len()
    );
    Ok(())
}

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1).peekable();
    let is_wanted: fn(&Change) -> bool = match arguments.next_if_eq("--runners") {
        Some(_) => |change| role(change.path) == Role::Runner,
        None => touches_tests,
    };
    let arguments: Vec<_> = arguments.collect();
    let outcome = match (
        &arguments[..],
        arguments.get(1).and_then(|count| count.parse().ok()),
    ) {
        ([path, _], Some(count)) => judge(path, count, "HEAD", is_wanted),
        ([path, _, revision], Some(count)) => judge(path, count, revision, is_wanted),
        _ => Err("usage: history [--runners] REPOSITORY COUNT [REVISION]".into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("history: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
