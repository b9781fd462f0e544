//! The variables by which programs find the proxy, and trust it.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
};

use belay_sandbox::{CA_BUNDLE, PROXY};
use bstr::ByteSlice;

use crate::run::Invocation;

/// Each is set in both cases. `ALL_PROXY` too is an `http` URL, though the proxy speaks SOCKS5 as
/// well: Python's httpx fails to start on a `socks5` one, unless an extra is installed.
const PROXY_VARIABLES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];

/// The sandbox's own servers. A port that is granted leads out without the proxy's help.
const OWN_HOSTS: &str = "localhost,.localhost,127.0.0.1,127.0.0.0/8,0.0.0.0,::1";

const TRUST_VARIABLES: [&str; 11] = [
    // OpenSSL, and so Python and Ruby; also Go and uv.
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "NPM_CONFIG_CAFILE",
    "DENO_CERT",
    "AWS_CA_BUNDLE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
];

pub(super) fn lead_to_proxy(invocation: &mut Invocation) {
    let system = rustix::system::uname();
    let own = format!("{OWN_HOSTS},{}", system.nodename().to_string_lossy());
    let proxies = PROXY_VARIABLES.map(|name| (name, format!("http://{PROXY}")));
    let mut variables = Vec::new();
    for (name, value) in proxies.into_iter().chain([("NO_PROXY", own)]) {
        variables.extend([(name.to_lowercase(), value.clone()), (name.into(), value)]);
    }
    if invocation.ca_bundle.is_some() {
        variables.extend(TRUST_VARIABLES.map(|name| (name.into(), CA_BUNDLE.into())));
    }
    invocation.set_variables(variables);
}

pub fn pairs(entries: &[OsString]) -> Vec<(OsString, OsString)> {
    let owned = |bytes| OsStr::from_bytes(bytes).to_owned();
    let pairs = entries
        .iter()
        .filter_map(|it| it.as_bytes().split_once_str("="));
    pairs
        .map(|(name, value)| (owned(name), owned(value)))
        .collect()
}
