//! One trace's verdict on the disk, and the mark that has it wait for a person.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use belay_common::file::sync_parent;
use belay_journal::Log;

use super::kept::{Kept, Record};
use crate::error::{Error, Result};

pub(super) const VERDICTS: &str = "verdicts";
pub(super) const WAITING: &str = "waiting";

pub struct VerdictFile {
    pub kept: Kept,
    path: PathBuf,
    mark: PathBuf,
    /// `None` if the file is not fit to be appended to.
    log: Option<Log<Record>>,
}

impl VerdictFile {
    pub(super) fn path(history: &Path, trace: &str) -> PathBuf {
        history.join(format!("{VERDICTS}/{trace}.jsonl"))
    }

    pub(super) fn load(history: &Path, trace: &str) -> Result<Self> {
        let (path, mut kept) = (Self::path(history, trace), Kept::default());
        let contents = Log::read(path.clone(), u64::MAX, |line| kept.apply(line.record))?;
        let mark = history.join(WAITING).join(trace);
        let is_damaged = contents.damage.is_some() || kept.is_empty() && mark.exists();
        if is_damaged {
            kept.apply(Record::Damaged);
        }
        Ok(Self {
            log: (!is_damaged && contents.log.length() > 0).then_some(contents.log),
            kept,
            path,
            mark,
        })
    }

    pub fn is_waiting(&self) -> bool {
        self.mark.exists()
    }

    /// Nothing is synced, so that it costs a step nothing. It outlives the daemon, if not the power.
    pub(super) fn add(&mut self, step: super::Faulted, waits: bool) -> Result<()> {
        self.kept.apply(Record::Step(step.clone()));
        if waits {
            create(&self.mark)?;
        }
        let Some(mut log) = self.log.take().filter(|it| !it.was_disturbed()) else {
            return self.rewrite(false);
        };
        let file = File::options().write(true).open(&self.path);
        log.append_unsynced(
            &file.map_err(Error::io("open", &self.path))?,
            &[Record::Step(step)],
        )?;
        self.log = Some(log);
        Ok(())
    }

    /// The mark is made first and removed last, so a crash can leave one too many, and none too few.
    pub(super) fn replace(&mut self, kept: Kept, waits: bool) -> Result<()> {
        self.kept = kept;
        let marked = match waits {
            true => create(&self.mark).and_then(|_| sync_parents(&self.mark)),
            false => Ok(()),
        };
        // The verdict before it must not pass for the last.
        (marked.and_then(|()| self.rewrite(true))).inspect_err(|_| drop(remove(&self.path)))?;
        if !waits {
            self.unmark()?;
        }
        Ok(())
    }

    pub(super) fn rewrite(&mut self, is_synced: bool) -> Result<()> {
        self.log = None;
        let staged = self.path.with_extension("new");
        let (file, mut log) = (create(&staged)?, Log::new(staged.clone()));
        log.append_unsynced(&file, &self.kept.records())?;
        let synced = if is_synced { file.sync_data() } else { Ok(()) };
        (synced.and_then(|()| fs::rename(&staged, &self.path)))
            .map_err(Error::io("replace", &self.path))?;
        self.log = Some(log.moved_to(self.path.clone()));
        if is_synced {
            sync_parents(&self.path)?;
        }
        Ok(())
    }

    pub(super) fn mark_again(&self) -> Result<()> {
        create(&self.mark).and_then(|_| sync_parents(&self.mark))
    }

    pub(super) fn unmark(&self) -> Result<()> {
        remove(&self.mark)
    }

    pub(super) fn erase(history: &Path, trace: &str) -> Result<()> {
        remove(&history.join(WAITING).join(trace))?;
        remove(&Self::path(history, trace))
    }
}

fn create(path: &Path) -> Result<File> {
    let mut options = File::options();
    options.write(true).create(true).truncate(true).mode(0o600);
    (fs::create_dir_all(path.with_file_name("")).and_then(|()| options.open(path)))
        .map_err(Error::io("write", path))
}

/// Its directory may be new as well.
fn sync_parents(path: &Path) -> Result<()> {
    (path.ancestors().take(2).try_for_each(sync_parent)).map_err(Error::io("sync", path))
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => (other.and_then(|()| sync_parent(path))).map_err(Error::io("remove", path)),
    }
}

#[cfg(test)]
mod tests {
    use belay_verify::Status;

    use super::*;
    use crate::verdicts::Extent;

    const FIXTURE: &[u8] = include_bytes!("../../tests/format-1-verdict/verdict.jsonl");

    fn load(content: &[u8]) -> Kept {
        let dir = tempfile::tempdir().unwrap();
        create(&dir.path().join("waiting/t")).unwrap();
        let path = VerdictFile::path(dir.path(), "t");
        create(&path).unwrap();
        fs::write(&path, content).unwrap();
        VerdictFile::load(dir.path(), "t").unwrap().kept
    }

    #[test]
    fn version_1_opens_whole() {
        let kept = load(FIXTURE);
        let extent = Extent {
            steps: 2,
            statements: 0,
        };
        assert_eq!(
            (&*kept.name, kept.status(Some(extent))),
            ("tidy", Status::Fail)
        );
        let steps = [0, 1, 2].map(|it| kept.of_step(it));
        assert_eq!(
            steps,
            [Some((Status::Pass, 0)), Some((Status::Fail, 1)), None]
        );
        assert_eq!(kept.worst().unwrap().0.cause, "test_removed");
    }

    #[test]
    fn no_cut_and_no_changed_byte_makes_a_failure_pass() {
        let cuts = (0..FIXTURE.len())
            .step_by(7)
            .map(|at| FIXTURE[..at].to_vec());
        let flips = (40..FIXTURE.len()).step_by(7).map(|at| {
            let mut flipped = FIXTURE.to_vec();
            flipped[at] ^= 1;
            flipped
        });
        for damaged in cuts.chain(flips) {
            let kept = load(&damaged);
            assert!(kept.status(None) >= Status::Unverified && !kept.is_empty());
            assert!(kept.of_step(1).is_none_or(|it| it.0 >= Status::Unverified));
        }
    }
}
