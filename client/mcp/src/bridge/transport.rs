//! HTTP requests to one server.
//!
//! Each has a connection of its own. Closing it is how a call is cancelled, and a call that met a
//! stale connection could not safely be sent again. The sandbox leads connections to Belay's proxy.

use std::{cell::OnceCell, env, io, path::PathBuf, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, ServerName, pem::PemObject},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::TlsConnector;

use super::{Endpoint, Error, MAX_MESSAGE};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;
const BUNDLES: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
];

pub struct Transport {
    pub endpoint: Endpoint,
    /// Sent with every request.
    headers: HeaderMap,
    tls: OnceCell<TlsConnector>,
}

/// Dropping it closes its connection.
pub struct Reply {
    response: Response<Incoming>,
    _connection: JoinSet<hyper::Result<()>>,
}

impl Transport {
    pub fn new(endpoint: Endpoint, headers: HeaderMap) -> Self {
        Self {
            endpoint,
            headers,
            tls: OnceCell::new(),
        }
    }

    pub async fn send(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Reply, Error> {
        let mut path = self.endpoint.path.clone();
        for _ in 0..=MAX_REDIRECTS {
            let request = Request::builder().method(&method).uri(&path);
            let mut request = (request.header(header::HOST, self.endpoint.host_header()))
                .header(header::USER_AGENT, format!("belay/{}", belay_sdk::VERSION))
                .body(Full::new(body.clone()))
                .map_err(|_| Error::Redirect)?;
            request.headers_mut().extend(self.headers.clone());
            request.headers_mut().extend(headers.clone());
            let reply = self.exchange(request).await?;
            if !reply.status().is_redirection() {
                return Ok(reply);
            }
            // The others turn a POST into a GET, or say that it has been carried out.
            let keeps_method =
                matches!(reply.status().as_u16(), 307 | 308) || method == Method::GET;
            let location = reply.header("location").filter(|_| keeps_method);
            path = (location.and_then(|it| self.endpoint.redirect(&path, it)))
                .ok_or(Error::Redirect)?;
        }
        Err(Error::Redirect)
    }

    async fn exchange(&self, request: Request<Full<Bytes>>) -> Result<Reply, Error> {
        let connecting = async { timeout(CONNECT_TIMEOUT, self.connect()).await? };
        let stream = connecting.await.map_err(Error::Connect)?;
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        let mut driver = JoinSet::new();
        driver.spawn_local(connection);
        Ok(Reply {
            response: sender.send_request(request).await?,
            _connection: driver,
        })
    }

    async fn connect(&self) -> io::Result<Box<dyn Stream>> {
        let host = self.endpoint.bare_host();
        let stream = TcpStream::connect((host, self.endpoint.port)).await?;
        stream.set_nodelay(true)?;
        if !self.endpoint.is_tls {
            return Ok(Box::new(stream));
        }
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let connector = match self.tls.get() {
            Some(connector) => connector,
            None => connector().map(|it| self.tls.get_or_init(|| it))?,
        };
        Ok(Box::new(connector.connect(name, stream).await?))
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

fn connector() -> io::Result<TlsConnector> {
    let named = env::var_os("SSL_CERT_FILE").map(PathBuf::from);
    let mut bundles = named.into_iter().chain(BUNDLES.map(PathBuf::from));
    let certificates = (bundles.find_map(|it| CertificateDer::pem_file_iter(it).ok()))
        .ok_or_else(|| io::Error::other("this machine has no bundle of root certificates"))?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates.flatten());
    #[allow(
        deprecated,
        reason = "the proxy uses it too, and aws-lc-rs is a far larger C build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let versions =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = (versions
        .map_err(io::Error::other)?
        .with_root_certificates(roots))
    .with_no_client_auth();
    Ok(Arc::new(config).into())
}

impl Reply {
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    pub fn is_stream(&self) -> bool {
        let kind = self
            .header("content-type")
            .and_then(|it| it.split(';').next());
        kind.is_some_and(|it| it.trim().eq_ignore_ascii_case("text/event-stream"))
    }

    /// A broken connection is an end like any other: many servers close without TLS's `close_notify`,
    /// and JSON shows by itself whether it is whole.
    pub async fn piece(&mut self) -> Option<Bytes> {
        let frame = self.response.body_mut().frame().await?.ok()?;
        Some(frame.into_data().unwrap_or_default())
    }

    pub async fn whole(&mut self) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        while let Some(piece) = self.piece().await {
            if body.len() + piece.len() > MAX_MESSAGE {
                return Err(Error::TooLong);
            }
            body.extend_from_slice(&piece);
        }
        Ok(body)
    }
}
