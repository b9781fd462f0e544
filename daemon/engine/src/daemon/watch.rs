//! Noticing that the configuration has changed, or that the daemon's own files have gone.

use std::{fs, os::unix::fs::MetadataExt, sync::mpsc, thread, time::Duration};

use notify::{
    Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode::NonRecursive, Watcher,
};

use crate::service::Service;

/// An editor saves a file in several calls. Reading between them would find it empty.
const SETTLING: Duration = Duration::from_millis(50);

/// Where it can be had, a file's closing stands for its writes, or each commit would wake the watcher.
const EVENTS: EventKindMask = match cfg!(target_os = "linux") {
    true => (EventKindMask::CORE.difference(EventKindMask::MODIFY_DATA))
        .union(EventKindMask::ACCESS_CLOSE),
    false => EventKindMask::CORE,
};

/// Without this nothing breaks: every request looks at the configuration's files too.
pub(super) fn start(service: Service) -> notify::Result<()> {
    let locations = service.engine.locations.clone();
    let (changed, changes) = mpsc::sync_channel(1);
    let is_journal = |event: Event| event.paths.iter().all(|path| path.ends_with("journal"));
    let notice = move |event: notify::Result<Event>| {
        if !event.is_ok_and(is_journal) {
            let _ = changed.try_send(());
        }
    };
    let mut watcher = RecommendedWatcher::new(notice, Config::default().with_event_kinds(EVENTS))?;
    watcher.watch(&locations.state_dir, NonRecursive)?;
    let socket = locations.socket();
    let identity = move || fs::metadata(&socket).ok().map(|socket| socket.ino());
    let own = identity();
    thread::Builder::new()
        .name("config".into())
        .spawn(move || {
            loop {
                // Either may not exist yet.
                for dir in [
                    locations.config_dir.clone(),
                    locations.config_dir.join("profiles"),
                ] {
                    let _ = watcher.watch(&dir, NonRecursive);
                }
                if changes.recv().is_err() {
                    return;
                }
                thread::sleep(SETTLING);
                // No client can reach a daemon whose socket was deleted, and it would keep the next one out.
                let is_orphaned = own.is_none() && service.engine.journal.is_deleted();
                if identity() != own || is_orphaned {
                    if service.engine.journal.is_deleted() {
                        // There is nowhere left to record anything. Running steps die with this process.
                        std::process::exit(0);
                    }
                    service.stop.send_replace(true);
                    return;
                }
                service.engine.reload_config();
            }
        })?;
    Ok(())
}
