//! Reading a step's command line. Describing all the commands to clap would take a tenth as long
//! as the step, and describing only `run` a twentieth.

use std::ffi::OsString;

use clap::{Parser, Subcommand};

use crate::args::{Args, Command, Global, Run};

/// `None` if the words are anything but a sound `run`.
pub fn step(words: &[OsString]) -> Option<Args> {
    let (global, run) = without_flags(words).or_else(|| with_flags(words))?;
    let command = Command::Run(run);
    Some(Args { global, command })
}

/// `belayctl [--workspace DIR] run [--] PROGRAM…`
fn without_flags(words: &[OsString]) -> Option<(Global, Box<Run>)> {
    let is_plain = |word: &OsString| {
        word.as_encoded_bytes()
            .first()
            .is_some_and(|&it| it != b'-')
    };
    let (workspace, rest) = match words.get(1..)? {
        [flag, dir, rest @ ..] if flag == "--workspace" && is_plain(dir) => (Some(dir), rest),
        rest => (None, rest),
    };
    let command = match rest {
        [run, dashes, command @ ..] if run == "run" && dashes == "--" => command,
        [run, command @ ..] if run == "run" => command,
        _ => return None,
    };
    let global = Global {
        workspace: workspace.map(Into::into),
        ..Global::default()
    };
    let run = Run {
        command: command.into(),
        ..Run::default()
    };
    is_plain(command.first()?).then(|| (global, run.into()))
}

fn with_flags(words: &[OsString]) -> Option<(Global, Box<Run>)> {
    #[derive(Parser)]
    struct Step {
        #[command(flatten)]
        global: Global,
        #[command(subcommand)]
        command: OnlyRun,
    }
    #[derive(Subcommand)]
    #[command(defer = true)]
    enum OnlyRun {
        Run(Box<Run>),
    }
    let Step { global, command } = Step::try_parse_from(words).ok()?;
    let OnlyRun::Run(run) = command;
    Some((global, run))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agrees_with_clap(line: &str) {
        let words = Vec::from_iter(format!("belayctl {line}").split(' ').map(OsString::from));
        let whole = Args::try_parse_from(&words).ok();
        let whole = whole.filter(|it| matches!(it.command, Command::Run(_)));
        assert_eq!(
            format!("{:?}", step(&words)),
            format!("{whole:?}"),
            "{line}"
        );
    }

    #[test]
    fn flags_are_read_as_the_whole_grammar_reads_them() {
        for line in [
            "--json run -q --timeout 2s --env A --workspace w -- ls --json",
            "--host h run --dry-run --allow-net a --allow-net b ls",
            "run --help",
            "run --dryrun ls",
            "--version",
            "log",
        ] {
            agrees_with_clap(line);
        }
    }

    #[test]
    fn so_is_every_short_line_around_a_step_without_flags() {
        let words = ["", "--", "-", "-q", "--json", "run", "ls"];
        for start in ["run", "--workspace w run", "--workspace run"] {
            for (first, second) in words.iter().flat_map(|a| words.map(|b| (a, b))) {
                agrees_with_clap(&format!("{start} {first}"));
                agrees_with_clap(&format!("{start} {first} {second} x"));
                agrees_with_clap(&format!("--workspace {first} {start} {second}"));
            }
        }
    }
}
