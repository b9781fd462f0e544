//! One call: its step, and what the model is told of it.

use std::{error::Error as _, iter, os::unix::ffi::OsStringExt, path::Path, time::Duration};

use belay_sdk::{
    Client,
    v1::{Ending, ReadOutputRequest, RunFinished, RunStart, run_response::Response},
};
use tokio::{
    sync::Notify,
    time::{Instant, interval_at},
};

use super::{Access, MAX_RUNNING, Server, arguments::Arguments, protocol::Call, tools::Work};

const TRACE_NAME: &str = "mcp serve";
const DEFAULT_SECONDS: u64 = 120;
const HEARTBEAT: Duration = Duration::from_secs(10);
const SIGKILL: i32 = 9;

/// A step can write neither these directories nor this file, unlike some on the user's own PATH
/// and git's settings in the private HOME.
const UTILITY_VARIABLES: [(&str, &str); 2] = [
    (
        "PATH",
        "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin",
    ),
    ("GIT_CONFIG_GLOBAL", "/dev/null"),
];

#[derive(Default)]
pub struct Outcome {
    pub texts: Vec<String>,
    pub failed: bool,
}

pub(super) enum Stop {
    Cancelled,
    Failed(String),
}

impl From<belay_sdk::Error> for Stop {
    fn from(error: belay_sdk::Error) -> Self {
        let causes = iter::successors(error.source(), |&it| it.source()).map(ToString::to_string);
        let parts = iter::once(error.to_string())
            .chain(causes)
            .chain(error.hint());
        Self::Failed(parts.collect::<Vec<_>>().join("; "))
    }
}

impl Server {
    /// `None` if it was cancelled.
    pub(super) async fn call(&self, call: &Call, cancel: &Notify) -> Option<Outcome> {
        let why = match self.attempt(call, cancel).await {
            Ok(outcome) => return Some(outcome),
            Err(Stop::Cancelled) => return None,
            Err(Stop::Failed(why)) => format!("belay: error: {why}"),
        };
        let sealing = async || self.tell(&Client::connect().await?, &why).await;
        let sealed = match self.options.board {
            // Connecting would start a daemon inside the sandbox.
            Access::Desk => None,
            _ => sealing().await.ok(),
        };
        Some(Outcome {
            texts: vec![sealed.unwrap_or(why)],
            failed: true,
        })
    }

    async fn attempt(&self, call: &Call, cancel: &Notify) -> Result<Outcome, Stop> {
        let arguments =
            Arguments::check(call.tool.parameters, &call.arguments).map_err(Stop::Failed)?;
        let start = match call.tool.work {
            Work::Slice => return self.slice(&arguments).await,
            Work::Board(action) => return self.board(action, &arguments).await,
            Work::Background(action) => {
                return tokio::select! {
                    () = cancel.notified() => Err(Stop::Cancelled),
                    outcome = self.background(action, &arguments) => outcome,
                };
            }
            Work::Shell => self.shell(&arguments)?,
            Work::Utility(argv) => self.utility(argv(&arguments)),
        };
        let is_alone = call.tool.may_write() && !self.options.parallel;
        let turn = tokio::select! {
            biased;
            () = cancel.notified() => return Err(Stop::Cancelled),
            turn = self.turns.acquire_many(if is_alone { MAX_RUNNING } else { 1 }) => turn,
        };
        // Anew for each call: the daemon may have stopped since the last.
        let client = Client::connect().await?;
        // To grep, no match is exit code 1.
        let worst_success = i32::from(start.argv[0] == b"grep");
        let finished = self.run(&client, start, call, cancel).await?;
        drop(turn);

        let step = (finished.step.as_ref()).ok_or(belay_sdk::Error::Incomplete("step"))?;
        let mut words = (self.options.summary)(&finished);
        let code = step.exit_code.unwrap_or(-1);
        let exited_well = (0..=worst_success).contains(&code);
        if step.ending() == Ending::TimedOut && call.tool.may_write() {
            words += "belay: `timeout_seconds` allows more time, up to the user's own limit\n";
        } else if !exited_well {
            words += &format!("belay: exit code {code}\n");
        }
        let request = ReadOutputRequest {
            with_tail: true,
            ..self.reading(&step.id)
        };
        let mut outcome = self.present(&client, request, words).await?;
        outcome.failed |= !exited_well || finished.rejection.is_some();
        Ok(outcome)
    }

    pub(super) fn shell(&self, arguments: &Arguments) -> Result<RunStart, Stop> {
        let workspace = self.options.workspace.path();
        let cwd = (workspace.join(arguments.path("cwd")).canonicalize().ok())
            .filter(|cwd| cwd.starts_with(workspace) && cwd.is_dir())
            .ok_or_else(|| Stop::Failed("`cwd` must be a directory in the workspace".into()))?;
        let has_bash = ["/bin/bash", "/usr/bin/bash"].map(|it| Path::new(it).exists());
        let shell = if has_bash.contains(&true) {
            "bash"
        } else {
            "sh"
        };
        let command = arguments.text("command").unwrap_or_default();
        let seconds = arguments.number("timeout_seconds");
        Ok(RunStart {
            argv: [shell, "-c", command].map(Vec::from).into(),
            cwd: cwd.into_os_string().into_vec(),
            time_limit_ms: seconds.unwrap_or(DEFAULT_SECONDS) * 1000,
            ..self.options.start.clone()
        })
    }

