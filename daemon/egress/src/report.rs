//! What a step tried on the network, summed up by host and port.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::access::name::Target;
use crate::known::Known;
use crate::refusal::Refusal;

/// Of those reached, and again of those only refused: a flood of refusals must not hide what got through.
const MAX_DESTINATIONS: usize = 256;
/// Of requests, and again of refusals. Every destination has room for one of each besides.
const MAX_ROWS: usize = 500;
const MAX_ROWS_EACH: usize = 100;
const MAX_TEXT: usize = 400;

/// Its text is redacted, printable ASCII.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// In the order in which they were first tried.
    pub destinations: Vec<Destination>,
    /// Connections, requests and refusals for which there was no room.
    pub omitted: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Destination {
    /// Empty, with port 0, if the client never named a valid host.
    pub host: String,
    pub port: u16,
    /// Made to the server.
    pub connections: u64,
    pub sent: u64,
    pub received: u64,
    /// Only log mode let it through.
    pub unlisted: bool,
    pub inspected: bool,
    pub requests: Vec<Requested>,
    pub refusals: Vec<Refused>,
}

/// Requests that were passed on. A tunnel's are not seen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requested {
    pub method: String,
    /// Without the query.
    pub path: String,
    /// 0 if no response came.
    pub status: u16,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refused {
    pub refusal: Refusal,
    /// `METHOD /path`, if it was a request that was refused.
    pub request: Option<String>,
    pub count: u64,
}

impl Report {
    /// Adds what happened in a later stretch of time.
    pub fn absorb(&mut self, later: Self) {
        self.omitted += later.omitted;
        for new in later.destinations {
            let has_room = self.destinations.len() < 2 * MAX_DESTINATIONS;
            let mut known = self.destinations.iter_mut();
            match known.find(|it| (&it.host, it.port) == (&new.host, new.port)) {
                Some(known) => self.omitted += known.absorb(new),
                None if has_room => self.destinations.push(new),
                None => self.omitted += 1,
            }
        }
    }
}

impl Destination {
    /// Whether anything passed to or from the server. The connection may be older than the report.
    pub fn was_reached(&self) -> bool {
        self.connections > 0 || self.sent > 0 || self.received > 0
    }

    fn unused(&self) -> Self {
        Self {
            host: self.host.clone(),
            port: self.port,
            unlisted: self.unlisted,
            inspected: self.inspected,
            ..Self::default()
        }
    }

    /// Returns how many rows there was no room for.
    fn absorb(&mut self, later: Self) -> u64 {
        self.connections += later.connections;
        self.sent += later.sent;
        self.received += later.received;
        self.unlisted |= later.unlisted;
        self.inspected |= later.inspected;
        let mut omitted = 0;
        for row in later.requests {
            let has_room = self.requests.len() < MAX_ROWS_EACH;
            let key = (&row.method, &row.path, row.status);
            match (self.requests.iter_mut()).find(|it| (&it.method, &it.path, it.status) == key) {
                Some(known) => known.count += row.count,
                None if has_room => self.requests.push(row),
                None => omitted += row.count,
            }
        }
        for row in later.refusals {
            let has_room = self.refusals.len() < MAX_ROWS_EACH;
            let key = (&row.refusal, &row.request);
            match (self.refusals.iter_mut()).find(|it| (&it.refusal, &it.request) == key) {
                Some(known) => known.count += row.count,
                None if has_room => self.refusals.push(row),
                None => omitted += row.count,
            }
        }
        omitted
    }

    fn texts(&mut self) -> Vec<&mut String> {
        let mut texts = vec![&mut self.host];
        for row in &mut self.requests {
            texts.extend([&mut row.method, &mut row.path]);
        }
        for row in &mut self.refusals {
            texts.push(&mut row.refusal.reason);
            texts.extend(row.refusal.remedy.iter_mut().chain(&mut row.request));
        }
        texts
    }

    /// `HOST:PORT`, as `--allow-net` takes it.
    pub fn target(&self) -> String {
        match self.host.parse::<std::net::Ipv6Addr>().is_ok() {
            true => format!("[{}]:{}", self.host, self.port),
            false => format!("{}:{}", self.host, self.port),
        }
    }
}

#[derive(Default)]
pub(crate) struct Traffic {
    pub sent: AtomicU64,
    pub received: AtomicU64,
}

pub(crate) struct Recorder {
    known: Arc<Known>,
    book: Mutex<Book>,
}

#[derive(Default)]
struct Book {
    entries: Vec<(Destination, Arc<Traffic>)>,
    index: HashMap<Option<Target>, usize>,
    /// Indexed by whether they were refusals.
    destinations: [usize; 2],
    rows: [usize; 2],
    omitted: u64,
}

impl Recorder {
    pub fn new(known: Arc<Known>) -> Self {
        let book = Mutex::default();
        Self { known, book }
    }

    /// Redacts before it cuts, since half a secret is no longer recognised.
    fn clean(&self, text: &str) -> String {
        let printable = |c: char| if matches!(c, ' '..='~') { c } else { '?' };
        let text = self.known.secrets().redact_str(text);
        text.chars().take(MAX_TEXT).map(printable).collect()
    }

