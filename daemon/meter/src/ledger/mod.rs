//! Every model call of one user, in a file that outlives the traces.
//!
//! A call is written down at its estimate before it is sent, and again when it ends, so a daemon
//! that is killed in between has still counted it.

mod sums;

use std::{
    fs::{self, File},
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use belay_common::file::sync_parent;
use belay_journal::{Error, Log, Result, Stored};
use serde::{Deserialize, Serialize};
pub use sums::{Account, Sums, Totals, TraceTotals, month_of};

/// The file is condensed when it has grown by this much, or has doubled if that is more.
const SLACK: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub account: Account,
    pub unix_ms: i64,
    pub model: String,
    pub totals: Totals,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    Began {
        call: u64,
        entry: Entry,
    },
    Ended {
        call: u64,
        entry: Entry,
    },
    Day {
        day: String,
        model: String,
        totals: Totals,
    },
    Trace {
        trace: String,
        sums: TraceTotals,
    },
    Warned(String),
}

impl Stored for Record {
    const MAGIC: &'static str = "belay-usage";
}

/// A call that has begun.
#[must_use]
pub struct Pending(u64);

pub struct Ledger {
    path: PathBuf,
    sums: Sums,
    /// None until the first write, and after one that failed. The next then writes everything anew.
    tail: Option<Tail>,
    next_call: u64,
}

struct Tail {
    log: Log<Record>,
    file: Arc<File>,
    condense_at: u64,
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io {
        action,
        path: path.into(),
        cause: cause.into(),
    }
}

impl Ledger {
    /// How the file fails its chain, if it does. Nothing is written.
    pub fn damage_in(path: &Path) -> Result<Option<String>> {
        Ok(Log::<Record>::read(path.into(), u64::MAX, drop)?.damage)
    }

    /// Only one process may. A damaged file is copied aside, and what can be read of it counts.
    pub fn open(path: PathBuf) -> Result<Self> {
        let mut sums = Sums::default();
        let contents = Log::read(path.clone(), u64::MAX, |line| sums.apply(line.record))?;
        sums.settle_all();
        let ledger = Self {
            path,
            sums,
            tail: None,
            next_call: 0,
        };
        if contents.damage.is_some() {
            let aside = ledger.aside();
            fs::copy(&ledger.path, &aside).map_err(failed("write", &aside))?;
        }
        Ok(ledger)
    }

    fn aside(&self) -> PathBuf {
        self.path.with_extension("damaged")
    }

    /// The copy of a ledger that was found damaged, until the user removes it.
    pub fn damaged(&self) -> Option<PathBuf> {
        Some(self.aside()).filter(|copy| copy.exists())
    }

    pub fn sums(&self) -> &Sums {
        &self.sums
    }

    /// On an error the call is not counted, and should not be made.
    pub fn begin(&mut self, entry: Entry) -> Result<Pending> {
        let call = self.next_call;
        self.next_call += 1;
        self.add(Record::Began { call, entry })
            .inspect_err(|_| drop(self.sums.pending.remove(&call)))?;
        Ok(Pending(call))
    }

    /// On an error the call still counts, and is stored by the next write that succeeds.
    pub fn end(&mut self, Pending(call): Pending, entry: Entry) -> Result<()> {
        self.add(Record::Ended { call, entry })
    }

    /// True the first time that it is asked about `about`, across restarts.
    pub fn first_warning(&mut self, about: String) -> bool {
        let first = !self.sums.has_warned(&about);
        if first {
            // At worst the warning is repeated after a restart.
            let _ = self.add(Record::Warned(about));
        }
        first
    }

    /// The file to sync, so that a power cut loses nothing. That need not hold up other calls.
    pub fn file(&self) -> Option<Arc<File>> {
        self.tail.as_ref().map(|tail| tail.file.clone())
    }

    fn add(&mut self, record: Record) -> Result<()> {
        self.sums.apply(record.clone());
        let usable = |it: &Tail| it.log.length() < it.condense_at && !it.log.was_disturbed();
        self.tail = Some(match self.tail.take().filter(usable) {
            Some(mut tail) => {
                tail.log.append_unsynced(&tail.file, &[record])?;
                tail
            }
            None => self.rewrite()?,
        });
        Ok(())
    }

    fn rewrite(&mut self) -> Result<Tail> {
        let staged = self.path.with_extension("new");
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(0o600);
        let file = options.open(&staged).map_err(failed("write", &staged))?;
        let mut log = Log::new(staged.clone());
        log.append_unsynced(&file, &self.sums.condense())?;
        file.sync_data()
            .and_then(|()| fs::rename(&staged, &self.path))
            .and_then(|()| sync_parent(&self.path))
            .map_err(failed("replace", &self.path))?;
        Ok(Tail {
            condense_at: log.length() + log.length().max(SLACK),
            log: log.moved_to(self.path.clone()),
            file: file.into(),
        })
    }
}
