//! Keeps the command reference in `docs/cli.md` equal to `--help`.

use std::{env, fs};

use clap::{Command, CommandFactory};

use crate::args::Args;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/cli.md");
const MARKER: &str =
    "<!-- The rest is generated: BELAY_UPDATE_DOCS=1 cargo test -p belay-cli reference -->\n";

fn sections(command: &Command, path: &str, page: &mut String) {
    let is_root = !path.contains(' ');
    let has_own_arguments = command.get_positionals().next().is_some();
    if is_root || has_own_arguments || !command.has_subcommands() {
        // A fixed width, whatever terminal the test runs in.
        let help = command.clone().term_width(110).render_help().to_string();
        let help = help
            .split("\nGlobal options:")
            .next()
            .filter(|_| !is_root)
            .unwrap_or(&help);
        let lines: Vec<_> = help.trim_end().lines().map(str::trim_end).collect();
        *page += &format!("\n### {path}\n\n```text\n{}\n```\n", lines.join("\n"));
    }
    for subcommand in command
        .get_subcommands()
        .filter(|subcommand| subcommand.get_name() != "help")
    {
        sections(
            subcommand,
            &format!("{path} {}", subcommand.get_name()),
            page,
        );
    }
}

#[test]
fn the_reference_is_current() {
    let page = fs::read_to_string(PAGE).unwrap();
    let (prose, _) = page.split_once(MARKER).expect("the page has its marker");
    let mut expected = format!("{prose}{MARKER}");
    let mut command = Args::command();
    command.build();
    sections(&command, "belayctl", &mut expected);
    if env::var_os("BELAY_UPDATE_DOCS").is_some() {
        fs::write(PAGE, &expected).unwrap();
    }
    assert!(
        fs::read_to_string(PAGE).unwrap() == expected,
        "docs/cli.md is stale. {MARKER}"
    );
}