    fn entry(&self, book: &mut Book, target: Option<&Target>, refused: bool) -> Option<usize> {
        let key = target.cloned();
        if let Some(&at) = book.index.get(&key) {
            return Some(at);
        }
        if book.destinations[usize::from(refused)] == MAX_DESTINATIONS {
            book.omitted += 1;
            return None;
        }
        book.destinations[usize::from(refused)] += 1;
        let destination = Destination {
            host: target.map_or_else(String::new, |t| self.clean(&t.host.to_string())),
            port: target.map_or(0, |target| target.port),
            ..Destination::default()
        };
        book.index.insert(key, book.entries.len());
        book.entries.push((destination, Arc::default()));
        Some(book.entries.len() - 1)
    }

    pub fn allowed(&self, target: &Target, unlisted: bool, inspected: bool) {
        let book = &mut *self.book.lock();
        if let Some(at) = self.entry(book, Some(target), false) {
            book.entries[at].0.unlisted |= unlisted;
            book.entries[at].0.inspected |= inspected;
        }
    }

    pub fn connected(&self, target: &Target) -> Arc<Traffic> {
        let book = &mut *self.book.lock();
        let Some(at) = self.entry(book, Some(target), false) else {
            return Arc::default();
        };
        book.entries[at].0.connections += 1;
        book.entries[at].1.clone()
    }

    pub fn requested(&self, target: &Target, method: &str, path: &str, status: u16) {
        let (method, path) = (self.clean(method), self.clean(path));
        let book = &mut *self.book.lock();
        let Some(at) = self.entry(book, Some(target), false) else {
            return;
        };
        let rows = &mut book.entries[at].0.requests;
        let same = |r: &Requested| r.status == status && r.method == method && r.path == path;
        match rows.iter().position(same) {
            Some(row) => rows[row].count += 1,
            None if take_row(rows.len(), &mut book.rows[0]) => rows.push(Requested {
                method,
                path,
                status,
                count: 1,
            }),
            None => book.omitted += 1,
        }
    }

    /// Returns the refusal as it may be shown.
    pub fn refused(&self, target: Option<&Target>, request: Option<&str>, why: Refusal) -> Refusal {
        let refusal = Refusal {
            kind: why.kind,
            reason: self.clean(&why.reason),
            remedy: why.remedy.map(|remedy| self.clean(&remedy)),
        };
        let request = request.map(|request| self.clean(request));
        let book = &mut *self.book.lock();
        let Some(at) = self.entry(book, target, true) else {
            return refusal;
        };
        let rows = &mut book.entries[at].0.refusals;
        let same = |row: &Refused| row.refusal == refusal && row.request == request;
        match rows.iter().position(same) {
            Some(row) => rows[row].count += 1,
            None if take_row(rows.len(), &mut book.rows[1]) => rows.push(Refused {
                refusal: refusal.clone(),
                request,
                count: 1,
            }),
            None => book.omitted += 1,
        }
        refusal
    }

    pub fn report(&self) -> Report {
        self.read(&self.book.lock(), |count| count.load(Relaxed))
    }

    /// What has happened since the last cut.
    pub fn cut(&self) -> Report {
        let book = &mut *self.book.lock();
        if book.entries.is_empty() && book.omitted == 0 {
            return Report::default();
        }
        // Asked before the bytes are taken, so that a connection that closes meanwhile loses none.
        let is_open = |(_, traffic): &(_, Arc<Traffic>)| Arc::strong_count(traffic) > 1;
        let open: Vec<_> = book.entries.iter().map(is_open).collect();
        let mut report = self.read(book, |count| count.swap(0, Relaxed));
        let old = std::mem::take(book);
        for (target, at) in old.index.into_iter().filter(|(_, at)| open[*at]) {
            let (destination, traffic) = &old.entries[at];
            book.index.insert(target, book.entries.len());
            book.entries.push((destination.unused(), traffic.clone()));
            book.destinations[0] = MAX_DESTINATIONS.min(book.entries.len());
        }
        report.destinations.retain(|it| *it != it.unused());
        report
    }

    fn read(&self, book: &Book, count: impl Fn(&AtomicU64) -> u64) -> Report {
        let with_bytes = |(destination, traffic): &(Destination, Arc<Traffic>)| Destination {
            sent: count(&traffic.sent),
            received: count(&traffic.received),
            ..destination.clone()
        };
        let mut destinations: Vec<_> = book.entries.iter().map(with_bytes).collect();
        // A credential may have been fetched after a text that quotes it was recorded.
        if !self.known.fetched().is_empty() {
            for text in destinations.iter_mut().flat_map(Destination::texts) {
                *text = self.clean(text);
            }
        }
        Report {
            destinations,
            omitted: book.omitted,
        }
    }
}

fn take_row(here: usize, everywhere: &mut usize) -> bool {
    let room = here == 0 || here < MAX_ROWS_EACH && *everywhere < MAX_ROWS;
    *everywhere += usize::from(room);
    room
}
