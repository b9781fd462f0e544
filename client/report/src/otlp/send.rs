//! OTLP over HTTP, set up by OpenTelemetry's own variables.

use std::{
    hash::{BuildHasher, RandomState},
    net::IpAddr,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceResponse, trace::v1::Span,
};
use percent_encoding::percent_decode_str;
use prost::Message;
use ureq::{
    Agent, Proxy,
    http::{HeaderName, HeaderValue, Uri},
    tls::{Certificate, RootCerts, TlsConfig},
};

use super::span::request;

const BATCH: usize = 512;
const PROTOBUF: &str = "application/x-protobuf";
const RETRYABLE: [u16; 4] = [429, 502, 503, 504];
const DEFAULT_TIMEOUT_MS: u32 = 10_000;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const REPLY_LIMIT: u64 = 1 << 20;

pub struct Exporter {
    url: Uri,
    headers: Vec<(HeaderName, HeaderValue)>,
    /// For one batch, with its retries.
    timeout: Duration,
    agent: Agent,
}

/// None quotes a header or a URL's path, which could hold a key.
#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error("{0}")]
    Setting(&'static str),
    #[error("sending to {host} failed after {sent} spans: {why}")]
    Failed {
        host: String,
        sent: usize,
        why: String,
    },
}

/// `google.rpc.Status`, the body of a failure.
#[derive(Message)]
struct Failure {
    #[prost(string, tag = "2")]
    message: String,
}

struct Setback {
    why: String,
    /// `None` if trying again would not help. Otherwise, how long the server asks to be left alone.
    retry: Option<Duration>,
}

