//! Where requests, and with them the token, may go.

use std::net::IpAddr;

use http::Uri;

use crate::ConfigError;

/// A base URL that is either encrypted or on this machine.
#[derive(Debug)]
pub(crate) struct Endpoint(Uri);

impl Endpoint {
    pub(crate) fn parse(text: &str) -> Result<Self, ConfigError> {
        let uri: Uri = text.trim().parse().map_err(|_| ConfigError::Endpoint)?;
        let host = uri.host().filter(|host| !host.is_empty()).ok_or(ConfigError::Endpoint)?;
        if text.contains(['@', '?', '#']) {
            return Err(ConfigError::Endpoint);
        }
        match uri.scheme_str() {
            Some("http") if !is_loopback(host) => Err(ConfigError::Unencrypted(host.to_owned())),
            Some("http" | "https") => Ok(Self(uri)),
            _ => Err(ConfigError::Endpoint),
        }
    }

    pub(crate) fn uri(&self) -> &Uri {
        &self.0
    }

    pub(crate) fn is_encrypted(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.0.host().is_some_and(is_loopback)
    }

    pub(crate) fn join(&self, path_and_query: &str) -> String {
        format!("{}{path_and_query}", self.0.to_string().trim_end_matches('/'))
    }
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn plain_http_is_for_loopback_only() {
        for host in ["127.0.0.1:80", "127.8.0.1", "[::1]:80", "LocalHost"] {
            assert!(Endpoint::parse(&format!("http://{host}/v1")).unwrap().is_loopback());
        }
        for host in ["api.invalid", "127.0.0.1.invalid", "localhost.invalid", "192.0.2.1"] {
            let error = Endpoint::parse(&format!("http://{host}/v1")).unwrap_err();
            assert!(matches!(error, ConfigError::Unencrypted(_)), "{host}");
        }
    }

    #[test]
    fn only_plain_urls_are_endpoints() {
        for text in ["", "/v1", "a.invalid", "ftp://a/", "https://u:p@a/v1", "https://a/v1?b"] {
            assert!(matches!(Endpoint::parse(text), Err(ConfigError::Endpoint)), "{text}");
        }
    }

    #[test]
    fn a_trailing_slash_makes_no_difference() {
        let endpoint = Endpoint::parse("https://api.invalid/v1/").unwrap();
        assert_eq!(endpoint.join("/servers"), "https://api.invalid/v1/servers");
    }

    proptest! {
        #![proptest_config(Config {
            cases: 500,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn a_host_that_only_resembles_loopback_is_refused_without_encryption(
            before in "([a1é]{1,2}[.@]?)?",
            host in r"localhost|127\.0\.0\.1",
            after in r"(\.invalid|@a\.invalid|[aé])?",
            rest in "(:80)?(/v1|/localhost)?",
        ) {
            let parsed = Endpoint::parse(&format!("http://{before}{host}{after}{rest}"));
            prop_assert_eq!(parsed.is_ok(), before.is_empty() && after.is_empty());
        }
    }
}
