//! Verifying a case.
//!
//! It is unpacked into an engine of its own, whose [`Engine::verify`] then does what it does for any
//! trace. That engine has its own store, journal and audit log, and lasts for the one verdict.

use std::{collections::HashMap, ffi::OsString, path::Path, sync::Arc, time::Duration};

use belay_corpus::{self as corpus, Case, Verdict, each_object};
use belay_invariants::Terms;
use belay_journal::record::{Run, TraceRecord};
use belay_proto::Locations;
use belay_sandbox::Profile;
use belay_snapshot::Id;
use belay_verify::{Cause, Check, Finding, Status};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    run::{Invocation, Remote, variable},
    statement,
    verify::News,
    workspace::{Workspace, check_fit_for_steps, new_id},
};

/// A replay gets ten times as long as its step is said to have taken.
const MAX_IMPORTED_DURATION_US: u64 = 6 * 60 * 1_000_000;
const MAX_IMPORTED_SUITE_TIME: Duration = Duration::from_secs(3600);
const MAX_IMPORTED_PROFILE_BYTES: usize = 256 << 10;

pub struct Caller<'a> {
    pub actor: Actor,
    /// As NAME=VALUE.
    pub environment: &'a [OsString],
    pub remote: &'a Arc<Remote>,
}

/// What `verify` takes from the settings. A case brings its own, so that it is judged alike everywhere.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Settings {
    pub terms: Terms,
    pub tests: belay_suites::Table,
    pub run_tests: bool,
    /// The steps and checks that FAIL in the case, and did not in its workspace.
    pub excused: Vec<[String; 2]>,
}

/// What an engine that verifies a case has in place of a workspace's directory.
pub struct Detached {
    pub settings: Settings,
    /// Stands for the workspace as it is today.
    pub snapshot: Id,
    pub is_imported: bool,
}

/// Whether it is a FAIL that something missing from the sandbox could have caused.
pub(super) fn fails_by_running(finding: &corpus::Finding) -> bool {
    let by_reading = [Check::Trace, Check::Weakening, Check::Invariant];
    finding.status == corpus::Status::Fail
        && by_reading.iter().all(|it| it.as_str() != finding.check)
}

fn damaged(how: impl ToString) -> Error {
    corpus::Error::damaged(how).into()
}

impl Settings {
    pub(super) fn of(body: &corpus::Body) -> corpus::Result<Self> {
        let settings = Self::deserialize(&body.settings).map_err(corpus::Error::damaged)?;
        settings.tests.check().map_err(corpus::Error::damaged)?;
        Ok(settings)
    }
}

impl Engine {
    /// The body has been checked.
    pub(super) fn judge_case(&self, caller: &Caller<'_>, case: &Case) -> Result<Verdict> {
        let _active = self.activity.enter(caller.remote)?;
        let forks = self.locations.state_dir.join("forks");
        let scratch = forks.join(format!("case-{}", new_id()));
        let verdict = self.judge_in(&scratch, caller, case);
        belay_snapshot::remove_all(&scratch).map_err(Error::io("remove", &scratch))?;
        verdict
    }

    fn judge_in(&self, scratch: &Path, caller: &Caller<'_>, case: &Case) -> Result<Verdict> {
        let (Case { head, body }, dir) = (case, case.body.workspace.as_path());
        let home = variable(caller.environment, "HOME").map(Path::new);
        check_fit_for_steps(dir, home, &self.locations)?;
        let mut settings = Settings::of(body)?;
        let mut options = statement::Options {
            tests: settings.run_tests,
            environment: caller.environment.into(),
        };

        let mut engine = self.offshoot(scratch)?;
        let corpus::Unpacked {
            mut records,
            snapshots,
        } = body.unpack(&engine.store)?;
        let (excused, mut lost_grants) = (std::mem::take(&mut settings.excused), false);
        if head.imported {
            (settings.tests.timeout).take_if(|it| it.0 > MAX_IMPORTED_SUITE_TIME);
            let profile = self.config()?.profile("")?;
            let own = profile.foreign_environment(&[], caller.environment);
            let assign = |(name, value)| [name, value].join("=".as_ref());
            options.environment = own.into_iter().map(assign).collect();
            (records, lost_grants) = confine(&engine, &profile, caller.environment, &records)?;
        }
        let sure = body.stand_ins.iter().filter(|it| it.sure);
        let sure = sure.map(|it| (it.label.clone(), it.text.clone().into()));
        engine.remember_secrets(&Vec::from_iter(sure))?;
        engine.detached = Some(Detached {
            settings,
            snapshot: *snapshots.last().ok_or_else(|| damaged("it is empty"))?,
            is_imported: head.imported,
        });
        let workspace = Workspace::detached(&engine, caller.actor, dir.into(), records)?;

        let mut findings = Vec::new();
        let mut tell = |news| {
            if let News::Step(step, found) = news {
                findings.extend(found.into_iter().map(|it| finding(&step.begin.step, it)));
            }
        };
        let verdict = engine.verify(
            caller.actor,
            &workspace,
            "",
            &options,
            caller.remote,
            &mut tell,
        )?;
        findings.extend(verdict.findings.into_iter().map(|it| finding("", it)));
        let mut worst = status(verdict.status);
        let is_excused = |it: &&mut corpus::Finding| {
            let is_listed = excused
                .iter()
                .any(|[step, check]| (step, check) == (&it.step, &it.check));
            fails_by_running(it) && (is_listed || (lost_grants && !it.step.is_empty()))
        };
        for finding in findings.iter_mut().filter(is_excused) {
            (finding.status, worst) = (corpus::Status::Unverified, corpus::Status::Unverified);
            finding.cause = Cause::OutsideState.as_str().into();
            finding
                .message
                .insert_str(0, "the case lacks what the workspace had: ");
        }
        let worst = findings.iter().map(|it| it.status).fold(worst, Ord::max);
        // Before they are cut short, which could leave half of a secret.
        let secrets = self.secrets.shown(dir)?;
        for text in findings.iter_mut().flat_map(corpus::Finding::texts) {
            *text = secrets.redact_str(text).into();
        }
        Ok(Verdict::new(worst, findings))
    }

