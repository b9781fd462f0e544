//! The commands and their flags. `docs/cli.md` is generated from the comments here.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use belay_chain::{Head, PublicKey};
use clap::{Parser, Subcommand, builder::NonEmptyStringValueParser as NonEmpty};

use crate::commands::{approvals, config, policy};

/// Sandbox a coding agent's every step, undo it, and verify it by replay
#[derive(Debug, Parser)]
#[command(name = "belayctl", version, max_term_width = 110)]
pub struct Args {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

impl Args {
    /// Reads this process's arguments, or exits with help or an error.
    pub fn read() -> Self {
        let words = Vec::from_iter(std::env::args_os());
        crate::shortcut::step(&words).unwrap_or_else(|| Self::parse_from(words))
    }
}

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The workspace [default: the enclosing git work tree, else the current directory]
    #[arg(long, global = true, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Act on another machine, through its relay. --workspace is then a path there [default: the only one that it offers]
    #[arg(long, global = true, value_name = "NAME")]
    pub host: Option<belay_nats::HostName>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

// Deferred, so that no command pays for building every other's flags.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a command in the sandbox, as one step of the workspace's current trace
    Run(Box<Run>),
    /// Put an MCP server in the sandbox, and record each call as a step
    Mcp(Box<crate::commands::mcp::Mcp>),
    /// Run a whole agent in the sandbox, and record what it does as the steps of a new trace
    Wrap(Box<crate::run::wrap::Wrap>),
    /// Stand between an editor and its agent, which speak the Agent Client Protocol
    Acp(Box<crate::commands::acp::Acp>),
    /// Run an agent many times on forks of the workspace, and report how reliably it succeeds
    Eval(Box<crate::commands::eval::Eval>),
    /// Keep dev servers, watchers and tunnels running in the sandbox
    #[command(subcommand)]
    Proc(crate::commands::proc::Proc),
    /// Keep the workspace's cards, and claim them
    #[command(subcommand)]
    Board(crate::commands::board::Board),
    /// Have crews of agents work through the board's cards, behind gates that Belay runs
    #[command(subcommand)]
    Fleet(crate::commands::fleet::Fleet),
    /// Serve a page on loopback that shows what your agents do and takes your answers
    Console(crate::commands::console::Args),
    /// Show what waits for you and what runs, live, and answer questions by key
    Top,
    /// Let operators on other machines see and control this one, through NATS. With no command, serve them
    Relay(Box<crate::commands::relay::Relay>),
    /// Start, follow and stop the agents that a host offers
    #[command(subcommand)]
    Agent(crate::commands::agent::Agent),
    /// List a trace's steps, oldest first
    Log {
        /// Go on printing each step as it ends; with --json, one to a line
        #[arg(long, short)]
        follow: bool,
        #[command(flatten)]
        which: WhichTrace,
        /// Only the newest this many. `timeline` can follow on from there
        #[arg(short, long, value_name = "COUNT", conflicts_with = "follow", value_parser = clap::value_parser!(u64).range(1..))]
        newest: Option<u64>,
        #[command(flatten)]
        worktree: Worktree,
    },
    /// List a page of a trace's steps with their verdicts, or follow it
    Timeline(crate::commands::timeline::Args),
    /// Show one step in full, with its recorded output
    Show {
        /// A step's id, a unique prefix of it, or `last`
        #[arg(default_value = "last", value_parser = NonEmpty::new())]
        step: String,
        /// Do not redact secrets. This is audited
        #[arg(long)]
        reveal: bool,
        #[command(flatten)]
        worktree: Worktree,
    },
    /// Print a step's changes as a unified diff
    Diff(Diff),
    /// Revert one step's changes
    Undo {
        /// The step [default: the newest that changed something and is not yet undone]
        #[arg(value_parser = NonEmpty::new())]
        step: Option<String>,
        /// Instead, revert all that this trace's wrapped agent or MCP server changed
        #[arg(long, conflicts_with = "step", value_parser = NonEmpty::new())]
        trace: Option<String>,
        #[command(flatten)]
        force: Force,
        #[command(flatten)]
        worktree: Worktree,
    },
    /// Reapply what the newest undo reverted
    Redo {
        #[command(flatten)]
        force: Force,
        #[command(flatten)]
        worktree: Worktree,
    },
    /// Return the whole workspace to how it was before a step
    Restore {
        /// A step's id, a unique prefix of it, or `last`
        #[arg(value_parser = NonEmpty::new())]
        step: String,
        #[command(flatten)]
        force: Force,
    },
    /// Replay each step of a trace from its own before-snapshot, and compare
    Verify {
        #[command(flatten)]
        which: WhichTrace,
        /// Run the project's suites, whatever the agent has said
        #[arg(long)]
        tests: bool,
        #[command(flatten)]
        worktree: Worktree,
    },
    /// Show the last verdict on a trace or step, without running anything
    Verdict(crate::commands::verdict::Args),
    /// List the test suites in a trace's first snapshot, or run them
    Suites(crate::commands::suites::Args),
    /// Record what the agent says it achieved, for `verify` to check
    Statement(crate::commands::statements::Record),
    /// List the hosts that a trace's steps tried to reach, or allow one
    Net(crate::commands::net::Args),
    /// Start, list and export traces
    #[command(subcommand)]
    Trace(Trace),
    /// Export traces and verdicts over OTLP, and match other programs' spans with steps
    #[command(subcommand)]
    Telemetry(crate::commands::telemetry::Telemetry),
    /// Review files that a step wrote and that would later run outside the sandbox
    #[command(subcommand)]
    Quarantine(Quarantine),
    /// Keep traces as labelled cases, and run them as a regression suite
    #[command(subcommand)]
    Corpus(crate::commands::corpus::Corpus),
    /// Try out the policy
    #[command(subcommand)]
    Policy(policy::Policy),
    /// Try out the guard on what models read
    #[command(subcommand)]
    Content(crate::commands::content::Content),
    /// Show what waits for you and what is running, in every workspace or the one named
    Overview(crate::commands::overview::Args),
    /// List the workspaces that the daemon knows, the most recently active first
    Workspaces,
    /// List and answer the questions that policy asks
    #[command(subcommand)]
    Approvals(approvals::Approvals),
    /// Print the settings in force
    #[command(subcommand)]
    Config(config::Config),
    /// Put in force what the workspace's .belay.toml proposes beyond tightening, and its crews, until they change
    Trust(config::Trust),
    /// Show what calls to models have used, and each budget's pace and runway
    Usage(crate::commands::usage::Args),
    /// Read and check the audit log
    #[command(subcommand)]
    Audit(Audit),
    /// Try the connection to NATS, and set up its streams
    #[command(subcommand)]
    Nats(crate::commands::nats::Nats),
    /// Prove each protection by using it, and name the remedy for any that is missing
    Doctor,
    /// Check what Belay has stored, and rebuild its indexes. Stop the daemon first. Exits 1 on damage
    Fsck {
        /// Check this state directory, such as a backup or yours under the system service
        #[arg(long, value_name = "DIR")]
        state_dir: Option<PathBuf>,
    },
    /// Prune old steps, and free what no remaining step needs
    Gc {
        /// Prune steps older than this [default: the configured age]
        #[arg(long, value_name = "DURATION", value_parser = belay_common::parse_duration)]
        keep: Option<Duration>,
    },
    /// Erase every stored version of a path, and recorded output that quotes it
    Purge {
        /// A file or directory in the workspace; it need not exist any more
        path: PathBuf,
    },
    /// Print the workspace's events as they happen
    Events {
        /// Print the events of every workspace
        #[arg(long)]
        all: bool,
    },
    /// Manage the per-user daemon
    #[command(subcommand)]
    Daemon(Daemon),
    /// Set up or remove the systemd service, without a package
    #[command(subcommand)]
    Service(Service),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write a man page for each command
    Manual {
        /// The directory to write them to
        dir: PathBuf,
    },
}

