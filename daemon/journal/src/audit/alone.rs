//! An audit log with a journal of its own, and no traces or store beside it.

use std::{
    fs,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use belay_chain::{Event, Head};

use super::{Audit, AuditFiles, Retention, files, last_event};
use crate::{
    Result,
    error::failed,
    redo::{Append, Redo, open_target},
};

/// The journal is there because overwriting its blocks syncs faster than growing a file does.
pub struct AuditLog {
    redo: Redo,
    audit: Audit,
}

impl AuditLog {
    /// Only one process may.
    pub fn open(dir: PathBuf) -> Result<Self> {
        fs::create_dir_all(&dir)
            .and_then(|()| belay_common::file::sync_dir(&dir.join("..")))
            .map_err(failed("create", &dir))?;
        Ok(Self {
            redo: Redo::recover(&dir)?,
            audit: Audit::open(dir)?,
        })
    }

    /// The file in `dir` that starts with an event.
    pub fn segment(dir: &Path, first_seq: u64) -> PathBuf {
        files::name(dir, first_seq)
    }

    pub fn head(&self) -> Head {
        self.audit.head()
    }

    pub fn newest(&self) -> Result<Option<Event>> {
        match self.audit.length {
            0 => Ok(None),
            _ => last_event(&self.audit.file),
        }
    }

    pub fn files(&self) -> Result<AuditFiles> {
        self.audit.files()
    }

    /// The events are then durable. On an error, none was appended.
    pub fn append(&mut self, events: Vec<Event>, retention: Retention) -> Result<()> {
        let Self { redo, audit } = self;
        if redo.is_deleted() {
            let cause = std::io::Error::other("it has been deleted");
            return Err(failed("write to", &audit.dir)(cause));
        }
        audit.retention = retention;
        let batch = audit.prepare(events, || redo.checkpoint())?;
        let file = open_target(&batch.file).map_err(failed("write", &batch.file))?;
        let offset = (file.metadata().map_err(failed("examine", &batch.file))?).len();
        let append = Append {
            file: batch.file.file_name().unwrap_or_default().into(),
            offset,
            bytes: batch.bytes.clone().into(),
        };
        redo.commit(&[append], false, || {
            (file.write_all_at(&batch.bytes, offset))
                .inspect_err(|_| drop(file.set_len(offset)))
                .map_err(failed("write", &batch.file))
        })?;
        audit.committed(batch, || redo.checkpoint());
        Ok(())
    }

    /// Leaves nothing that only the journal keeps durable.
    pub fn checkpoint(&mut self) -> Result<()> {
        self.redo.checkpoint()
    }
}
