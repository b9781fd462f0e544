//! A running `belay-classifier`.

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Child, Command, Stdio},
    time::Duration,
};

use serde::Serialize;

use super::{
    Reading,
    launch::Launch,
    wire::{Failure, Reply},
};

/// For reading a large model from a slow disk, or for the next piece of a download.
const LOADING: Duration = Duration::from_secs(300);
/// So that the process's own timeout, which says more, comes first.
const GRACE: Duration = Duration::from_secs(2);
const MAX_REPLY: u64 = 64 << 10;

/// It is killed when dropped. If the daemon dies, it ends at the end of its input.
pub struct Process {
    child: Child,
    link: BufReader<UnixStream>,
    timeout: Duration,
}

impl Process {
    /// Returns once the model is loaded, with its identity.
    pub fn start(launch: &Launch) -> Result<(Self, String), Failure> {
        let variables = launch.variables.clone().map_err(Failure::new)?;
        let spawn = || -> io::Result<Self> {
            let (ours, theirs) = UnixStream::pair()?;
            let child = Command::new(&launch.program)
                .arg("serve")
                .env_clear()
                .envs(variables)
                .current_dir("/")
                .stdin(OwnedFd::from(theirs.try_clone()?))
                .stdout(OwnedFd::from(theirs))
                .stderr(Stdio::null())
                .spawn()?;
            Ok(Self {
                child,
                link: BufReader::new(ours),
                timeout: launch.classifier.timeout(),
            })
        };
        let mut process = spawn().map_err(|error| {
            let program = launch.program.display();
            Failure::new(format!(
                "cannot start {program}: {error}; install it beside belayd"
            ))
        })?;
        match process.exchange(&launch.classifier, LOADING)? {
            Reply::Ready { identity } => Ok((process, identity)),
            Reply::Failed(failure) => Err(failure),
            _ => Err(out_of_step()),
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// After the outer error it is of no more use.
    pub fn ask(&mut self, text: &str) -> Result<Result<Reading, Failure>, Failure> {
        match self.exchange(&text, self.timeout)? {
            Reply::Read(reading) => Ok(Ok(reading)),
            Reply::Failed(failure) => Ok(Err(failure)),
            _ => Err(out_of_step()),
        }
    }

    fn exchange(&mut self, message: &impl Serialize, patience: Duration) -> Result<Reply, Failure> {
        self.try_exchange(message, patience + GRACE)
            .map_err(|error| match error.kind() {
                ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                    let patience = belay_settings::Duration(patience);
                    Failure::new(format!("no answer came in {patience}"))
                }
                ErrorKind::InvalidData => out_of_step(),
                _ => Failure::new("belay-classifier ended without an answer"),
            })
    }

    fn try_exchange(&mut self, message: &impl Serialize, patience: Duration) -> io::Result<Reply> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let stream = self.link.get_mut();
        stream.set_read_timeout(Some(patience))?;
        stream.set_write_timeout(Some(patience))?;
        stream.write_all(&line)?;
        loop {
            line.clear();
            (self.link.by_ref().take(MAX_REPLY)).read_until(b'\n', &mut line)?;
            match serde_json::from_slice(&line)? {
                Reply::Working => {}
                reply => return Ok(reply),
            }
        }
    }
}

fn out_of_step() -> Failure {
    Failure::new("belay-classifier is from another version; run `belayctl daemon stop`")
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
