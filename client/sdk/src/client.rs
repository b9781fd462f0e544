//! The connection, and what all calls have in common.

use std::{
    future::ready,
    sync::{Arc, Mutex, PoisonError},
};

use hyper_util::rt::TokioIo;
use tokio::{
    io::{BufWriter, DuplexStream},
    net::UnixStream,
};
use tonic::{
    Response, Status, Streaming,
    transport::{Channel, Endpoint},
};

use crate::{
    Error, Options, Result, VersionMismatch, launch,
    options::Target,
    socket::{dial_service, dial_until_greeted},
};

/// HTTP/2's 64 KiB window and 16 KiB frames would throttle a step's output.
const STREAM_WINDOW: u32 = 2 << 20;
const CONNECTION_WINDOW: u32 = 16 << 20;
const FRAME: u32 = 1 << 20;
const HANDSHAKE: usize = 128;

/// A connection to the daemon, which clones share. If it breaks, the next call connects anew.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) channel: Channel,
    versions: Arc<Versions>,
}

#[derive(Debug)]
struct Versions {
    client: String,
    daemon: Mutex<Option<String>>,
}

impl Client {
    /// Connects to `$BELAY_SOCKET`, else to the daemon in `$BELAY_HOME`, else to the system
    /// service, else to the daemon in the XDG directories. A per-user daemon starts on demand.
    pub async fn connect() -> Result<Self> {
        Self::connect_with(Options::default()).await
    }

    pub async fn connect_with(options: Options) -> Result<Self> {
        let target = options.target()?;
        // Made here, not in the connector, so that its errors keep their type.
        let mut first = Some(reach(&target, &options).await?);
        let version = options.version.clone();
        let connector = tower::service_fn(move |_| {
            let (first, target, options) = (first.take(), target.clone(), options.clone());
            async move {
                let stream = match first {
                    Some(stream) => stream,
                    None => reach(&target, &options).await?,
                };
                // The preface then goes out with the settings, and the daemon is woken once for both.
                Ok::<_, Error>(TokioIo::new(BufWriter::with_capacity(HANDSHAKE, stream)))
            }
        });
        let channel = endpoint().connect_with_connector_lazy(connector);
        Ok(Self::on(channel, version))
    }

    /// A client of whatever speaks the API at the other end of the streams that `dial` makes.
    pub fn through(dial: impl Fn() -> DuplexStream + Send + 'static) -> Self {
        let connector = tower::service_fn(move |_| ready(Ok::<_, Error>(TokioIo::new(dial()))));
        let channel = endpoint().connect_with_connector_lazy(connector);
        Self::on(channel, belay_proto::VERSION.into())
    }

    fn on(channel: Channel, version: String) -> Self {
        let versions = Arc::new(Versions {
            client: version,
            daemon: Mutex::default(),
        });
        Self { channel, versions }
    }

    /// Whether the newest response came from a daemon of another version.
    pub fn version_mismatch(&self) -> Option<VersionMismatch> {
        let daemon = self
            .versions
            .daemon
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()?;
        let client = self.versions.client.clone();
        (daemon != client).then_some(VersionMismatch { client, daemon })
    }

    /// The channel, for services that this crate does not wrap, such as health and reflection.
    pub fn channel(&self) -> Channel {
        self.channel.clone()
    }

    pub(crate) fn answer<T>(&self, outcome: Result<Response<T>, Status>) -> Result<T> {
        let headers = outcome
            .as_ref()
            .map_or_else(Status::metadata, Response::metadata);
        if let Some(version) = headers.get(belay_proto::VERSION_HEADER) {
            *self
                .versions
                .daemon
                .lock()
                .unwrap_or_else(PoisonError::into_inner) =
                Some(String::from_utf8_lossy(version.as_encoded_bytes()).into_owned());
        }
        outcome
            .map(Response::into_inner)
            .map_err(|status| Error::from_status(status, self.version_mismatch()))
    }
}

