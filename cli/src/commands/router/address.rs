//! Network addresses, as users write them.

use std::net::{SocketAddr, ToSocketAddrs};

use memory_introspect::ErrorKind;
use tokio_tungstenite::tungstenite::http::Uri;

use crate::failure::{Failure, Outcome};

/// `HOST:PORT`. With no host it is on loopback, and `*` is every interface.
pub fn tcp(text: &str) -> Outcome<SocketAddr> {
    let bare = text.strip_prefix("tcp://").unwrap_or(text);
    let (host, port) = bare.rsplit_once(':').unwrap_or(("", bare));
    let port = port.parse().map_err(|_| {
        Failure::usage(format!(
            "{text} has no valid port. Write it as 127.0.0.1:9000."
        ))
    })?;
    resolve(host, port)
}

/// `ws://HOST:PORT/PATH`, as its address and its path.
pub fn websocket(text: &str) -> Outcome<(SocketAddr, String)> {
    let url: Uri = text.parse().unwrap_or_default();
    match (url.scheme_str(), url.host(), url.port_u16()) {
        (Some("ws" | "http"), Some(host), Some(port)) => {
            Ok((resolve(host, port)?, url.path().to_owned()))
        }
        (Some("wss" | "https"), ..) => Err(Failure::new(
            ErrorKind::Unsupported,
            "The router has no TLS. Use ws:// on loopback, behind a TLS proxy if the page needs one.",
        )),
        _ => Err(Failure::usage(format!(
            "{text} is not a WebSocket address. Write it as ws://127.0.0.1:8088/diagnostics."
        ))),
    }
}

fn resolve(host: &str, port: u16) -> Outcome<SocketAddr> {
    let name = match host.trim_matches(['[', ']']) {
        "" => "127.0.0.1",
        "*" => "0.0.0.0",
        name => name,
    };
    let found = (name, port).to_socket_addrs().into_iter().flatten();
    // Emulators and port forwarders speak IPv4.
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| {
        Failure::usage(format!(
            "Cannot find the host {host}. Give an IP address, such as 127.0.0.1."
        ))
    })
}

/// The warning that listening at `address` calls for.
pub fn exposure(address: SocketAddr) -> Option<String> {
    (!address.ip().to_canonical().is_loopback()).then(|| {
        format!(
            "{address} is not a loopback address. The diagnostics protocol has no authentication \
             or encryption: whoever reaches this port can pose as the app, and the network can \
             read and change what passes. Use it only on a network that you trust."
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_on_loopback_unless_it_names_another_host() {
        for (text, meant, is_exposed) in [
            ("9000", "127.0.0.1:9000", false),
            (":9000", "127.0.0.1:9000", false),
            ("[::1]:9000", "[::1]:9000", false),
            ("tcp://127.0.0.2:1", "127.0.0.2:1", false),
            ("*:9000", "0.0.0.0:9000", true),
            ("[::]:9000", "[::]:9000", true),
            ("192.0.2.1:9000", "192.0.2.1:9000", true),
        ] {
            let address = tcp(text).unwrap();
            assert_eq!(address.to_string(), meant);
            assert_eq!(exposure(address).is_some(), is_exposed, "{text}");
        }
        for text in ["", "127.0.0.1", "127.0.0.1:65536"] {
            assert!(tcp(text).is_err(), "{text}");
        }
    }
}
