//! A workspace of many files, and shadow git beside it.

use std::{cell::Cell, env, path::PathBuf, process::Command, thread, time::Duration};

use crate::{
    harness::World,
    peers::GIT,
    timing::{rested, timed},
    trash,
};

pub const FILE_BYTES: usize = 4096;

const WORDS: [&str; 16] = [
    "let", "return", "self", "value", "index", "match", "result", "=", "if", "buffer", "(", ")",
    "{", "}", "->", "for",
];

/// /tmp is often in memory, where syncing costs nothing.
pub fn parent() -> PathBuf {
    env::var_os("TMPDIR").map_or_else(|| "/var/tmp".into(), PathBuf::from)
}

pub struct Fixture {
    pub world: World,
    pub files: usize,
    edits: Cell<u64>,
}

impl Fixture {
    /// Files of distinct source-like text, 20 to a directory, three directories deep.
    pub fn new(files: usize) -> Self {
        let world = World::within(&parent());
        for index in 0..files {
            match index == files / 2 {
                true => world.write(name(index), code()),
                false => world.write(name(index), content(index)),
            }
        }
        rustix::fs::sync();
        Self {
            world,
            files,
            edits: Cell::new(0),
        }
    }

    pub fn large() -> Self {
        Self::new(100_000)
    }

    /// `belayctl`, with the workspace named in case a repository encloses it.
    pub fn belayctl(&self, args: &[&str]) -> Command {
        self.world.belayctl(&[&["--workspace", "."], args].concat())
    }

    /// Times a step that changes nothing.
    pub fn idle_step(&self) -> Duration {
        timed(&mut self.belayctl(&["run", "--", "/bin/true"])).0
    }

    /// Times a step that changes one file.
    pub fn edit(&self) -> Duration {
        self.edits.set(self.edits.get() + 1);
        let line = format!("fn edit_{}() {{}}\n", self.edits.get());
        let script = format!("echo '{}' >> {}", line.trim_end(), name(self.files / 2));
        let (time, _) =
            rested(|| timed(&mut self.belayctl(&["run", "--", "/bin/sh", "-c", &script])));
        assert!(
            self.edited_file().ends_with(&line),
            "the step did not change its file"
        );
        time
    }

    /// Times an edit and its undo, which shows that the snapshots hold what they should.
    pub fn edit_and_undo(&self) -> [Duration; 2] {
        let before = self.edited_file();
        let times = [
            self.edit(),
            rested(|| timed(&mut self.belayctl(&["undo"])).0),
        ];
        assert!(
            self.edited_file() == before,
            "undo did not bring the file back"
        );
        times
    }

    /// Times the verification of the newest trace.
    pub fn verify_one_step(&self) -> Duration {
        let (time, report) = rested(|| timed(&mut self.belayctl(&["verify"])));
        assert!(report.starts_with("PASS: 1 step "), "{report}");
        time
    }

    /// How many steps the newest trace has recorded.
    pub fn recorded_steps(&self) -> usize {
        timed(&mut self.belayctl(&["log"])).1.lines().count()
    }

    /// Stops the daemon and erases its state.
    pub fn forget(&self) {
        self.world.ctl(&["daemon", "stop"]);
        trash::put(&self.world.belay_home);
    }

    fn edited_file(&self) -> String {
        self.world.read(name(self.files / 2))
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        let world = &self.world;
        world.ctl(&["daemon", "stop"]);
        trash::put(&world.workspace);
        trash::put(&world.outside);
        // After a failure the world shows the daemon's log.
        if !thread::panicking() {
            trash::put(&world.belay_home);
        }
    }
}

/// Snapshots as other checkpointers take them: by git, into a repository outside the workspace.
pub struct ShadowGit<'a> {
    fixture: &'a Fixture,
    program: PathBuf,
    dir: PathBuf,
}

impl<'a> ShadowGit<'a> {
    /// Starts from an empty repository.
    pub fn new(fixture: &'a Fixture) -> Self {
        let shadow = Self {
            fixture,
            program: GIT.path(),
            dir: fixture.world.outside.join("shadow.git"),
        };
        shadow.git(&["init", "-q"]);
        shadow.git(&["config", "gc.auto", "0"]);
        shadow
    }

    pub fn add(&self) -> Duration {
        self.git(&["add", "-A"]).0
    }

    /// The time of a snapshot, and its tree's id.
    pub fn snapshot(&self) -> (Duration, String) {
        let adding = self.add();
        let (writing, tree) = self.git(&["write-tree"]);
        (adding + writing, tree)
    }

    pub fn assert_complete(&self) {
        assert_eq!(
            self.git(&["ls-files"]).1.lines().count(),
            self.fixture.files
        );
    }

    fn git(&self, args: &[&str]) -> (Duration, String) {
        let world = &self.fixture.world;
        timed(
            world
                .command(&self.program)
                .env("GIT_DIR", &self.dir)
                .env("GIT_WORK_TREE", &world.workspace)
                .args(args),
        )
    }
}

fn name(index: usize) -> String {
    format!(
        "package{}/module{}/part{}/file{index}.rs",
        index / 4000,
        index / 200 % 20,
        index / 20 % 10
    )
}

/// The file that is edited. Belay parses it, and in [`content`] would mostly recover from errors, for a
/// time that depends on the index and so on the workspace's size.
fn code() -> String {
    let function = |n| {
        format!(
            "pub fn scale_{n}(values: &[u64]) -> u64 {{\n    values.iter().map(|value| value * {n}).sum()\n}}\n\n"
        )
    };
    let mut text = String::new();
    while text.len() < FILE_BYTES {
        text += &function(text.len());
    }
    text
}

fn content(index: usize) -> String {
    let mut text = format!("// file {index}\n");
    let mut state = index as u64;
    while text.len() < FILE_BYTES {
        // Knuth's MMIX generator, whose high bits are the random ones.
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        text += WORDS[(state >> 60) as usize];
        match (state >> 57) & 7 {
            0 => text += &format!(" x{:x};\n", (state >> 32) & 0xffffff),
            _ => text.push(' '),
        }
    }
    text.truncate(FILE_BYTES);
    text
}
