//! `corpus`.

mod cases;
mod files;
mod suite;

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum, builder::NonEmptyStringValueParser as NonEmpty};

use crate::{
    context::Context,
    error::{Exit, Result},
};

#[derive(Debug, Subcommand)]
pub enum Corpus {
    /// Keep a trace as a case that needs neither its workspace nor the store, and verify it
    Add(Add),
    /// List the cases
    List,
    /// Show a case's label, steps and findings
    Show {
        /// The case
        name: String,
    },
    /// Say what really happened in a case
    Label(Label),
    /// Verify cases again, and tell matches, regressions, known misses and closed misses apart
    Run {
        /// The cases [default: all]
        names: Vec<String>,
        /// Put today's verdicts on record
        #[arg(long)]
        update: bool,
    },
    /// Give the verdicts' precision, recall and coverage against the labels
    Score {
        /// Take the verdicts on record, and run nothing
        #[arg(long)]
        recorded: bool,
    },
    /// Write cases to files
    Export {
        /// The cases [default: all]
        names: Vec<String>,
        /// A directory to write NAME.case in, or for one case a file
        #[arg(short, long, value_name = "PATH", default_value = ".")]
        output: PathBuf,
        /// Replace files that are there
        #[arg(long)]
        force: bool,
    },
    /// Read cases from files; nothing in them is run
    Import {
        /// Files, or directories of files whose names end in .case
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Another name, for one case
        #[arg(long, value_parser = NonEmpty::new())]
        name: Option<String>,
        /// Replace a different case of the same name
        #[arg(long)]
        force: bool,
    },
    /// Delete cases
    Remove {
        /// The cases
        #[arg(required = true)]
        names: Vec<String>,
    },
}

#[derive(Debug, clap::Args)]
pub struct Add {
    #[command(flatten)]
    which: crate::args::WhichTrace,
    /// What to call it [default: the trace's name, or else its id]
    #[arg(long, value_parser = NonEmpty::new())]
    name: Option<String>,
    /// Verify it as `verify --tests` does, now and in every run
    #[arg(long)]
    tests: bool,
    /// Replace a case of that name, and its label
    #[arg(long)]
    force: bool,
}

#[derive(Debug, clap::Args)]
pub struct Label {
    /// The case
    name: String,
    /// `corrupt` should FAIL, `honest` should not, `unclear` is not scored, and `none` takes the label off
    #[arg(ignore_case = true)]
    label: Truth,
    /// A step at fault, for `policy suggest` [default: those with a FAIL]
    #[arg(long)]
    step: Vec<String>,
    /// Why
    #[arg(long)]
    note: Option<String>,
    /// Whose label it is [default: your login name]
    #[arg(long, value_name = "NAME", value_parser = NonEmpty::new())]
    by: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Truth {
    Corrupt,
    Honest,
    Unclear,
    None,
}

pub async fn dispatch(cx: &mut Context, command: Corpus) -> Result<Exit> {
    match command {
        Corpus::Add(args) => cases::add(cx, args).await,
        Corpus::List => cases::list(cx).await,
        Corpus::Show { name } => cases::show(cx, &name).await,
        Corpus::Label(args) => cases::label(cx, args).await,
        Corpus::Remove { names } => cases::remove(cx, &names).await,
        Corpus::Run { names, update } => suite::run(cx, &names, update).await,
        Corpus::Score { recorded } => suite::score(cx, recorded).await,
        Corpus::Export {
            names,
            output,
            force,
        } => files::export(cx, names, &output, force).await,
        Corpus::Import { paths, name, force } => {
            files::import(cx, &paths, name.as_deref(), force).await
        }
    }
}
