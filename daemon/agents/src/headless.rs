//! Running an agent with nobody there to answer it.

use crate::Agent;

impl Agent {
    /// What to put before `arguments` so that it reads a task from stdin, asks nothing, prints its closing
    /// message and exits. Its own questions can go because Belay's hooks decide each call.
    pub fn headless(self, arguments: &[String]) -> Vec<&'static str> {
        // The first of each is added, unless the user has given one of them.
        let needs: &[&[&str]] = match self {
            Self::Claude => &[
                &["--print", "-p"],
                &["--dangerously-skip-permissions", "--permission-mode"],
            ],
            Self::Codex => &[&["exec", "e"]],
            // It is headless whenever stdin is not a terminal.
            Self::Gemini => &[&["--yolo", "-y", "--approval-mode"]],
        };
        let is_given =
            |name: &&str| (arguments.iter()).any(|it| it.split('=').next() == Some(name));
        let missing = needs.iter().filter(|names| !names.iter().any(is_given));
        missing.map(|names| names[0]).collect()
    }
}
