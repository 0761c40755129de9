//! Whose process is at the other end of a loopback connection.

use std::net::{IpAddr, SocketAddr};
use std::{fs, io};

/// The table is read in pieces, so a line can be missed while other sockets come and go.
const TRIES: usize = 4;

/// The user who owns the socket at `client` that is connected to `server`.
pub(super) fn user(client: SocketAddr, server: SocketAddr) -> io::Result<u32> {
    use io::BufRead;
    let ends = [client, server].map(canonical);
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().cycle().take(2 * TRIES);
    let files = tables.filter_map(|table| fs::File::open(table).ok());
    let mut lines = files.flat_map(|file| io::BufReader::new(file).lines().map_while(Result::ok));
    let user = lines.find_map(|line| owner(&line, ends));
    user.ok_or_else(|| io::Error::other("the client's socket has closed"))
}

fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

/// A socket that its process has closed has no inode, and shows as the superuser's.
fn owner(line: &str, ends: [SocketAddr; 2]) -> Option<u32> {
    let fields: Vec<_> = line.split_whitespace().collect();
    let [_, local, remote, _, _, _, _, user, _, inode, ..] = fields[..] else { return None };
    let open = inode != "0" && [address(local)?, address(remote)?] == ends;
    open.then(|| user.parse().ok())?
}

/// Reads hexadecimal words in the machine's byte order, a colon and a port.
fn address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.split_once(':')?;
    let word = |at| Some(u32::from_str_radix(host.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..host.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let host = match <[u8; 4]>::try_from(bytes) {
        Ok(v4) => IpAddr::from(v4),
        Err(v6) => IpAddr::from(<[u8; 16]>::try_from(v6).ok()?),
    };
    Some(canonical(SocketAddr::new(host, u16::from_str_radix(port, 16).ok()?)))
}

#[test]
fn only_an_open_socket_between_the_two_ends_has_an_owner() {
    let ends = ["127.0.0.1:40000", "127.0.0.1:10998"].map(|end| end.parse().unwrap());
    let line = |local, inode| format!("0: {local} 0100007F:2AF6 01 0:0 00:0 0 1000 0 {inode} 1");
    assert_eq!(owner(&line("0100007F:9C40", 77), ends), Some(1000));
    assert_eq!(owner(&line("0000000000000000FFFF00000100007F:9C40", 77), ends), Some(1000));
    assert_eq!(owner(&line("0100007F:9C40", 0), ends), None);
    assert_eq!(owner(&line("0100007F:9C41", 77), ends), None);
}
