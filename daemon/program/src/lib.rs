//! Running a program on the host, outside any sandbox, with a deadline.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::{fd::OwnedFd, unix::process::CommandExt},
    process::{Command, ExitStatus, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid},
};

const OUTPUT_LIMIT: usize = 1 << 20;

pub struct Ran {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("it could not be run: {0}")]
    Io(#[from] io::Error),
    #[error("it did not finish within {}", belay_settings::Duration(*.0))]
    TimedOut(Duration),
    #[error("it printed more than {} MiB", .0 >> 20)]
    Verbose(usize),
}

/// Whatever it has started in its process group is killed when it ends.
pub fn run(command: &mut Command, input: &[u8], timeout: Duration) -> Result<Ran, Failure> {
    run_within(command, input, timeout, OUTPUT_LIMIT)
}

/// Like [`run`], for a program that may print `limit` bytes to each stream.
pub fn run_within(
    command: &mut Command,
    input: &[u8],
    timeout: Duration,
    limit: usize,
) -> Result<Ran, Failure> {
    let (stdin, feed) = io::pipe()?;
    let ((stdout, out), (stderr, err)) = (io::pipe()?, io::pipe()?);
    let (exited, exit) = io::pipe()?;
    let spawned = (command.stdin(stdin).stdout(out).stderr(err))
        .process_group(0)
        .spawn();
    // The command holds the child's ends of the pipes until they are replaced.
    (command.stdin(Stdio::null()).stdout(Stdio::null())).stderr(Stdio::null());
    let mut child = spawned?;
    let pid = Pid::from_child(&child);
    let (done, waited) = mpsc::channel::<()>();
    // It is left unreaped, so that its group's id cannot pass to another process before the kill.
    let waiter = thread::Builder::new().spawn(move || {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(pid), options));
        drop((exit, done));
    });
    let pipes = [
        OwnedFd::from(feed),
        stdout.into(),
        stderr.into(),
        exited.into(),
    ];
    let outputs = (waiter.map_err(Failure::from))
        .and_then(|_| converse(pipes.map(File::from), input, timeout, limit));
    let _ = kill_process_group(pid, Signal::KILL);
    let _ = child.kill();
    let _ = waited.recv();
    let status = child.wait()?;
    let [stdout, stderr] = outputs?;
    Ok(Ran {
        status,
        stdout,
        stderr,
    })
}

/// Writes and reads together, as the program may do either first, or never read at all.
fn converse(
    [feed, stdout, stderr, exited]: [File; 4],
    mut input: &[u8],
    timeout: Duration,
    limit: usize,
) -> Result<[Vec<u8>; 2], Failure> {
    for pipe in [&feed, &stdout, &stderr] {
        rustix::io::ioctl_fionbio(pipe, true).map_err(io::Error::from)?;
    }
    let started = Instant::now();
    let mut feed = Some(feed);
    let mut streams = [(Some(stdout), Vec::new()), (Some(stderr), Vec::new())];
    loop {
        let left = timeout.saturating_sub(started.elapsed());
        if left.is_zero() {
            return Err(Failure::TimedOut(timeout));
        }
        let readable = streams.iter().filter_map(|(pipe, _)| pipe.as_ref());
        let mut fds: Vec<_> = ([&exited].into_iter().chain(readable))
            .map(|pipe| PollFd::new(pipe, PollFlags::IN))
            .chain(feed.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT)))
            .collect();
        let left = Timespec::try_from(left).ok();
        rustix::io::retry_on_intr(|| poll(&mut fds, left.as_ref())).map_err(io::Error::from)?;
        let has_exited = !fds[0].revents().is_empty();

        for (pipe, bytes) in &mut streams {
            let room = (limit + 1 - bytes.len()) as u64;
            match pipe.as_ref().map(|it| it.take(room).read_to_end(bytes)) {
                Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
                Some(Err(error)) => return Err(error.into()),
                _ => *pipe = None,
            }
            if bytes.len() > limit {
                return Err(Failure::Verbose(limit));
            }
        }
        if has_exited {
            return Ok(streams.map(|(_, bytes)| bytes));
        }
        match feed.as_mut().map(|pipe| pipe.write(input)) {
            Some(Ok(written)) if written < input.len() => input = &input[written..],
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
            _ => feed = None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sh(script: &str, input: &[u8], timeout: Duration) -> Result<Ran, Failure> {
        run(Command::new("sh").args(["-c", script]), input, timeout)
    }

    #[test]
    fn more_than_a_pipe_holds_goes_each_way_and_need_not_be_read() {
        let (input, long) = (vec![b'x'; 500_000], Duration::from_secs(60));
        assert_eq!(sh("cat", &input, long).unwrap().stdout, input);
        let deaf = sh("echo no >&2; exit 3", &input, long).unwrap();
        assert_eq!(
            (deaf.status.code(), &deaf.stderr[..]),
            (Some(3), &b"no\n"[..])
        );
    }

    #[test]
    fn neither_a_child_nor_a_flood_nor_silence_holds_it_up() {
        let long = Duration::from_secs(60);
        assert_eq!(sh("sleep 100 & echo a", b"", long).unwrap().stdout, b"a\n");
        assert!(matches!(sh("yes", b"", long), Err(Failure::Verbose(_))));
        let silent = sh("exec >&- 2>&-; sleep 100", b"", Duration::from_millis(50));
        assert!(matches!(silent, Err(Failure::TimedOut(_))));
    }
}
