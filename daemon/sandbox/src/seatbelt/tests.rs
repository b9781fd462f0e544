//! These read the compiled text, by the rule that the last match decides. No kernel is asked.

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use super::*;
use crate::profile::{Env, built_in};
use crate::{Fork, Grants, Profile, Stdio};

const READ: &str = "file-read*";
const WRITE: &str = "file-write*";

struct World {
    _dir: tempfile::TempDir,
    root: PathBuf,
    profile: Profile,
    fork: Option<Fork>,
}

impl World {
    fn new(profile: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        for name in [
            "me/work",
            "me/.ssh",
            "me/.rustup",
            "me/docs",
            "me/state/copy",
        ] {
            fs::create_dir_all(root.join(name)).unwrap();
        }
        Self {
            _dir: dir,
            root,
            profile: built_in(profile).unwrap(),
            fork: None,
        }
    }

    fn at(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    fn grant(&mut self, name: &str) {
        let grants = Grants {
            write: vec![self.at(name)],
            ..Grants::default()
        };
        self.profile.grant(&grants).unwrap();
    }

    fn fork(&mut self, root: ForkRoot) {
        self.fork = Some(Fork {
            online: false,
            roots: vec![root],
            keep_tmp: false,
            scratch: self.at("me/state"),
        });
    }

    fn compile(&self) -> Result<Compiled, Error> {
        let path = std::env::join_paths([self.at("me/work/bin"), self.at("me")]).unwrap();
        let spec = Spec {
            key: "key",
            roots: &[self.at("me/work")],
            profile: &self.profile,
            env: &[("HOME".into(), self.at("me").into()), ("PATH".into(), path)],
            argv: &["true".into()],
            cwd: &self.at("me/work/src"),
            umask: 0o22,
            stdio: Stdio::default(),
            timeout: None,
            protect: &[self.at("me/work/.git/hooks")],
            hide: &[self.at("me/work/.env")],
            sockets: &[],
            linked: &[self.at("me/work/linked")],
            furnishings: &[],
            resident: false,
            fork: self.fork.as_ref(),
        };
        let own = Own {
            home: &self.at("me/state/home"),
            tmp: &self.at("me/state/tmp"),
            launcher: &self.at("launcher"),
            terminal: None,
            reserved: &[self.at("me/state")],
        };
        compile(&spec, &own)
    }

    /// What the last rule on this operation and path says, if there is one.
    fn verdict(&self, operation: &str, name: &str) -> Option<bool> {
        let options = self.compile().unwrap().options;
        let (path, text) = (self.at(name), options.last().unwrap().to_str().unwrap());
        text.lines().rev().find_map(|line| {
            let (rule, parameter) = line.split_once("(param \"")?;
            let prefix = format!("-D{}=", parameter.split('"').next()?);
            let value = options
                .iter()
                .find_map(|it| it.to_str()?.strip_prefix(&prefix))?;
            let matches =
                path == Path::new(value) || rule.contains("(subpath") && path.starts_with(value);
            (matches && rule.split(' ').any(|it| it == operation))
                .then(|| rule.starts_with("(allow"))
        })
    }

    #[track_caller]
    fn expect(&self, table: &[(&str, &str)]) {
        for &(name, expected) in table {
            let allowed = [(READ, "r"), (WRITE, "w")]
                .into_iter()
                .filter(|it| self.verdict(it.0, name) == Some(true));
            assert_eq!(
                String::from_iter(allowed.map(|it| it.1)),
                expected,
                "{name}"
            );
        }
    }
}

#[test]
fn a_step_writes_its_workspace_and_private_directories_alone() {
    let world = World::new("default");
    world.expect(&[
        ("me/work/a", "rw"),
        ("me/state/home/a", "rw"),
        ("me/state/tmp/a", "rw"),
        ("me/.rustup/a", "r"),
        ("me/work/.git/hooks/a", "r"),
        ("me/work/linked", "r"),
        ("me/work/.env", ""),
        ("me/docs/a", ""),
        ("me/state/a", ""),
    ]);
    let compiled = world.compile().unwrap();
    for (name, place) in [("HOME", "me/state/home"), ("RUSTUP_HOME", "me/.rustup")] {
        assert_eq!(Env(&compiled.env).get(name).unwrap(), world.at(place));
    }
    let text = compiled.options.last().unwrap().to_str().unwrap();
    assert!(text.starts_with("(version 1)\n(deny default)\n") && !text.contains("network"));
    assert_eq!(text.matches('(').count(), text.matches(')').count());
}

#[test]
fn a_wide_grant_shows_no_secret_and_an_exact_one_does() {
    let mut world = World::new("read-only");
    world.grant("me");
    world.expect(&[
        ("me/docs/a", "rw"),
        ("me/.ssh/a", ""),
        ("me/state/a", ""),
        ("me/work/a", "r"),
    ]);
    world.grant("me/.ssh");
    world.expect(&[("me/.ssh/a", "rw")]);
    world.profile.sealed.push("~/.ssh".into());
    assert!(matches!(world.compile(), Err(Error::BelowFloor(_))));
}

#[test]
fn directories_above_a_denial_cannot_be_moved() {
    let world = World::new("default");
    for name in ["me/work/.git", "me/work", "me/state/home"] {
        assert_eq!(world.verdict("file-write-unlink", name), Some(false));
    }
    assert_eq!(world.verdict("file-write-unlink", "me/work/src"), None);
}

#[test]
fn a_link_in_the_workspace_does_not_widen_path() {
    let world = World::new("default");
    symlink(world.at("me/docs"), world.at("me/work/bin")).unwrap();
    world.expect(&[("me/docs/a", "")]);
}

#[test]
fn a_name_never_reaches_the_text() {
    let (mut world, name) = (World::new("default"), "a\"))\n(allow default) \\");
    fs::create_dir(world.at(name)).unwrap();
    world.grant(name);
    world.expect(&[(name, "rw")]);
    let text = world.compile().unwrap().options.pop().unwrap();
    assert!(!text.to_str().unwrap().contains("allow default"));
}

#[test]
fn a_socket_needs_a_grant() {
    let mut world = World::new("default");
    let _listener = UnixListener::bind(world.at("me/work/s")).unwrap();
    assert_eq!(world.verdict("network-outbound", "me/work/s"), None);
    world.grant("me/work/s");
    assert_eq!(world.verdict("network-outbound", "me/work/s"), Some(true));
}

#[test]
fn a_fork_writes_nothing_real() {
    let mut world = World::new("default");
    world.grant("me/docs");
    world.fork(ForkRoot::Plain {
        dir: world.at("me/state/copy"),
        overlays: Vec::new(),
    });
    world.expect(&[
        ("me/work/a", ""),
        ("me/docs/a", "r"),
        ("me/state/copy/a", "rw"),
        ("me/state/copy/.env", ""),
    ]);
    assert_eq!(world.compile().unwrap().cwd, world.at("me/state/copy/src"));
}

#[test]
fn what_cannot_be_enforced_is_refused() {
    let mut world = World::new("default");
    world.grant("me/state/copy");
    assert!(matches!(world.compile(), Err(Error::BadGrant { .. })));
    world.fork(ForkRoot::Overlay {
        lower: Vec::new(),
        upper: world.at("upper"),
        work: world.at("work"),
    });
    assert!(matches!(world.compile(), Err(Error::Overlay(_))));
    world.profile.limits.processes = Some(5);
    assert!(matches!(
        world.compile(),
        Err(Error::NoLimit {
            limit: "processes",
            ..
        })
    ));
}