fn endpoint() -> Endpoint {
    Endpoint::from_static("http://localhost")
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(FRAME)
}

async fn reach(target: &Target, options: &Options) -> Result<UnixStream> {
    let locations = match target {
        Target::Socket(socket) => return dial_service(socket).await,
        Target::PerUser(locations) => locations,
    };
    match dial_until_greeted(&locations.socket()).await {
        // With a state directory that cannot be used, the daemon explains better than `connect`.
        Err(Error::NotRunning { .. } | Error::Connect { .. }) if options.start => {
            launch::start(&options.program(), locations).await
        }
        outcome => outcome,
    }
}

/// The responses of a streaming call. Dropping it cancels the call.
#[derive(Debug)]
pub struct Responses<M, T> {
    stream: Streaming<M>,
    unwrap: fn(M) -> Option<T>,
}

impl<M, T> Responses<M, T> {
    pub(crate) fn new(stream: Streaming<M>, unwrap: fn(M) -> Option<T>) -> Self {
        Self { stream, unwrap }
    }

    /// The next response, or `None` at the end. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<T>> {
        let failed = |status| Error::from_status(status, None);
        while let Some(message) = self.stream.message().await.map_err(failed)? {
            // A newer daemon may send kinds of response that this client does not know.
            if let Some(response) = (self.unwrap)(message) {
                return Ok(Some(response));
            }
        }
        Ok(None)
    }

    /// All remaining responses.
    pub async fn collect(mut self) -> Result<Vec<T>> {
        let mut all = Vec::new();
        while let Some(response) = self.next().await? {
            all.push(response);
        }
        Ok(all)
    }
}

#[cfg(test)]
mod tests {
    use tokio::{io::AsyncWriteExt, net::UnixListener};
    use tokio_stream::{StreamExt, wrappers::UnixListenerStream};
    use tonic::{Code, service::Routes, transport::Server};

    use super::*;

    /// A client of whatever `serve` does with a listener. The socket's name is then gone.
    async fn connected<F>(serve: impl FnOnce(UnixListener) -> F) -> Client
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let dir = tempfile::tempdir().unwrap();
        let socket = dir.path().join("s");
        tokio::spawn(serve(UnixListener::bind(&socket).unwrap()));
        let options = Options {
            socket: Some(socket),
            version: "2.0.0".into(),
            ..Options::default()
        };
        Client::connect_with(options).await.unwrap()
    }

    async fn greet_and_hang_up(listener: UnixListener) {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.write_all(&[0]).await.unwrap();
    }

    #[tokio::test]
    async fn a_call_uses_the_connection_that_was_checked() {
        let no_services = Server::builder().add_routes(Routes::default());
        // The first connection is dropped, as by a daemon that is stopping.
        let client = connected(|listener| {
            no_services.serve_with_incoming(UnixListenerStream::new(listener).skip(1))
        })
        .await;
        let error = client.status().await.unwrap_err();
        assert!(
            matches!(
                error,
                Error::Daemon {
                    code: Code::Unimplemented,
                    ..
                }
            ),
            "{error:?}"
        );
    }

    #[tokio::test]
    async fn a_peer_that_hangs_up_is_a_lost_connection() {
        let client = connected(greet_and_hang_up).await;
        let error = client.status().await.unwrap_err();
        assert!(matches!(error, Error::Disconnected(_)), "{error:?}");
    }

    #[tokio::test]
    async fn the_version_header_is_compared() {
        let client = connected(greet_and_hang_up).await;
        for (daemon, differs) in [("1.0.0", true), ("2.0.0", false)] {
            let mut response = Response::new(());
            response
                .metadata_mut()
                .insert(belay_proto::VERSION_HEADER, daemon.parse().unwrap());
            client.answer(Ok(response)).unwrap();
            assert_eq!(client.version_mismatch().is_some(), differs);
        }
    }
}
