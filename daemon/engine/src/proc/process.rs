//! One named process: what is stored of it, its state, and its log.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use belay_common::file::{replace, sync_parent};
use belay_journal::{Raw, now_ms};
use belay_supervisor::{Event, Life, Published, State};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{
    Logbook,
    definition::{Definition, Origin},
};
use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    workspace::id_of,
};

const HEADER: &str = "{\"magic\":\"belay-process\",\"version\":1}\n";
pub const RECORD: &str = "process.jsonl";
const LOG: &str = "log";

pub struct Process {
    pub workspace: PathBuf,
    pub name: String,
    pub(super) dir: PathBuf,
    status: watch::Sender<Status>,
    /// Held from reading the status to replacing it, so that the file is never behind.
    changing: Mutex<()>,
    pub log: Logbook,
}

/// What outlasts the daemon.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    workspace: Raw,
    pub definition: Definition,
    /// The command as a recovery program has changed it.
    pub proposed: Option<Vec<String>>,
    pub life: Life,
    pub reason: String,
    pub exit_code: Option<i32>,
    pub since_ms: i64,
    pub trace: String,
}

#[derive(Clone)]
pub struct Status {
    pub record: Record,
    /// A task attends to it. That lasts a little past its final state, while its changes are recorded.
    pub is_active: bool,
    /// `proc restart` is stopping it, and another start follows.
    pub is_restarting: bool,
    pub is_ready: bool,
    pub halt: Option<Halt>,
    pub published: Vec<Published>,
    /// What it published last. It asks for the same again where any port would do.
    pub accustomed: Vec<Published>,
    /// The profile on whose loopback its `ready_port` answered, and that port. It holds while it is ready.
    pub serves: Option<(String, u16)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Halt {
    Stop,
    Shutdown,
}

pub fn check_record(file: &Path) -> Result<()> {
    Record::read(file).map(drop)
}

impl Record {
    fn read(file: &Path) -> Result<Option<Self>> {
        let bytes = match fs::read(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other.map_err(Error::io("read", file))?,
        };
        let record = bytes.strip_prefix(HEADER.as_bytes());
        let record = record.and_then(|it| serde_json::from_slice(it).ok());
        record.map(Some).ok_or_else(|| Error::Config {
            file: file.into(),
            problem: "it is damaged, or from a later release".into(),
            hint: Some("upgrade Belay, or remove the directory that it is in".into()),
        })
    }

    pub(super) fn new(workspace: &Path, definition: Definition) -> Self {
        Self {
            workspace: Raw::from_os(workspace),
            definition,
            proposed: None,
            life: Life::default(),
            reason: String::new(),
            exit_code: None,
            since_ms: now_ms(),
            trace: String::new(),
        }
    }

    pub(super) fn apply(&mut self, event: Event, reason: &str) {
        self.life = self.life.after(event, self.definition.entry().slots());
        (self.reason, self.since_ms) = (reason.into(), now_ms());
    }

    pub fn argv(&self) -> Vec<Vec<u8>> {
        match self.proposed.clone() {
            Some(words) => words.into_iter().map(Vec::from).collect(),
            None => self.definition.argv(),
        }
    }
}

impl Status {
    pub(super) fn new(record: Record) -> Self {
        Self {
            record,
            is_active: false,
            is_restarting: false,
            is_ready: false,
            halt: None,
            published: Vec::new(),
            accustomed: Vec::new(),
            serves: None,
        }
    }

    /// Nothing more will become of it, unless somebody asks.
    pub fn is_over(&self) -> bool {
        !self.is_active && !self.is_restarting
    }
}

impl Process {
    /// Nothing is stored until its first [`Self::record`].
    pub(super) fn open(dir: PathBuf, record: Record) -> Result<Arc<Self>> {
        let entry = record.definition.entry();
        Ok(Arc::new(Self {
            log: Logbook::open(dir.join(LOG), entry.log_size())?,
            workspace: record.workspace.as_path().into(),
            name: entry.name,
            dir,
            status: watch::Sender::new(Status::new(record)),
            changing: Mutex::default(),
        }))
    }

    pub(super) fn load(dir: PathBuf) -> Result<Option<Arc<Self>>> {
        let record = Record::read(&dir.join(RECORD))?;
        record.map(|record| Self::open(dir, record)).transpose()
    }

    /// Nothing can change it while this is held.
    pub fn status(&self) -> watch::Ref<'_, Status> {
        self.status.borrow()
    }

    pub async fn until(&self, holds: impl Fn(&Status) -> bool) {
        // It fails only without a sender, and `self` is one.
        let _ = self.status.subscribe().wait_for(holds).await;
    }

    /// The first status that is seen to be so.
    pub async fn when(&self, holds: impl Fn(&Status) -> bool) -> Status {
        let mut statuses = self.status.subscribe();
        let found = statuses.wait_for(holds).await;
        found.map_or_else(|_| self.status().clone(), |it| it.clone())
    }

    pub(super) fn is_seen_by(&self, owner: &str) -> bool {
        let origin = &self.status().record.definition.origin;
        owner.is_empty() || matches!(origin, Origin::Agent(it) if it == owner)
    }

    /// For what need not outlast the daemon.
    pub(super) fn update(&self, change: impl FnOnce(&mut Status)) {
        let _alone = self.changing.lock();
        self.status.send_modify(change);
    }

    /// Makes a change durable, then visible, and audits it as `process_EVENT`, by default with the
    /// state's name. It is made even if that fails: a full disk must not keep a process from stopping.
    pub(super) fn record(
        &self,
        engine: &Engine,
        actor: Actor,
        event: Option<&str>,
        change: impl FnOnce(&mut Status),
    ) -> Result<()> {
        let _alone = self.changing.lock();
        let mut status = self.status().clone();
        change(&mut status);
        let saved = self.save(&status.record);
        let event = event.unwrap_or(status.record.life.state.name());
        self.status.send_replace(status);
        saved.and(self.audit(engine, actor, event))
    }

    pub(super) fn audit(&self, engine: &Engine, actor: Actor, name: &str) -> Result<()> {
        let mut event = actor.event(&format!("process_{name}"));
        let status = self.status();
        let record = &status.record;
        (event.workspace, event.trace) = (id_of(&self.workspace), record.trace.clone());
        event.outcome = match record.exit_code {
            Some(code)
                if name == record.life.state.name() && record.life.state != State::Running =>
            {
                format!("{}:{code}", self.name)
            }
            _ => self.name.clone(),
        };
        drop(status);
        engine.audit(event, Some(self.workspace.clone()))
    }

    fn save(&self, record: &Record) -> Result<()> {
        let file = self.dir.join(RECORD);
        let save = || {
            if !self.dir.exists() {
                fs::create_dir_all(&self.dir)?;
                self.dir.ancestors().take(3).try_for_each(sync_parent)?;
            }
            let text = format!("{HEADER}{}\n", serde_json::to_string(record)?);
            replace(&file, text.as_bytes(), None)
        };
        save().map_err(Error::io("write", &file))
    }

    /// The log goes first, so that a crash leaves none without a process to show it.
    pub(super) fn erase(&self) -> Result<()> {
        (belay_snapshot::remove_all(&self.log.dir))
            .and_then(|()| belay_snapshot::remove_all(&self.dir))
            .and_then(|()| sync_parent(&self.dir))
            .map_err(Error::io("remove", &self.dir))
    }

    pub(super) fn note(&self, words: &str) {
        self.log.note(words);
    }
}
