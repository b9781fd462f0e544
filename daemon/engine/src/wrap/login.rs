//! Keeping the user's login alive while a copy of it is renewed in a sandbox.
//!
//! A provider retires a refresh token when it is used, so the user needs the new one. It is taken
//! from the provider's own answer as that passes the proxy, and only if the question was about the
//! user's token. Nothing that a sandbox writes is ever copied out.

use std::{collections::HashSet, path::PathBuf, sync::Arc, time::SystemTime};

use belay_agents::{
    login::{Login, Renewal},
    preset::read_json,
};
use belay_common::file::replace;
use belay_egress::{RequestHead, Tap, Watch};
use http::{HeaderMap, Method, StatusCode};
use parking_lot::Mutex;
use serde_json::Value;

use crate::engine::Engine;

const ANSWER_LIMIT: usize = 1 << 20;

pub(super) struct Keeper {
    engine: Arc<Engine>,
    login: Login,
    /// The user's own.
    file: PathBuf,
    /// The refresh tokens that it has been seen to hold.
    known: Mutex<HashSet<String>>,
    /// Why the user's login could not be renewed, until they are told.
    pub trouble: Mutex<Option<String>>,
}

impl Keeper {
    pub fn new(engine: Arc<Engine>, login: Login, file: PathBuf) -> Result<Arc<Self>, String> {
        let keeper = Self {
            engine,
            login,
            file,
            known: Mutex::default(),
            trouble: Mutex::default(),
        };
        keeper.learn(&read_json(&keeper.file)?)?;
        Ok(keeper.into())
    }

    /// From now on its tokens are redacted.
    fn learn(&self, file: &Value) -> Result<(), String> {
        self.known
            .lock()
            .extend(self.login.refresh_token(file).map(String::from));
        let secrets = self.login.secrets(file).into_iter();
        let secrets =
            secrets.filter(|it| belay_secrets::check_value("login", it.as_bytes()).is_ok());
        let secrets: Vec<_> = secrets.map(|it| ("login".into(), it.into())).collect();
        self.engine
            .remember_secrets(&secrets)
            .map_err(|error| error.to_string())
    }

    pub fn concerns(&self, head: &RequestHead) -> bool {
        head.method == Method::POST
            && self.login.hosts.contains(&head.host)
            && (head.port, head.path, head.query) == (443, self.login.path, None)
    }

    /// `None` unless the request renews the user's login.
    pub fn watch(self: &Arc<Self>, body: &[u8]) -> Option<Watch> {
        let (renewal, file) = (Renewal::parse(body)?, read_json(&self.file).ok()?);
        let current = self.login.refresh_token(&file)?;
        // The user's own agent may have renewed it since the copy was made.
        let is_theirs = renewal.token() == current || self.known.lock().contains(renewal.token());
        is_theirs.then(|| Watch {
            body: Some(renewal.with(current)),
            tap: Some(Box::new(Answer {
                keeper: self.clone(),
                spent: current.into(),
                body: None,
            })),
        })
    }

    fn save(&self, spent: &str, answer: &[u8]) -> Result<(), String> {
        let answer = serde_json::from_slice(answer).map_err(|_| "the answer is not JSON")?;
        let mut file = read_json(&self.file)?;
        // They have logged out, or in again.
        if self.login.refresh_token(&file) != Some(spent) {
            return Ok(());
        }
        (self.login.renew(&mut file, &answer, SystemTime::now()))
            .ok_or("the answer has no token")?;
        let saved = self
            .file
            .canonicalize()
            .and_then(|it| replace(&it, format!("{file:#}").as_bytes(), None));
        saved.map_err(|error| error.to_string())?;
        self.learn(&file)
    }
}

struct Answer {
    keeper: Arc<Keeper>,
    spent: String,
    /// If the provider has agreed.
    body: Option<Vec<u8>>,
}

impl Tap for Answer {
    fn head(&mut self, status: StatusCode, _: &HeaderMap) {
        self.body = status.is_success().then(Vec::new);
    }

    fn chunk(&mut self, bytes: &[u8]) {
        if let Some(body) = self.body.as_mut().filter(|it| it.len() < ANSWER_LIMIT) {
            body.extend_from_slice(bytes);
        }
    }

    fn end(self: Box<Self>, _: bool) {
        if let Some(Err(why)) = (self.body.as_ref()).map(|body| self.keeper.save(&self.spent, body))
        {
            *self.keeper.trouble.lock() = Some(format!(
                "the renewed login could not be saved in {}: {why}; you may have to log in again",
                self.keeper.file.display()
            ));
        }
    }
}