    fn utility(&self, argv: Vec<String>) -> RunStart {
        let mut start = self.options.start.clone();
        for (name, value) in UTILITY_VARIABLES {
            let lead = format!("{name}=");
            (start.environment).retain(|it| !it.starts_with(lead.as_bytes()));
            start.environment.push((lead + value).into());
        }
        RunStart {
            argv: argv.into_iter().map(Vec::from).collect(),
            cwd: self.options.workspace.bytes(),
            time_limit_ms: DEFAULT_SECONDS * 1000,
            read_only: true,
            offline: true,
            ..start
        }
    }

    async fn run(
        &self,
        client: &Client,
        mut start: RunStart,
        call: &Call,
        cancel: &Notify,
    ) -> Result<RunFinished, Stop> {
        let new_trace = || async {
            let trace = client.new_trace(&self.options.workspace, Some(TRACE_NAME));
            trace.await.map(|trace| trace.id)
        };
        start.trace = self.trace.get_or_try_init(new_trace).await?.clone();
        (start.no_stdin, start.merge_output) = (true, true);
        let mut run = client.run(start).await?;
        let mut heartbeat = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        let (mut beats, mut state, mut is_cancelled) = (0, "running".to_owned(), false);
        loop {
            tokio::select! {
                // Not dropped: the next call's turn must not come before this step's end is recorded.
                () = cancel.notified() => {
                    is_cancelled = true;
                    run.input().signal(SIGKILL);
                }
                _ = heartbeat.tick(), if !is_cancelled => {
                    beats += 1;
                    call.progress(beats, &state).iter().for_each(|it| self.send(it));
                }
                response = run.next() => match response {
                    Ok(Response::Finished(_)) | Err(_) if is_cancelled => return Err(Stop::Cancelled),
                    Ok(Response::Finished(finished)) => return Ok(finished),
                    Err(error) => return Err(error.into()),
                    Ok(Response::Warning(warning)) => (self.options.warn)(&warning),
                    Ok(Response::Question(approval)) => {
                        state = format!("policy asks first: `belayctl approvals allow {}`", approval.id);
                        heartbeat.reset_immediately();
                    }
                    // Live output is not redacted, so only the record is passed on.
                    Ok(Response::Output(_)) => "running".clone_into(&mut state),
                    Ok(_) => {}
                },
            }
        }
    }

    async fn slice(&self, arguments: &Arguments<'_>) -> Result<Outcome, Stop> {
        let all = self.reading(arguments.text("handle").unwrap_or_default());
        let request = ReadOutputRequest {
            offset: arguments.number("offset").unwrap_or(0),
            length: (arguments.number("length")).map_or(all.length, |it| it.min(all.length)),
            ..all
        };
        (self.present(&Client::connect().await?, request, String::new())).await
    }

    fn reading(&self, step: &str) -> ReadOutputRequest {
        ReadOutputRequest {
            setting: Some(self.options.start.clone()),
            step: step.into(),
            length: self.options.max_output,
            ..ReadOutputRequest::default()
        }
    }

    /// The output, with Belay's words in a block of their own: after it, or in place of its middle.
    async fn present(
        &self,
        client: &Client,
        request: ReadOutputRequest,
        mut words: String,
    ) -> Result<Outcome, Stop> {
        let handle = request.step.clone();
        let output = client.read_output(request).await?;
        let (total, go_on) = (output.total, |offset| {
            format!("call read_output with handle \"{handle}\" and offset {offset}")
        });
        match &output.slices[..] {
            [head, tail] => {
                let (from, to, how) = (head.end, tail.start, go_on(head.end));
                words +=
                    &format!("belay: bytes {from} to {to} of {total} are left out here; {how}\n");
            }
            [part] if part.end < total => {
                let (from, to, how) = (part.start, part.end, go_on(part.end));
                words +=
                    &format!("belay: these are bytes {from} to {to} of {total}; for more, {how}\n");
            }
            [part] if part.text.is_empty() && words.is_empty() => match total {
                0 => words += "belay: no output\n",
                _ => words += &format!("belay: the output ends at byte {total}\n"),
            },
            _ => {}
        }
        if output.unrecorded > 0 {
            let lost = output.unrecorded;
            words +=
                &format!("belay: its last {lost} bytes were not recorded, and cannot be read\n");
        }
        let failed = !output.withheld.is_empty();
        let texts = output
            .slices
            .into_iter()
            .map(|it| it.text)
            .chain([output.withheld]);
        let mut texts: Vec<_> = texts.filter(|it| !it.is_empty()).collect();
        if !words.is_empty() {
            texts.insert(
                texts.len().min(1),
                self.tell(client, words.trim_end()).await?,
            );
        }
        Ok(Outcome { texts, failed })
    }

    pub(super) async fn tell(&self, client: &Client, words: &str) -> belay_sdk::Result<String> {
        client.tell(self.options.start.clone(), words).await
    }
}
