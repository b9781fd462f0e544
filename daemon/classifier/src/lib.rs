//! `belay-classifier`: one classifier, in a process of its own, so that the daemon neither links a
//! model's runtime nor holds its memory. It speaks [`belay_content::wire`] on stdin and stdout.

mod endpoint;
mod error;
mod http;
mod hub;
mod local;
mod windows;

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use belay_content::{
    Classifier, Reading, Source,
    wire::{Failure, Kind, Reply},
};
use error::{Error, Result};

trait Reader {
    /// Changes when the same text could get another answer.
    fn identity(&self) -> String;

    /// The strictest of its windows.
    fn read(&mut self, text: &str) -> Result<Reading>;
}

pub fn main() -> ExitCode {
    if std::env::args_os().skip(1).ne(["serve"]) {
        eprintln!("belay-classifier is started by belayd; try `belayctl content check FILE`");
        return ExitCode::from(2);
    }
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say(&failed(&error));
            ExitCode::FAILURE
        }
    }
}

fn serve() -> Result<()> {
    let mut lines = io::stdin().lines().map_while(io::Result::ok);
    let classifier = serde_json::from_str(&lines.next().unwrap_or_default());
    let mut reader = open(&classifier.map_err(Error::Protocol)?)?;
    let identity = reader.identity();
    say(&Reply::Ready { identity });
    for line in lines {
        let text: String = serde_json::from_str(&line).map_err(Error::Protocol)?;
        say(&reader
            .read(&text)
            .map_or_else(|it| failed(&it), Reply::Read));
    }
    Ok(())
}

fn open(classifier: &Classifier) -> Result<Box<dyn Reader>> {
    let files = match classifier.source() {
        Source::Endpoint(url) => return Ok(Box::new(endpoint::Endpoint::new(url, classifier))),
        Source::Folder(folder) => local::Files::Folder(PathBuf::from(folder)),
        Source::Hub(name) => {
            let revision = classifier.revision.as_deref().unwrap_or("main");
            local::Files::Hub(hub::Repository::new(name, revision)?)
        }
    };
    Ok(Box::new(local::Local::load(files, classifier)?))
}

fn failed(error: &Error) -> Reply {
    Reply::Failed(Failure {
        problem: error.to_string().chars().take(1000).collect(),
        kind: match error {
            Error::Malformed(_) => Kind::Malformed,
            Error::Status {
                status: 400 | 413 | 422,
                ..
            } => Kind::Rejected,
            _ => Kind::Outage,
        },
    })
}

/// If the daemon has gone, there is no point in going on.
fn say(reply: &Reply) {
    let line = serde_json::to_string(reply).expect("a reply has only text and numbers");
    if writeln!(io::stdout(), "{line}").is_err() {
        std::process::exit(1);
    }
}
