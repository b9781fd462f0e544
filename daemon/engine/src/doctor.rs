//! Proving, by using them, the things that steps rely on besides the sandbox.

use std::{ffi::OsString, fs, path::Path, sync::Arc};

use belay_sandbox::{Probe, ProbeStatus};
use belay_snapshot::{Checkout, Mode, Progress, Roots, Rules, Store, Tracker};

use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
};

/// What was seen; and the remedy, if it leaves something to be desired.
type Seen = Result<(String, Option<String>)>;

impl Engine {
    pub fn doctor(&self, callers_env: &[OsString]) -> Vec<Probe> {
        let scratch = self
            .locations
            .state_dir
            .join(format!("forks/doctor-{:?}", std::thread::current().id()));
        let own = [
            ("configuration", self.probe_config()),
            ("snapshots", self.probe_snapshots(&scratch)),
            ("audit log", self.probe_audit()),
            ("content guard", self.probe_content(callers_env)),
        ];
        let _ = belay_snapshot::remove_all(&scratch);
        let own = own.into_iter().map(|(name, seen)| {
            let (status, detail, remedy) = match seen {
                Ok((detail, None)) => (ProbeStatus::Ok, detail, String::new()),
                Ok((detail, Some(remedy))) => (ProbeStatus::Limited, detail, remedy),
                Err(error) => (
                    ProbeStatus::Missing,
                    error.to_string(),
                    error
                        .hint()
                        .unwrap_or_else(|| "put that right, and run doctor again".into()),
                ),
            };
            Probe {
                name: name.into(),
                status,
                detail,
                remedy,
            }
        });
        self.probe_sandboxes(callers_env)
            .into_iter()
            .chain(own)
            .collect()
    }

    #[cfg(target_os = "macos")]
    fn probe_sandboxes(&self, callers_env: &[OsString]) -> Vec<Probe> {
        belay_sandbox::doctor(&self.sandboxes, callers_env)
    }

    #[cfg(target_os = "linux")]
    fn probe_sandboxes(&self, callers_env: &[OsString]) -> Vec<Probe> {
        let mut probes = belay_sandbox::doctor(&self.sandboxes, callers_env);
        // The probes of the audit log and the configuration report these failures.
        if let (Ok(Some(host)), Ok(config)) = (self.host(), self.config())
            && let Ok(profile) = config.profile("")
        {
            let usual = (config.profile_name(""), profile);
            (host.floor).examine(&mut probes, &self.sandboxes, callers_env, usual, &host.home);
        }
        probes
    }

    fn probe_config(&self) -> Seen {
        self.config()?;
        let file = self.locations.config_file();
        Ok(match self.live_config.problem() {
            Some(problem) => (
                problem,
                Some("correct it; until then the last good configuration is in use".into()),
            ),
            None if file.exists() => (format!("read {}", file.display()), None),
            None => (
                format!("there is no {}, so the defaults are in use", file.display()),
                None,
            ),
        })
    }

    fn probe_snapshots(&self, scratch: &Path) -> Seen {
        let (work, progress) = (scratch.join("work"), Progress::default());
        let file = work.join("file");
        let write = |text| {
            fs::create_dir_all(&work)
                .and_then(|()| fs::write(&file, text))
                .map_err(Error::io("write", &file))
        };
        write("before")?;
        let (store, roots) = (
            Arc::new(Store::open(&scratch.join("store"))?),
            Roots::new(work.clone(), None),
        );
        let rules = Rules::new(&[], false, &[], u64::MAX)
            .map_err(std::io::Error::other)
            .map_err(Error::io("snapshot", &work))?;
        let mut tracker = Tracker::new(store.clone(), roots.clone(), rules, None);
        let before = tracker.snapshot(&[], &progress)?;
        write("after")?;
        let after = tracker.snapshot(&[], &progress)?;
        Checkout {
            store: &store,
            roots: &roots,
            mode: Mode::Workspace,
        }
        .apply(Some(after), before, before)?;
        if fs::read(&file).map_err(Error::io("read", &file))? != b"before" {
            return Err(Error::usage(
                "a changed file was not put back",
                "move Belay's state directory to a local file system",
            ));
        }
        let reflinks = fs::File::open(&file)
            .and_then(|from| can_share(&from, scratch))
            .unwrap_or(false);
        let how = if reflinks {
            "reflinked, from the same file system"
        } else {
            "copied"
        };
        let remedy = tracker
            .unwatched()
            .map(|why| format!("every step has to scan its whole workspace: {why}"));
        Ok((
            format!("a file was snapshotted, changed and put back; large files are {how}"),
            remedy,
        ))
    }

    fn probe_audit(&self) -> Seen {
        self.audit(Actor::daemon().event("doctor_ran"), None)?;
        let report = (self.audit_files(None)?).check_signed(None, self.audit_key()?)?;
        Ok(match report.broken {
            None => (
                format!(
                    "an event was appended, and all {} fit the chain",
                    report.events
                ),
                None,
            ),
            Some(broken) => (
                format!("event {}: {}", broken.seq, broken.problem),
                Some("find out who changed the log; `belayctl audit export` prints it".into()),
            ),
        })
    }
}

#[cfg(target_os = "linux")]
fn can_share(from: &fs::File, dir: &Path) -> std::io::Result<bool> {
    use belay_snapshot::{Backend, ReflinkBackend};

    let to = fs::File::create_new(dir.join("clone"))?;
    Ok(ReflinkBackend
        .transfer(from, &to, from.metadata()?.len())?
        .is_some())
}

#[cfg(target_os = "macos")]
fn can_share(from: &fs::File, dir: &Path) -> std::io::Result<bool> {
    use std::os::fd::AsFd;

    let (dir, size) = (fs::File::open(dir)?, from.metadata()?.len());
    Ok(belay_snapshot::clone_file(from, dir.as_fd(), "clone", size)?.is_some())
}
