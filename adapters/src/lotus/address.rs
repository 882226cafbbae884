//! `MINER_API_INFO`: a token, a colon, and a multiaddr or a URL.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use ureq::http::Uri;

/// No message repeats any of the text, since it holds a token.
const EXPECTED: &str = "give TOKEN:ADDRESS, as `lotus-miner auth api-info --perm admin` prints it, with an address such as /ip4/10.0.0.1/tcp/2345/http";

/// Where a miner is, and the token to show it.
#[derive(Clone, PartialEq)]
pub struct ApiInfo {
    pub(super) token: String,
    /// Of its JSON-RPC.
    pub(super) url: Uri,
}

impl FromStr for ApiInfo {
    type Err = &'static str;

    /// It also takes the whole line that Lotus prints, with the variable's name.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().trim_start_matches("MINER_API_INFO=");
        let (token, address) = text
            .trim_matches(['"', '\''])
            .split_once(':')
            .ok_or(EXPECTED)?;
        let is_token = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        let base = if address.starts_with('/') {
            from_multiaddr(address)
        } else {
            from_url(address)
        };
        let url = base.filter(|_| is_token).ok_or(EXPECTED)? + "/rpc/v0";
        let url = url
            .parse::<Uri>()
            .ok()
            .filter(|url| url.host().is_some_and(|host| !host.is_empty()));
        Ok(Self {
            token: token.into(),
            url: url.ok_or(EXPECTED)?,
        })
    }
}

fn from_multiaddr(address: &str) -> Option<String> {
    let parts: Vec<_> = address.split('/').collect();
    let ["", network, host, "tcp", port, layers @ ..] = &parts[..] else {
        return None;
    };
    let host = match *network {
        "ip4" => host.parse::<Ipv4Addr>().ok()?.to_string(),
        "ip6" => format!("[{}]", host.parse::<Ipv6Addr>().ok()?),
        "dns" | "dns4" | "dns6" => host.to_string(),
        _ => return None,
    };
    let has_tls = layers
        .iter()
        .any(|layer| ["tls", "wss", "https"].contains(layer));
    let scheme = if has_tls { "https" } else { "http" };
    Some(format!("{scheme}://{host}:{}", port.parse::<u16>().ok()?))
}

/// The miner serves HTTP wherever it serves WebSockets.
fn from_url(address: &str) -> Option<String> {
    let (scheme, rest) = address.split_once("://")?;
    let scheme = match scheme {
        "http" | "ws" => "http",
        "https" | "wss" => "https",
        _ => return None,
    };
    let rest = rest.trim_end_matches('/').trim_end_matches("/rpc/v0");
    Some(format!("{scheme}://{rest}"))
}

#[cfg(test)]
mod tests {
    use std::net::{IpAddr, SocketAddr};

    use proptest::prelude::*;

    use super::*;

    fn url(text: &str) -> Option<String> {
        Some(text.parse::<ApiInfo>().ok()?.url.to_string())
    }

    #[test]
    fn each_form_that_lotus_takes_is_read() {
        let cases = [
            ("t:/dns/miner/tcp/2345/http", "http://miner:2345/rpc/v0"),
            ("t:/dns4/miner/tcp/443/wss", "https://miner:443/rpc/v0"),
            (
                "MINER_API_INFO=t:/ip6/::1/tcp/1/tls/http\r\n",
                "https://[::1]:1/rpc/v0",
            ),
            ("t:ws://miner:2345/", "http://miner:2345/rpc/v0"),
            ("t:https://host/miner/rpc/v0", "https://host/miner/rpc/v0"),
        ];
        for (text, expected) in cases {
            assert_eq!(url(text).as_deref(), Some(expected));
        }
        for text in [
            "",
            "/ip4/1.2.3.4/tcp/1",
            "http://miner",
            "t:/ip4/miner/tcp/1",
            "t:/unix/a",
            "t:http://",
        ] {
            assert_eq!(url(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_address_and_token_come_through(token in "[A-Za-z0-9._-]{1,200}", ip: IpAddr, port: u16) {
            let network = if ip.is_ipv4() { "ip4" } else { "ip6" };
            let info: ApiInfo = format!("{token}:/{network}/{ip}/tcp/{port}/http").parse().unwrap();
            prop_assert_eq!(info.token, token);
            prop_assert_eq!(info.url.to_string(), format!("http://{}/rpc/v0", SocketAddr::new(ip, port)));
        }

        #[test]
        fn any_text_is_refused_or_gives_an_http_url(text in "t:(/dns/|/ip4/|http://|ws://)?.{0,12}(/tcp/[0-9]{1,6})?") {
            prop_assert!(url(&text).is_none_or(|url| url.starts_with("http")));
        }
    }
}
