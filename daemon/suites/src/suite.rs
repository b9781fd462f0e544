//! A command that runs tests.

/// What a suite is started with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runner {
    Just,
    Make,
    /// A script of `package.json`, or a JavaScript runner without one.
    Npm,
    Cargo,
    Go,
    Pytest,
    Unittest,
    /// A line that the user gave.
    Shell,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suite {
    /// Unique in its workspace.
    pub name: String,
    pub runner: Runner,
    /// Relative to the workspace.
    pub dir: String,
    /// A shell line.
    pub command: String,
    /// The file that it was found in.
    pub source: String,
    /// The scripts that its recipe runs.
    pub scripts: Vec<String>,
    /// Its recipe does nothing but print.
    pub is_idle: bool,
    /// Exit code 0 is a pass, even if no test can be counted.
    pub trust_exit_code: bool,
    /// The suites that it runs, which are run in its place if it cannot be.
    pub covers: Vec<Suite>,
}

impl Runner {
    pub fn name(self) -> &'static str {
        match self {
            Self::Just => "just",
            Self::Make => "make",
            Self::Npm => "npm",
            Self::Cargo => "cargo",
            Self::Go => "go",
            Self::Pytest => "pytest",
            Self::Unittest => "unittest",
            Self::Shell => "command",
        }
    }

    /// Either Python runner stands for the other.
    pub(crate) fn is_like(self, other: Self) -> bool {
        let is_python = |it| matches!(it, Self::Pytest | Self::Unittest);
        self == other || (is_python(self) && is_python(other))
    }
}

impl Suite {
    pub(crate) fn new(runner: Runner, dir: &str, command: &str, source: &str) -> Self {
        Self {
            name: match dir {
                "" => runner.name().into(),
                dir => format!("{}:{dir}", runner.name()),
            },
            runner,
            dir: dir.into(),
            command: command.into(),
            source: source.into(),
            scripts: Vec::new(),
            is_idle: false,
            trust_exit_code: false,
            covers: Vec::new(),
        }
    }

    /// Whether it runs what `other` runs, if perhaps by other means.
    pub fn includes(&self, other: &Self) -> bool {
        (self.dir == other.dir && self.runner.is_like(other.runner))
            || self.covers.iter().any(|it| it.includes(other))
    }

    pub(crate) fn uses(&self, runner: Runner) -> bool {
        self.runner.is_like(runner) || self.covers.iter().any(|it| it.uses(runner))
    }
}
