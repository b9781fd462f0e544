use std::time::Duration;

use belay_proto::v1 as pb;
use belay_supervisor::{Entry, State, Words};

use crate::{
    config::Listed,
    error::{Error, Result},
    proc::{Asked, Origin, Process, Status},
};

const AGENTS_LIMIT: usize = 8;

pub fn asked(request: pb::StartProcessRequest) -> Result<Asked> {
    let it = request.supervision.unwrap_or_default();
    let duration =
        |ms: Option<u64>| ms.map(|it| belay_settings::Duration(Duration::from_millis(it)));
    let port = |port: Option<u32>| {
        let port = port.map(u16::try_from).transpose();
        port.map_err(|_| Error::usage("a port must be from 1 to 65535", "correct it"))
    };
    let flags = Entry {
        name: request.name,
        publish: (it.publish.iter().map(|it| it.parse())).collect::<Result<_, _>>()?,
        after: it.after,
        ready_port: port(it.ready_port)?,
        ready_log: it.ready_log,
        ready_command: it.ready_command.map(Words::Line),
        ready_on_exit: it.ready_on_exit,
        ready_timeout: duration(it.ready_timeout_ms),
        live_port: port(it.live_port)?,
        live_command: it.live_command.map(Words::Line),
        live_every: duration(it.live_every_ms),
        live_failures: it.live_failures,
        max_restarts: it.max_restarts,
        backoff: duration(it.backoff_ms),
        healthy_after: duration(it.healthy_after_ms),
        recover: it.recover,
        grace: duration(it.grace_ms),
        log_size: it.log_size.map(belay_settings::Size),
        ..Entry::default()
    };
    Ok(Asked {
        setting: request.start.unwrap_or_default(),
        flags,
        restart: request.restart,
        owner: request.owner,
        limit: match request.limit {
            0 => AGENTS_LIMIT,
            limit => limit as usize,
        },
    })
}

pub fn current(it: &Process) -> pb::Process {
    process(it, &it.status())
}

pub fn process(process: &Process, status: &Status) -> pb::Process {
    let record = &status.record;
    let state = match record.life.state {
        State::Waiting => pb::ProcessState::Waiting,
        State::Running => pb::ProcessState::Running,
        State::Recovering => pb::ProcessState::Recovering,
        State::Exited => pb::ProcessState::Exited,
        State::Stopped => pb::ProcessState::Stopped,
        State::Failed => pb::ProcessState::Failed,
    };
    let published = status.published.iter().map(|it| pb::PublishedPort {
        host_port: it.host.into(),
        port: it.inner.into(),
    });
    pb::Process {
        name: process.name.clone(),
        state: state.into(),
        restarts: record.life.restarts,
        restarts_left: (record.definition.entry().slots()).saturating_sub(record.life.used),
        ready: status.is_ready,
        argv: record.argv(),
        reason: record.reason.clone(),
        exit_code: record.exit_code,
        since_unix_ms: record.since_ms,
        trace: record.trace.clone(),
        published: published.collect(),
        origin: record.definition.origin.name().into(),
    }
}

pub fn listed(listed: &Listed) -> pb::LibraryEntry {
    let origin = match listed.is_repositorys {
        true => Origin::Repository,
        false => Origin::User,
    };
    let argv = listed.entry.command.iter().flat_map(Words::argv);
    pb::LibraryEntry {
        name: listed.entry.name.clone(),
        argv: argv.map(Vec::from).collect(),
        enabled: listed.entry.enabled,
        origin: origin.name().into(),
        trusted: listed.is_trusted,
    }
}
