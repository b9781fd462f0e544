//! The tools for processes that outlast a call. They end with the server, and it reaches no others.

use std::{
    cell::RefCell,
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use belay_sdk::{
    Client,
    v1::{
        Process, ProcessState, ReadProcessOutputRequest, RunStart, StartProcessRequest,
        start_process_response::Response,
    },
};
use tokio::sync::Mutex;

use super::{
    Server,
    arguments::Arguments,
    call::{Outcome, Stop},
};

/// How long the first read waits for output, so that a command that fails at once says so.
const FIRST_WAIT_MS: u64 = 1000;

#[derive(Clone, Copy)]
pub enum Action {
    Start,
    Read,
    Stop,
    List,
}

pub struct Background {
    owner: String,
    /// Where the next read of each starts. Reads take turns, or two would return the same.
    positions: Mutex<HashMap<String, u64>>,
    /// The call that started each. The daemon stops a process whose call has ended.
    leases: RefCell<HashMap<String, Box<dyn std::any::Any>>>,
}

impl Default for Background {
    fn default() -> Self {
        Self {
            owner: format!("{:016x}", RandomState::new().hash_one(0)),
            positions: Mutex::default(),
            leases: RefCell::default(),
        }
    }
}

impl Server {
    pub(super) async fn background(
        &self,
        action: Action,
        arguments: &Arguments<'_>,
    ) -> Result<Outcome, Stop> {
        let (client, owner) = (Client::connect().await?, &self.background.owner);
        let (workspace, handle) = (&self.options.workspace, arguments.text("handle"));
        let (handle, mut words) = (handle.unwrap_or_default(), String::new());
        match action {
            Action::Start => {
                let handle = self.start_process(&client, arguments).await?;
                words = format!("belay: its handle is {handle}\n");
                (self.read_process(&client, &handle, FIRST_WAIT_MS, false, words)).await
            }
            Action::Read => {
                let wait_ms = arguments.number("wait_seconds").unwrap_or(0) * 1000;
                let newest = arguments.flag("newest");
                (self.read_process(&client, handle, wait_ms, newest, words)).await
            }
            Action::Stop => {
                client.stop_process(workspace, handle, owner).await?;
                self.read_process(&client, handle, 0, true, words).await
            }
            Action::List => {
                let all = client.processes(workspace, owner).await?;
                words.extend(all.iter().map(|it| standing(it) + "\n"));
                let words = Some(words.trim_end()).filter(|it| !it.is_empty());
                let words = words.unwrap_or("belay: you have started no process");
                Ok(Outcome {
                    texts: vec![self.tell(&client, words).await?],
                    failed: false,
                })
            }
        }
    }

    async fn start_process(
        &self,
        client: &Client,
        arguments: &Arguments<'_>,
    ) -> Result<String, Stop> {
        let start = RunStart {
            time_limit_ms: 0,
            ..self.shell(arguments)?
        };
        let request = StartProcessRequest {
            start: Some(start),
            owner: self.background.owner.clone(),
            limit: self.options.max_processes,
            ..Default::default()
        };
        let mut responses = client.start_process(request).await?;
        loop {
            match responses.next().await? {
                None => return Err(belay_sdk::Error::Incomplete("process").into()),
                Some(Response::Process(process)) => {
                    let mut leases = self.background.leases.borrow_mut();
                    leases.insert(process.name.clone(), Box::new(responses));
                    return Ok(process.name);
                }
                Some(Response::Question(approval)) => {
                    let id = approval.id;
                    (self.options.warn)(&format!(
                        "policy asks first: `belayctl approvals allow {id}`"
                    ));
                }
                Some(_) => {}
            }
        }
    }

    async fn read_process(
        &self,
        client: &Client,
        handle: &str,
        wait_ms: u64,
        newest: bool,
        mut words: String,
    ) -> Result<Outcome, Stop> {
        let mut positions = self.background.positions.lock().await;
        let request = ReadProcessOutputRequest {
            setting: Some(self.options.start.clone()),
            name: handle.into(),
            owner: self.background.owner.clone(),
            position: positions.get(handle).copied().unwrap_or(0),
            length: self.options.max_output,
            newest,
            wait_ms,
        };
        let read = client.read_process_output(request).await?;
        let process = read.process.unwrap_or_default();
        if read.lost > 0 {
            words += &format!("belay: {} bytes before this are left out\n", read.lost);
        }
        for note in &read.notes {
            // A note can quote a file's name.
            let shown = note.chars().map(|c| match c {
                '"' | '\'' | '\\' => c.to_string(),
                _ => c.escape_debug().to_string(),
            });
            words += &format!("belay: {}\n", String::from_iter(shown));
        }
        if read.unread > 0 {
            words += &format!(
                "belay: {} more bytes; read again, or set `newest`\n",
                read.unread
            );
        } else if read.text.is_empty() && read.withheld.is_empty() {
            words += "belay: no new output\n";
        }
        words += &standing(&process);
        let words = self.tell(client, &words).await?;
        positions.insert(handle.into(), read.next);
        let has_ended = ![ProcessState::Waiting, ProcessState::Running].contains(&process.state());
        if has_ended {
            self.background.leases.borrow_mut().remove(handle);
        }
        let failed = !read.withheld.is_empty() || process.state() == ProcessState::Failed;
        let texts = [read.text, read.withheld, words].into_iter();
        Ok(Outcome {
            texts: texts.filter(|it| !it.is_empty()).collect(),
            failed,
        })
    }
}

fn standing(process: &Process) -> String {
    let state = match (process.state(), process.exit_code) {
        (ProcessState::Waiting | ProcessState::Running, _) => "is running".into(),
        (_, Some(code)) => format!("has ended with exit code {code}"),
        (ProcessState::Stopped, None) => "was stopped".into(),
        (_, None) => "has failed".into(),
    };
    format!("belay: {} {state}", process.name)
}
