//! The addresses of servers.

use std::ffi::OsStr;
use std::fmt;
use std::net::Ipv6Addr;

const DEFAULT_PORT: u16 = 10998;
const MAX_SERVERS: usize = 64;

/// Where a server is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    /// Its name or address.
    pub host: String,
    /// Its port.
    pub port: u16,
    /// Whether to use TLS, or nothing for everywhere but on loopback.
    pub tls: Option<bool>,
}

impl fmt::Display for Remote {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') {
            write!(out, "[{host}]:{port}")
        } else {
            write!(out, "{host}:{port}")
        }
    }
}

/// Servers parted by commas or spaces, without repeats.
pub(crate) fn list(value: &OsStr) -> Result<Vec<Remote>, String> {
    let mut remotes = Vec::new();
    let text = value.to_string_lossy().to_lowercase();
    for word in text.split([',', ' ', '\t']).filter(|word| !word.is_empty()) {
        let remote = parse(word).filter(|_| remotes.len() < MAX_SERVERS).ok_or_else(|| {
            format!("up to {MAX_SERVERS} of [tcp:// or tls://]HOST[:PORT], with commas between")
        })?;
        if !remotes.contains(&remote) {
            remotes.push(remote);
        }
    }
    Ok(remotes)
}

fn parse(word: &str) -> Option<Remote> {
    let (tls, rest) = match word.split_once("://") {
        None => (None, word),
        Some((scheme @ ("tcp" | "tls"), rest)) => (Some(scheme == "tls"), rest),
        Some(_) => return None,
    };
    let bare = |host: &str| host.trim_start_matches('[').trim_end_matches(']').to_owned();
    let (host, port) = match rest.rsplit_once(':') {
        Some((host, port)) if bare(rest).parse::<Ipv6Addr>().is_err() => (host, port.parse().ok()?),
        _ => (rest, DEFAULT_PORT),
    };
    let host = bare(host);
    let plain = host.chars().all(|c| c.is_alphanumeric() || ".-_:%".contains(c));
    (plain && !host.is_empty() && port != 0).then_some(Remote { host, port, tls })
}

#[test]
fn addresses_are_read_as_people_write_them() {
    let read = |text: &str| list(text.as_ref()).ok().map(|all| all[0].to_string());
    assert_eq!(read("Box, box").unwrap(), "box:10998");
    assert_eq!(read("TLS://10.0.0.1:7").unwrap(), "10.0.0.1:7");
    assert_eq!([read("::1").unwrap(), read("[::1]:7").unwrap()], ["[::1]:10998", "[::1]:7"]);
    for wrong in ["box:", ":7", "box:0", "box:70000", "ftp://box", "box/0"] {
        assert_eq!(read(wrong), None, "{wrong}");
    }
}