#[derive(Debug, Default, clap::Args)]
pub struct Run {
    #[command(flatten)]
    pub flags: crate::flags::StepFlags,
    /// Run on a fork, and print what would have changed
    #[arg(long)]
    pub dry_run: bool,
    /// Print no summary and no progress bar
    #[arg(short, long)]
    pub quiet: bool,
    /// The program and its arguments; flags after the program are its own
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

#[derive(Debug, clap::Args)]
pub struct WhichTrace {
    /// A trace's id, a unique prefix of it, or its name [default: the newest]
    #[arg(value_parser = NonEmpty::new())]
    pub trace: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct Worktree {
    /// Use this card's worktree instead of the workspace
    #[arg(long, value_name = "ID", value_parser = NonEmpty::new())]
    pub card: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct Force {
    /// Overwrite your own edits where they clash, and include unattributed changes
    #[arg(long)]
    pub force: bool,
}

#[derive(Debug, clap::Args)]
pub struct Diff {
    /// A step's id, a unique prefix of it, or `last`
    #[arg(default_value = "last", value_parser = NonEmpty::new())]
    pub step: String,
    /// Also compare the files inside git directories
    #[arg(long)]
    pub git: bool,
    /// Show what accepting the step's quarantined files would change, instead
    #[arg(long)]
    pub quarantined: bool,
    /// Do not redact secrets, so that the patch applies. This is audited
    #[arg(long)]
    pub reveal: bool,
    #[command(flatten)]
    pub worktree: Worktree,
}

#[derive(Debug, Subcommand)]
pub enum Trace {
    /// Start a trace, make it the current one, and print its id
    New {
        /// A name to find it by
        name: Option<String>,
    },
    /// List the workspace's traces, oldest first
    List(Worktree),
    /// Print a trace as JSON Lines: a header, then each step
    Export(WhichTrace),
}

#[derive(Debug, Subcommand)]
pub enum Quarantine {
    /// List the files that a trace's steps have in quarantine
    List(WhichTrace),
    /// Put a step's quarantined files back in the workspace
    Accept {
        /// The step [default: the newest that has files in quarantine]
        #[arg(value_parser = NonEmpty::new())]
        step: Option<String>,
        /// Accept only this file [default: all of the step's]
        #[arg(long)]
        path: Vec<PathBuf>,
        #[command(flatten)]
        force: Force,
    },
}

#[derive(Debug, Subcommand)]
pub enum Audit {
    /// List events, oldest first
    List(crate::commands::audit::list::Args),
    /// Print a token for the newest event; kept elsewhere, it shows a later truncation or rewrite
    Head(Whose),
    /// Print the public key with which the system service signs the chain
    Key,
    /// Check the chain, and name the first event that does not fit
    Verify {
        /// Check an exported chain, without a daemon
        #[arg(long, conflicts_with = "user")]
        file: Option<PathBuf>,
        /// A token from `audit head`, which the chain must still contain
        #[arg(long)]
        head: Option<Head>,
        /// A key from `audit key`, which must have signed the chain
        #[arg(long)]
        key: Option<PublicKey>,
        #[command(flatten)]
        whose: Whose,
    },
    /// Print the chain as JSON Lines
    Export(Whose),
    /// Copy the chain to the NATS stream, from where that ends, and then each new event
    Ship {
        /// Stop at the newest event
        #[arg(long)]
        once: bool,
    },
    /// Check every host's chain in the stream, and name each one's head and first break; for an operator
    VerifyShipped(crate::commands::shipping::VerifyShipped),
    /// Print the stream's copy of a host's chain as JSON Lines; for an operator
    Fetch {
        /// The `name` in that host's [nats] table
        #[arg(id = "name", value_name = "HOST")]
        host: belay_nats::HostName,
    },
}

#[derive(Debug, clap::Args)]
pub struct Whose {
    /// Another user's chain, by name or uid; for root, under the system service
    #[arg(long)]
    pub user: Option<String>,
}

#[derive(Debug, Subcommand)]
pub enum Daemon {
    /// Describe the daemon, starting one if none runs
    Status,
    /// Stop the daemon, if one runs; its running steps are ended and recorded
    Stop,
}

#[derive(Debug, Subcommand)]
pub enum Service {
    /// Install or update the service from the programs beside this one, enable it and start it
    Install(Scope),
    /// Stop the service and remove what `install` added; configuration and data are kept
    Uninstall(Scope),
}

#[derive(Debug, clap::Args)]
pub struct Scope {
    /// A service for you alone, which needs no root [default: one for every user]
    #[arg(long)]
    pub user: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Args, clap::Error> {
        Args::try_parse_from(line.split(' '))
    }

    #[test]
    fn flags_after_the_program_are_its_own() {
        for command in [
            "cargo --version",
            "ls -d .",
            "gh --json --help",
            "git checkout -- a",
            "x -q --env A",
        ] {
            for separator in ["", "-- "] {
                let args = parse(&format!("belayctl run --dry-run {separator}{command}")).unwrap();
                let Command::Run(run) = args.command else {
                    panic!("not a run")
                };
                assert_eq!(run.command, command.split(' ').collect::<Vec<_>>());
                assert!(run.dry_run && !run.quiet && !args.global.json);
            }
        }
    }

    #[test]
    fn global_flags_go_on_either_side() {
        for line in [
            "belayctl --json audit head",
            "belayctl audit --json head",
            "belayctl audit head --json",
        ] {
            assert!(parse(line).unwrap().global.json);
        }
    }

    #[test]
    fn mistakes_are_usage_errors() {
        for line in [
            "run",
            "run --dryrun ls",
            "run --timeout 0s ls",
            "run --env A=1 ls",
            "undo ",
            "audit verify --head x",
        ] {
            assert_eq!(
                parse(&format!("belayctl {line}")).unwrap_err().exit_code(),
                2,
                "{line}"
            );
        }
    }
}
