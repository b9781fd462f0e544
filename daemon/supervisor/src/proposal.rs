//! The arguments that a recovery program proposes.

use serde::Deserialize;

use crate::{Error, wrong};

/// The answer is looked for in this much of the end of its output, at this many opening braces.
pub const MAX_OUTPUT: usize = 64 << 10;
const MAX_CANDIDATES: usize = 256;

/// Programs that run what their first operand names or holds, without any version in their names.
const LAUNCHERS: [&str; 40] = [
    "ash", "bash", "bun", "bundle", "bunx", "busybox", "dash", "deno", "env", "fish", "go", "java",
    "ksh", "make", "nice", "node", "nodejs", "nohup", "npm", "npx", "pdm", "perl", "php", "pipenv",
    "pipx", "pnpm", "poetry", "python", "ruby", "setsid", "sh", "stdbuf", "timeout", "ts-node",
    "tsx", "uv", "uvx", "xargs", "yarn", "zsh",
];

/// Their options that take the next word, which is then no operand.
const VALUED: [&str; 13] = [
    "--import",
    "--loader",
    "--require",
    "-C",
    "-I",
    "-O",
    "-W",
    "-X",
    "-classpath",
    "-cp",
    "-o",
    "-r",
    "-s",
];

/// The `args` of the last JSON object in `output` that has a list of them, whatever surrounds it.
pub fn find(output: &[u8]) -> Option<Vec<String>> {
    #[derive(Deserialize)]
    struct Answer {
        args: Vec<String>,
    }
    let output = &output[output.len().saturating_sub(MAX_OUTPUT)..];
    let braces = (0..output.len()).rev().filter(|&at| output[at] == b'{');
    braces.take(MAX_CANDIDATES).find_map(|at| {
        let mut json = serde_json::Deserializer::from_slice(&output[at..]);
        Some(Answer::deserialize(&mut json).ok()?.args)
    })
}

/// How many of a command's first words say what is run: the program, and for an interpreter or a
/// launcher all up to its script.
pub fn pinned(argv: &[String]) -> usize {
    let is_launcher = |word: &str| {
        let name = word.rsplit('/').next().unwrap_or(word);
        LAUNCHERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
    };
    let is_operand = |before: &str, word: &str| {
        let is_setting = word.contains('=') && !word.contains(char::is_whitespace);
        let is_amount = word.starts_with(|c: char| c.is_ascii_digit());
        let is_value = VALUED.contains(&before);
        let is_verb = ["exec", "run"].contains(&word);
        !(word.starts_with(['-', '+']) || is_setting || is_amount || is_value || is_verb)
    };
    let mut at = 0;
    while argv.get(at).is_some_and(|it| is_launcher(it)) {
        let operand = (at + 1..argv.len()).find(|&it| is_operand(&argv[it - 1], &argv[it]));
        at = operand.unwrap_or(argv.len());
    }
    (at + 1).min(argv.len())
}

/// The command that `args` make of `argv`, if it runs the same thing.
pub fn apply(argv: &[String], args: Vec<String>) -> Result<Vec<String>, Error> {
    let proposed: Vec<_> = argv.iter().take(1).cloned().chain(args).collect();
    let fixed = pinned(argv);
    if proposed.iter().any(|word| word.contains('\0')) {
        wrong("an argument holds a zero byte", "leave it out")
    } else if !proposed.starts_with(&argv[..fixed]) || pinned(&proposed) != fixed {
        let problem = format!("it would change what is run, which the first {fixed} words pin");
        wrong(problem, "only the arguments after those can change")
    } else {
        Ok(proposed)
    }
}
