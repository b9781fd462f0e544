//! Where a server is.

use std::{net::IpAddr, str::FromStr};

use http::Uri;

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub is_tls: bool,
    /// In lower case. An IPv6 address has its brackets.
    pub host: String,
    pub port: u16,
    /// With the query.
    pub(super) path: String,
}

impl FromStr for Endpoint {
    /// It does not quote the URL, which may hold a key.
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "a URL is written as in https://example.com/mcp";
        let uri: Uri = url.trim().parse().map_err(|_| FORM)?;
        let is_tls = match uri.scheme_str() {
            Some("https") => true,
            Some("http") => false,
            _ => return Err(FORM),
        };
        let authority = uri.authority().ok_or(FORM)?;
        if authority.as_str().contains('@') {
            return Err("the URL holds a login, which belongs in an Authorization header");
        }
        let host = authority.host();
        let port = match &authority.as_str()[host.len()..] {
            "" => {
                if is_tls {
                    443
                } else {
                    80
                }
            }
            _ => authority.port_u16().ok_or(FORM)?,
        };
        // The host becomes a grant, where `*` means more than one.
        if host.is_empty() || host.contains('*') {
            return Err(FORM);
        }
        let query = uri.query().map(|it| format!("?{it}")).unwrap_or_default();
        Ok(Self {
            is_tls,
            host: host.to_ascii_lowercase(),
            port,
            path: format!("{}{query}", uri.path()),
        })
    }
}

impl Endpoint {
    /// `HOST:PORT`, as a grant has it.
    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub fn is_loopback(&self) -> bool {
        let address = self.bare_host().parse::<IpAddr>();
        self.host == "localhost" || address.is_ok_and(|it| it.is_loopback())
    }

    pub(super) fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub(super) fn host_header(&self) -> String {
        match (self.is_tls, self.port) {
            (true, 443) | (false, 80) => self.host.clone(),
            _ => self.address(),
        }
    }

    /// The path that a redirect leads to, if it stays with this scheme, host and port.
    pub(super) fn redirect(&self, from: &str, location: &str) -> Option<String> {
        if location.starts_with("//") {
            let scheme = if self.is_tls { "https" } else { "http" };
            return self.redirect(from, &format!("{scheme}:{location}"));
        }
        if location.starts_with('/') {
            return Some(location.into());
        }
        if !location.contains("://") {
            let (directory, _) = from.split('?').next()?.rsplit_once('/')?;
            return Some(format!("{directory}/{location}"));
        }
        let other: Self = location.parse().ok()?;
        (other.is_tls == self.is_tls && other.address() == self.address()).then_some(other.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_names_one_host() {
        let address = |url: &str| url.parse::<Endpoint>().map(|it| it.address()).ok();
        assert_eq!(address("https://A.example").unwrap(), "a.example:443");
        assert_eq!(address("http://[::1]:81/mcp?k=v").unwrap(), "[::1]:81");
        for url in [
            "a.example/mcp",
            "ftp://a/",
            "https://u:p@a/",
            "https://*/",
            "http://a:99999/",
        ] {
            assert_eq!(address(url), None, "{url}");
        }
    }

    #[test]
    fn a_redirect_stays_with_its_origin() {
        let endpoint: Endpoint = "https://a.example/v1/mcp".parse().unwrap();
        let to = |location| endpoint.redirect("/v1/mcp?a=/b", location);
        assert_eq!(to("https://a.example:443/mcp/").unwrap(), "/mcp/");
        assert_eq!(to("mcp/").unwrap(), "/v1/mcp/");
        for location in [
            "http://a.example:443/",
            "//b.example/",
            "https://a.example:8443/",
        ] {
            assert_eq!(to(location), None, "{location}");
        }
    }
}
