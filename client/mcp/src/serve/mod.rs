//! `belayctl mcp serve`: Belay's own tools, on stdio.

mod arguments;
mod background;
mod board;
mod call;
mod protocol;
mod tools;

use std::{
    cell::RefCell,
    collections::HashMap,
    io::{self, Write},
    rc::Rc,
};

use belay_sdk::{
    Workspace,
    v1::{RunFinished, RunStart},
};
use serde_json::Value;
use tokio::{
    sync::{Notify, OnceCell, Semaphore},
    task::{JoinHandle, LocalSet, spawn_local},
};

pub use self::board::Access;
use self::protocol::{Asked, Call};
use crate::{
    lines::{self, Line},
    rpc,
};

const MAX_LINE: usize = 4 << 20;
const MAX_CALLS: usize = 256;
const MAX_RUNNING: u32 = 8;

pub struct Options {
    pub workspace: Workspace,
    /// The flags that every step runs with.
    pub start: RunStart,
    /// Offer no tool that may write.
    pub read_only: bool,
    /// Let a call that may write overlap others.
    pub parallel: bool,
    /// The most output in one result, in bytes.
    pub max_output: u64,
    /// The most background processes of the workspace's agents. With 0 there are no tools for them.
    pub max_processes: u32,
    pub board: Access,
    /// What there is to say about a step: its changes, and what was refused.
    pub summary: fn(&RunFinished) -> String,
    /// Tells the user, not the model.
    pub warn: fn(&str),
}

struct Server {
    options: Options,
    output: RefCell<Box<dyn Write>>,
    /// Why the client can no longer be written to.
    broken: RefCell<Option<io::Error>>,
    /// Started by the first step, since a client starts servers that it never calls.
    trace: OnceCell<String>,
    turns: Semaphore,
    background: background::Background,
    /// What cancels each open call, by its id as JSON.
    open: RefCell<HashMap<String, Rc<Notify>>>,
}

/// Serves stdin until it ends and every call has been answered.
pub async fn serve(options: Options, output: Box<dyn Write>) -> io::Result<()> {
    let server = Rc::new(Server {
        options,
        output: output.into(),
        broken: None.into(),
        trace: OnceCell::new(),
        turns: Semaphore::new(MAX_RUNNING as usize),
        background: Default::default(),
        open: RefCell::default(),
    });
    let (tasks, mut lines) = (LocalSet::new(), lines::from_stdin(MAX_LINE));
    let reading = async {
        while let Some(line) = lines.recv().await {
            server.receive(line);
            server.broken.take().map_or(Ok(()), Err)?;
        }
        io::Result::Ok(())
    };
    tasks.run_until(reading).await?;
    tasks.await;
    server.broken.take().map_or(Ok(()), Err)
}

enum Answer {
    Now(Option<Value>),
    Later(JoinHandle<Option<Value>>),
}

impl Answer {
    async fn wait(self) -> Option<Value> {
        match self {
            Self::Now(answer) => answer,
            Self::Later(task) => task.await.ok()?,
        }
    }
}

impl Server {
    fn receive(self: &Rc<Self>, line: Line) {
        let refuse = |code, why| self.send(&rpc::error(&Value::Null, code, why));
        let Line::Whole(line) = line else {
            return refuse(rpc::INVALID_REQUEST, "a message is at most 4 MiB");
        };
        let server = self.clone();
        match serde_json::from_slice(&line) {
            Err(_) => refuse(rpc::PARSE_ERROR, "the line is not JSON"),
            // Revision 2025-03-26 has batches.
            Ok(Value::Array(batch)) if (1..=MAX_CALLS).contains(&batch.len()) => {
                let pending: Vec<_> = batch.iter().map(|it| self.answer(it)).collect();
                spawn_local(async move {
                    let mut answers = Vec::new();
                    for answer in pending {
                        answers.extend(answer.wait().await);
                    }
                    if !answers.is_empty() {
                        server.send(&answers.into());
                    }
                });
            }
            Ok(message) => match self.answer(&message) {
                Answer::Now(answer) => answer.iter().for_each(|it| self.send(it)),
                later => drop(spawn_local(async move {
                    later.wait().await.iter().for_each(|it| server.send(it));
                })),
            },
        }
    }

    fn answer(self: &Rc<Self>, message: &Value) -> Answer {
        if let Some(id) = rpc::cancelled(message)
            && let Some(cancel) = self.open.borrow().get(&id.to_string())
        {
            cancel.notify_one();
        }
        match protocol::read(message, &self.options) {
            Asked::Nothing => Answer::Now(None),
            Asked::Answered(answer) => Answer::Now(Some(answer)),
            Asked::Call(call) => self.start(*call),
        }
    }

    fn start(self: &Rc<Self>, call: Call) -> Answer {
        let (key, mut open) = (call.id.to_string(), self.open.borrow_mut());
        let refuse = |why| Answer::Now(Some(rpc::error(&call.id, rpc::INVALID_REQUEST, why)));
        if open.contains_key(&key) {
            return refuse("a call with this id is still open");
        }
        if open.len() >= MAX_CALLS {
            return refuse("256 calls are open already");
        }
        let (server, cancel) = (self.clone(), Rc::new(Notify::new()));
        open.insert(key.clone(), cancel.clone());
        Answer::Later(spawn_local(async move {
            let outcome = server.call(&call, &cancel).await;
            server.open.borrow_mut().remove(&key);
            outcome.map(|outcome| call.answer(outcome))
        }))
    }

    fn send(&self, message: &Value) {
        let mut output = self.output.borrow_mut();
        if let Err(error) = output.write_all(format!("{message}\n").as_bytes()) {
            self.broken.replace(Some(error));
        }
    }
}