impl Exporter {
    /// `base` takes the place of `OTEL_EXPORTER_OTLP_ENDPOINT`. `None` if nothing names an endpoint.
    pub fn new(
        base: Option<&str>,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, SendError> {
        let variable = |name: &str| {
            variable(&format!("OTEL_EXPORTER_OTLP_{name}")).filter(|it| !it.trim().is_empty())
        };
        let setting = |name: &str| variable(&format!("TRACES_{name}")).or_else(|| variable(name));
        let beneath = |base: &str| format!("{}/v1/traces", base.trim().trim_end_matches('/'));
        let url = base.map(|it| beneath(it.trim_end_matches("/v1/traces")));
        let url = url.or_else(|| variable("TRACES_ENDPOINT"));
        let Some(url) = url.or_else(|| variable("ENDPOINT").map(|it| beneath(&it))) else {
            return Ok(None);
        };
        let url = (url.trim().parse::<Uri>().ok())
            .filter(|it| matches!(it.scheme_str(), Some("http" | "https")))
            .ok_or(SendError::Setting(
                "the endpoint is not an http or https URL",
            ))?;
        if base.is_none()
            && setting("PROTOCOL").is_some_and(|it| it.trim().eq_ignore_ascii_case("grpc"))
        {
            return Err(SendError::Setting(
                "OTEL_EXPORTER_OTLP_PROTOCOL is grpc, and Belay sends OTLP only over HTTP",
            ));
        }
        let headers = setting("HEADERS").unwrap_or_default();
        let headers = headers
            .split(',')
            .filter(|it| !it.trim().is_empty())
            .map(header);
        let timeout =
            setting("TIMEOUT").map_or(Some(DEFAULT_TIMEOUT_MS), |it| it.trim().parse().ok());
        let timeout = timeout.ok_or(SendError::Setting(
            "OTEL_EXPORTER_OTLP_TIMEOUT is not a number of milliseconds",
        ))?;
        Ok(Some(Self {
            headers: (headers.collect::<Option<_>>()).ok_or(SendError::Setting(
                "OTEL_EXPORTER_OTLP_HEADERS is not a list of NAME=VALUE",
            ))?,
            // The standard takes 0 for no limit.
            timeout: Duration::from_millis(if timeout == 0 { u32::MAX } else { timeout }.into()),
            agent: agent(&url, setting("CERTIFICATE"))?,
            url,
        }))
    }

    pub fn host(&self) -> &str {
        self.url.host().unwrap_or_default()
    }

    /// Returns the receiver's warnings. It is an error if any span was rejected.
    pub fn send(&self, service: &str, spans: &[Span]) -> Result<Vec<String>, SendError> {
        let mut warnings = Vec::new();
        for (index, batch) in spans.chunks(BATCH).enumerate() {
            let warning = self.persist(&request(service, batch).encode_to_vec());
            warnings.extend(warning.map_err(|why| SendError::Failed {
                host: self.host().into(),
                sent: index * BATCH,
                why,
            })?);
        }
        warnings.dedup();
        Ok(warnings)
    }

    fn persist(&self, body: &[u8]) -> Result<Option<String>, String> {
        let (deadline, mut pause) = (Instant::now() + self.timeout, FIRST_PAUSE);
        loop {
            let Setback { why, retry } =
                match self.post(body, deadline.saturating_duration_since(Instant::now())) {
                    Ok(warning) => return Ok(warning),
                    Err(setback) => setback,
                };
            let jitter = 0.75 + (RandomState::new().hash_one(0) % 500) as f64 / 1000.0;
            match retry.map(|asked| asked.max(pause.mul_f64(jitter))) {
                Some(wait) if wait < deadline.saturating_duration_since(Instant::now()) => {
                    thread::sleep(wait)
                }
                _ => return Err(why),
            }
            pause *= 2;
        }
    }

    fn post(&self, body: &[u8], timeout: Duration) -> Result<Option<String>, Setback> {
        let post = self
            .agent
            .post(&self.url)
            .config()
            .timeout_global(Some(timeout))
            .build();
        let post = (self.headers.iter()).fold(post, |post, (name, value)| post.header(name, value));
        let mut response = post
            .content_type(PROTOBUF)
            .send(body)
            .map_err(|error| Setback {
                retry: (!is_about_tls(&error)).then_some(Duration::ZERO),
                why: error.to_string(),
            })?;
        let reply = (response
            .body_mut()
            .with_config()
            .limit(REPLY_LIMIT)
            .read_to_vec())
        .unwrap_or_default();
        let (status, after) = (response.status(), response.headers().get("retry-after"));
        if !status.is_success() {
            let seconds = after.and_then(|it| it.to_str().ok()?.trim().parse().ok());
            let message = Failure::decode(&*reply).unwrap_or_default().message;
            return Err(Setback {
                why: format!("HTTP {status} {message:.200}").trim_end().into(),
                retry: RETRYABLE
                    .contains(&status.as_u16())
                    .then(|| Duration::from_secs(seconds.unwrap_or(0))),
            });
        }
        let fatal = |why| Err(Setback { why, retry: None });
        // A web page answers 200 as well. Some receivers answer in JSON, whatever they were sent.
        let partial = match ExportTraceServiceResponse::decode(&*reply)
            .or_else(|_| serde_json::from_slice(&reply))
        {
            Ok(response) => response.partial_success.unwrap_or_default(),
            Err(_) => return fatal("its answer is not OTLP".into()),
        };
        match partial.rejected_spans {
            ..=0 => Ok(Some(format!("{:.200}", partial.error_message)).filter(|it| !it.is_empty())),
            count => fatal(format!(
                "it rejected {count} of a batch: {:.200}",
                partial.error_message
            )),
        }
    }
}

fn is_about_tls(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::Io(error) => error.get_ref().is_some_and(|it| it.is::<rustls::Error>()),
        other => matches!(other, ureq::Error::Tls(_) | ureq::Error::Rustls(_)),
    }
}

fn header(pair: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = pair.split_once('=')?;
    let value = HeaderValue::from_bytes(&Vec::from_iter(percent_decode_str(value.trim()))).ok()?;
    Some((name.trim().parse().ok()?, value))
}

fn agent(url: &Uri, certificate: Option<String>) -> Result<Agent, SendError> {
    let roots = match certificate.as_deref().map(AsRef::as_ref) {
        _ if url.scheme_str() == Some("http") => Vec::new(),
        None => rustls_native_certs::load_native_certs().certs,
        file => Some(rustls_native_certs::load_certs_from_paths(file, None).certs)
            .filter(|it| !it.is_empty())
            .ok_or(SendError::Setting(
                "OTEL_EXPORTER_OTLP_CERTIFICATE names no file of certificates",
            ))?,
    };
    let roots = roots.iter().map(|it| Certificate::from_der(it).to_owned());
    #[allow(deprecated, reason = "ring is what the proxy is built with")]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::from(roots));
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|it| it.is_loopback());
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .proxy(Proxy::try_from_env().filter(|_| !is_local))
        .user_agent(format!("belay/{}", belay_proto::VERSION))
        .http_status_as_error(false)
        .max_redirects(0);
    Ok(config.build().into())
}
