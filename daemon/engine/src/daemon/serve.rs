//! Serving gRPC until told to stop.

use std::{io, sync::Arc, time::Duration};

#[cfg(target_os = "linux")]
use belay_monitor::systemd;
use belay_proto::{VERSION, VERSION_HEADER};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::{oneshot, watch},
};
use tonic::{
    body::Body,
    codegen::http::{HeaderValue, Response},
    service::{InterceptorLayer, interceptor::ResponseBody},
    transport::Server,
};
use tonic_health::ServingStatus;
use tower::{layer::layer_fn, util::MapResponseLayer};

use super::incoming::Source;
use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    service::{Redacting, Service, actor},
};

/// How long a step gets to end by itself, how long it then gets to be recorded, and how long
/// clients get to read their last replies.
const GRACE: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(20);
const LINGER: Duration = Duration::from_secs(1);

/// Every running step takes one of these threads.
const THREAD_LIMIT: usize = 2048;
const WINDOW: u32 = 4 << 20;

/// `ready` is called once nothing is left that could fail to start.
pub(super) fn serve(
    engine: &Arc<Engine>,
    source: Source,
    ready: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let failed = |error| Error::io::<io::Error>("serve", &engine.socket)(error);
    crate::board::Boards::attach(engine);
    #[cfg(target_os = "linux")]
    crate::proc::Supervisor::restore(engine);
    let owns_socket = matches!(source, Source::Bound(_));
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime
        .enable_all()
        .max_blocking_threads(THREAD_LIMIT)
        // A thread ends after ten seconds without work.
        .on_thread_stop(belay_sys::heap::trim)
        .build()
        .map_err(failed)?;
    let served = runtime.block_on(async {
        let service = Service {
            engine: engine.clone(),
            stop: watch::Sender::new(false),
        };
        let stopping = stop_requested(&service).map_err(failed)?;
        if let Err(error) = super::watch::start(service.clone()) {
            tracing::warn!(
                "cannot watch the configuration, so a change shows at the next request: {error}"
            );
        }
        let (drained, when_drained) = oneshot::channel();
        let server = tokio::spawn(
            server(&service, source, when_drained)
                .await
                .map_err(failed)?,
        );
        ready()?;
        tracing::info!(
            "belayd {VERSION} is listening on {}",
            engine.socket.display()
        );
        #[cfg(target_os = "linux")]
        systemd::ready();
        #[cfg(target_os = "linux")]
        if let Some(interval) = systemd::watchdog_interval() {
            tokio::spawn(feed_watchdog(interval));
        }

        stopping.await;
        service.stop.send_replace(true);
        #[cfg(target_os = "linux")]
        systemd::stopping();
        let engine = engine.clone();
        let _ = tokio::task::spawn_blocking(move || wind_down(&engine, owns_socket)).await;
        let _ = drained.send(());
        let _ = tokio::time::timeout(LINGER, server).await;
        Ok(())
    });
    runtime.shutdown_background();
    served
}

#[cfg(target_os = "linux")]
async fn feed_watchdog(interval: Duration) {
    loop {
        systemd::alive();
        tokio::time::sleep(interval).await;
    }
}

fn stop_requested(service: &Service) -> io::Result<impl Future<Output = ()> + use<>> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let (mut hangup, mut asked, engine) = (
        signal(SignalKind::hangup())?,
        service.stop.subscribe(),
        service.engine.clone(),
    );
    Ok(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => return,
                _ = interrupt.recv() => return,
                _ = asked.changed() => return,
                _ = hangup.recv() => {}
            }
            #[cfg(target_os = "linux")]
            systemd::reloading(|| engine.reload_config());
            #[cfg(target_os = "macos")]
            engine.reload_config();
        }
    })
}

async fn server(
    service: &Service,
    source: Source,
    drained: oneshot::Receiver<()>,
) -> io::Result<impl Future<Output = ()> + use<>> {
    let (health, health_service) = tonic_health::server::health_reporter();
    for name in belay_proto::SERVICES {
        health
            .set_service_status(name, ServingStatus::Serving)
            .await;
    }
    let mut routes = service.routes();
    super::reflection::add_to(routes.add_service(health_service));

    let incoming = source.connections(service.stop.clone())?;
    let server = Server::builder();
    #[cfg(target_os = "linux")]
    let server = match &service.engine.monitor {
        Some(monitor) => server.max_concurrent_streams(monitor.setup.requests_per_connection),
        None => server,
    };
    let engine = service.engine.clone();
    let router = server
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(WINDOW)
        .layer(MapResponseLayer::new(
            |mut response: Response<ResponseBody<Body>>| {
                response
                    .headers_mut()
                    .insert(VERSION_HEADER, HeaderValue::from_static(VERSION));
                response
            },
        ))
        .layer(InterceptorLayer::new(|request| {
            actor(&request).map(|_| request)
        }))
        .layer(layer_fn(move |inner| Redacting {
            engine: engine.clone(),
            inner,
        }))
        .add_routes(routes.routes());
    Ok(async move {
        let drained = async { drop(drained.await) };
        if let Err(error) = router.serve_with_incoming_shutdown(incoming, drained).await {
            tracing::error!("the server failed: {error}");
        }
        drop(health);
    })
}

/// Ends the running steps, and leaves nothing for the next daemon to recover.
fn wind_down(engine: &Engine, owns_socket: bool) {
    // Gone first, so that a new client waits for the lock and then starts a new daemon.
    if owns_socket && !engine.journal.is_deleted() {
        let _ = std::fs::remove_file(engine.locations.socket());
    }
    #[cfg(target_os = "linux")]
    engine.fleet.shut_down();
    #[cfg(target_os = "linux")]
    engine.processes.shut_down();
    engine.activity.stop(GRACE, PATIENCE);
    engine.audit_or_log(Actor::daemon().event(super::STOPPED), None);
    if let Err(error) = engine.journal.checkpoint() {
        tracing::error!("cannot empty the journal, which the next daemon will do: {error}");
    }
}