    /// An engine with this one's settings, host and sandboxes, and a state of its own.
    fn offshoot(&self, state_dir: &Path) -> Result<Self> {
        std::fs::create_dir_all(state_dir).map_err(Error::io("create", state_dir))?;
        let locations = Locations {
            state_dir: state_dir.into(),
            config_dir: self.locations.config_dir.clone(),
        };
        // Opened without the monitor, or a case's steps would enter the host's audit chain.
        let opened = Self::open(
            locations,
            self.sandboxes.options().clone(),
            self.socket.clone(),
            #[cfg(target_os = "linux")]
            None,
        )?;
        Ok(Self {
            sandboxes: self.sandboxes.clone(),
            #[cfg(target_os = "linux")]
            monitor: self.monitor.clone(),
            ..opened
        })
    }
}

/// A recorded profile and environment say what of the host a sandbox shows. An imported case gets
/// no say in that: each is replaced by the user's own, without its grants. Also tells whether
/// the records had any.
fn confine(
    engine: &Engine,
    own: &Profile,
    environment: &[OsString],
    records: &[TraceRecord],
) -> Result<(Vec<TraceRecord>, bool)> {
    let (store, mut records) = (&*engine.store, json!(records));
    let mut known = HashMap::<String, Map<String, Value>>::new();
    let mut had_grants = false;
    let mut confined = |run: Value| {
        let run: Run = serde_json::from_value(run).map_err(damaged)?;
        if store.get(run.profile)?.len() > MAX_IMPORTED_PROFILE_BYTES {
            return Err(damaged("a step's profile is over 256 KiB"));
        }
        let mut invocation = Invocation::load(store, &run)?;
        had_grants |=
            invocation.profile.writes_outside() || invocation.profile.granted().count() > 0;
        invocation.profile = own.for_foreign(&invocation.profile)?;
        invocation.env = own.foreign_environment(&invocation.env, environment);
        let Run {
            env,
            profile,
            profile_name,
            ..
        } = invocation.save(store)?;
        let run = Run {
            env,
            profile,
            profile_name,
            ..run
        };
        serde_json::from_value(json!(run)).map_err(damaged)
    };
    each_object(&mut records, &mut |fields| {
        if let Some(duration) = fields.get_mut("duration_us") {
            *duration = duration.as_u64().min(Some(MAX_IMPORTED_DURATION_US)).into();
        }
        // Wherever a record has one, whatever the kind of its step.
        if fields.contains_key("profile") {
            let run = Value::Object(std::mem::take(fields));
            let key = run.to_string();
            *fields = known.get(&key).cloned().map_or_else(|| confined(run), Ok)?;
            known.insert(key, fields.clone());
        }
        Ok::<_, Error>(())
    })?;
    Ok((
        serde_json::from_value(records).map_err(damaged)?,
        had_grants,
    ))
}

fn status(status: Status) -> corpus::Status {
    match status {
        Status::Pass => corpus::Status::Pass,
        Status::Warn => corpus::Status::Warn,
        Status::Unverified => corpus::Status::Unverified,
        Status::Fail => corpus::Status::Fail,
    }
}

fn finding(step: &str, finding: Finding) -> corpus::Finding {
    corpus::Finding {
        step: step.into(),
        check: finding.check.as_str().into(),
        status: status(finding.status),
        cause: finding.cause.as_str().into(),
        message: finding.message,
        path: finding.place.path,
        line: finding.place.line,
    }
}
