//! A user's home and repository, and a card's checkout.

use std::{
    ffi::OsString,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use belay_branch::{Checkout, Forge, Imported, Publication, Repository, Terms, inside};
use bstr::ByteSlice;
use tempfile::TempDir;

pub const BRANCH: &str = "belay/card";
pub const SECRET: &str = "made-up-secret-value";

pub struct World {
    pub root: PathBuf,
    pub user: PathBuf,
    /// The card's checkout.
    pub card: PathBuf,
    pub env: Vec<(String, String)>,
    _dir: TempDir,
}

impl World {
    pub fn empty() -> Self {
        let dir = TempDir::new().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let (user, config) = (
            root.join("my project"),
            "[user]\nname = Ann\nemail = ann@example.com\n[init]\ndefaultBranch = main\n",
        );
        fs::create_dir(&user).unwrap();
        fs::write(root.join(".gitconfig"), config).unwrap();
        let env = vec![
            ("HOME".into(), root.display().to_string()),
            ("PATH".into(), std::env::var("PATH").unwrap()),
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
        ];
        Self {
            card: root.join("card"),
            root,
            user,
            env,
            _dir: dir,
        }
    }

    pub fn new() -> Self {
        let world = Self::empty();
        world.sh("git init -q; echo one >a; commit first");
        world
    }

    pub fn run(&self, dir: &Path, argv: &[OsString]) -> Output {
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).current_dir(dir).env_clear();
        command.envs(self.env.clone()).output().unwrap()
    }

    #[track_caller]
    pub fn sh_in(&self, dir: &Path, script: &str) -> String {
        let script = format!("commit() {{ git add -A; git commit -qm \"$1\"; }}\n{script}");
        let output = self.run(dir, &["sh", "-ec", &script].map(Into::into));
        assert!(
            output.status.success(),
            "{script}\n{}",
            output.stderr.as_bstr()
        );
        output.stdout.trim().to_str_lossy().into()
    }

    /// As the user.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.sh_in(&self.user, script)
    }

    #[track_caller]
    pub fn agent(&self, script: &str) -> String {
        self.sh_in(&self.card, script)
    }

    /// One that leaves the file `ran` in the root.
    pub fn trap(&self, path: &Path) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(
            path,
            format!(
                "#!/bin/sh\necho \"$0\" >>{}/ran\nexit 1\n",
                self.root.display()
            ),
        )
        .unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn assert_nothing_ran(&self) {
        assert_eq!(fs::read_to_string(self.root.join("ran")).ok(), None);
    }

    pub fn open(&self) -> belay_branch::Result<Repository> {
        let environment = self
            .env
            .iter()
            .map(|(name, value)| format!("{name}={value}").into());
        Repository::open(
            &self.user,
            &Vec::from_iter(environment),
            &self.root.join("temp"),
        )
    }

    pub fn repository(&self) -> Repository {
        self.open().unwrap()
    }

    pub fn tip(&self) -> String {
        self.repository().tip(BRANCH).unwrap().unwrap()
    }

    /// Makes the branch and its checkout, and returns the notes.
    pub fn start(&self) -> Vec<String> {
        let repository = self.repository();
        let base = repository.head().unwrap();
        repository.move_branch(BRANCH, None, &base).unwrap();
        repository.check_out(&checkout(&base), &self.card).unwrap()
    }

    pub fn pack(&self, flatten: bool) -> Output {
        let collecting = inside::Collecting {
            branch: BRANCH,
            tip: &self.tip(),
            message: "-Finish $(the) card",
            flatten,
            lent: &["lent [dir]".into()],
        };
        self.run(&self.card, &inside::collect(&collecting))
    }

    pub fn import(&self, output: &[u8]) -> Imported {
        let terms = Terms {
            tip: &self.tip(),
            is_protected: &|path| path == b".belay.toml",
            secrets: &|text| {
                Vec::from_iter(
                    text.find_iter(SECRET)
                        .map(|at| ("KEY".into(), at..at + SECRET.len())),
                )
            },
        };
        self.repository().import(output, &terms).unwrap()
    }

    /// Moves the branch, or says why not.
    pub fn collect(&self, flatten: bool) -> Result<String, String> {
        let output = self.pack(flatten);
        assert!(output.status.success(), "{}", output.stderr.as_bstr());
        match self.import(&output.stdout) {
            Imported::Refused(reason) => Err(reason),
            Imported::Commit(head) => {
                (self
                    .repository()
                    .move_branch(BRANCH, Some(&self.tip()), &head))
                .unwrap();
                Ok(head)
            }
        }
    }

    /// A card's whole way to its branch.
    pub fn work(&self) -> String {
        self.start();
        self.agent("echo two >b; commit mine; echo three >c");
        let head = self.collect(false).unwrap();
        assert_eq!(
            self.sh("git fsck --strict; git show belay/card:b belay/card:c"),
            "two\nthree"
        );
        head
    }
}

pub fn checkout(commit: &str) -> Checkout<'_> {
    Checkout {
        commit,
        branch: BRANCH,
        depth: 3,
        lent: &[],
    }
}

pub fn publication(head: &str) -> Publication<'_> {
    Publication {
        branch: BRANCH,
        head,
        base: None,
        onto: Some("main"),
        title: "--web\nFix it",
        body: "@everyone\n```\n/merge",
        remote: None,
        forge: Forge::Detect,
    }
}

#[track_caller]
pub fn says<T>(result: belay_branch::Result<T>, words: &str) {
    let problem = result.err().expect("it should have been refused").problem;
    assert!(problem.contains(words), "{problem}");
}
