//! An HTTP client with the system's roots and the caller's proxy.

use std::{net::IpAddr, sync::Arc, time::Duration};

use ureq::{
    Agent, Proxy,
    config::RedirectAuthHeaders,
    http::Uri,
    tls::{Certificate, RootCerts, TlsConfig},
};

use crate::Error;

/// It follows no redirect, and takes no status for an error.
pub fn agent(url: &str, timeout: Option<Duration>) -> Agent {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots.iter().map(|it| Certificate::from_der(it).to_owned());
    #[allow(deprecated, reason = "ring is what the proxy is built with")]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::from(roots));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .proxy(Proxy::try_from_env().filter(|_| !is_loopback(&host(url))))
        .user_agent(concat!("belay/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .redirect_auth_headers(RedirectAuthHeaders::Never)
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_global(timeout);
    config.build().into()
}

/// All of a URL that a message may show: its path or query could hold a key.
pub fn host(url: &str) -> String {
    let uri = url.parse::<Uri>().unwrap_or_default();
    uri.host().unwrap_or("the server").into()
}

pub fn unreachable(url: &str) -> impl FnOnce(ureq::Error) -> Error {
    let host = host(url);
    |cause| Error::Unreachable { host, cause }
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|it| it.is_loopback())
}
