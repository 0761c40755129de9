//! The process that listens. It holds the keys, runs no kernel, and takes apart only the first
//! message of each connection.

mod admission;
mod links;
mod lobby;
mod metrics;
mod owner;
mod sandbox;
mod sessions;
mod status;

pub use status::{SessionStatus, Status};

use crate::Options;
use rustix::net::sockopt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sessions::Sessions;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;
use std::time::Duration;
use weft_config::Config;
use weft_transport::{Keys, Link};

/// The longest that a handshake may take.
const HANDSHAKE: Duration = Duration::from_secs(10);

/// A server that is listening.
pub struct Server {
    listeners: [TcpListener; 2],
    devices: Vec<String>,
    supervisor: Arc<Supervisor>,
}

struct Supervisor {
    options: Options,
    config: Config,
    port: u16,
    sessions: Sessions,
    lobby: lobby::Lobby,
}

impl Server {
    /// Listens, and checks that a session can start.
    pub fn bind(options: Options, config: Config) -> io::Result<Self> {
        let address = options.listen;
        if !is_local(address) && !options.plain_text && !keys(&config)?.has_clients() {
            return Err(io::Error::other(format!(
                "will not listen on {address} with no client to let in; run `weft pair` first, \
                 or give --plain-text to let in anyone"
            )));
        }
        let listeners = listen(address)
            .map_err(|error| io::Error::other(format!("cannot listen on {address}: {error}")))?;
        let port = listeners[0].local_addr()?.port();
        // Sessions and handshakes take more descriptors than the usual soft limit.
        let most = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most })?;
        let (sessions, lobby) = Default::default();
        let supervisor = Arc::new(Supervisor { options, config, port, sessions, lobby });
        Ok(Self { listeners, devices: supervisor.list_devices()?, supervisor })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        SocketAddr::new(self.supervisor.options.listen.ip(), self.supervisor.port)
    }

    /// The names of the devices that it offers.
    pub fn devices(&self) -> &[String] {
        &self.devices
    }

    /// Serves clients for ever.
    pub fn run(self) -> ! {
        let ([main, bulk], supervisor) = (self.listeners, self.supervisor.clone());
        thread::spawn(move || supervisor.accept(&bulk));
        self.supervisor.accept(&main)
    }
}

impl Supervisor {
    fn accept(self: &Arc<Self>, listener: &TcpListener) -> ! {
        loop {
            match listener.accept() {
                Ok((stream, client)) => self.greet(stream, client),
                Err(error) => pause(error),
            }
        }
    }

    /// Each handshake has a thread, so that one that stalls delays no other.
    fn greet(self: &Arc<Self>, stream: TcpStream, client: SocketAddr) {
        let supervisor = self.clone();
        let started = self.lobby.seat(&stream, client.ip()).and_then(|seat| {
            let admit = move || {
                supervisor
                    .admit(stream, client, &seat)
                    .unwrap_or_else(|why| supervisor.refuse(client, why))
            };
            thread::Builder::new().spawn(admit)
        });
        if let Err(error) = started {
            self.refuse(client, error);
        }
    }

    fn handshake_time(&self) -> Duration {
        HANDSHAKE.min(self.options.timeout)
    }
}

/// Descriptors have run out, and accepting again at once would only spin.
fn pause(error: io::Error) {
    log("listener", error);
    thread::sleep(Duration::from_millis(100));
}

/// They are read for each connection, so that a change needs no restart.
fn keys(config: &Config) -> io::Result<Keys> {
    config.keys.as_deref().map_or_else(|| Ok(Keys::default()), Keys::load)
}

/// A socket that carries the plain text of `link`, which stays in this process with its keys.
fn decrypted(link: Link) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    for end in [&ours, &theirs] {
        sockopt::set_socket_send_buffer_size(end, 1 << 20)?;
    }
    // However the relay ends, the session sees its socket close.
    thread::Builder::new().spawn(move || weft_transport::relay(link, ours))?;
    Ok(theirs)
}

fn is_local(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

/// Listens on two ports in a row. Port zero takes any such pair.
fn listen(address: SocketAddr) -> io::Result<[TcpListener; 2]> {
    let pair = || {
        let main = TcpListener::bind(address)?;
        let next = main.local_addr()?.port().checked_add(1).ok_or(ErrorKind::AddrNotAvailable)?;
        let bulk = TcpListener::bind((address.ip(), next))
            .map_err(|error| io::Error::other(format!("the next port is needed too: {error}")))?;
        Ok([main, bulk])
    };
    let retries = if address.port() == 0 { 64 } else { 0 };
    (0..retries).find_map(|_| pair().ok()).map_or_else(pair, Ok)
}

/// Sends small messages at once, and notices within half a minute that the other end has gone.
fn tune(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    sockopt::set_socket_keepalive(stream, true)?;
    sockopt::set_tcp_keepidle(stream, Duration::from_secs(10))?;
    sockopt::set_tcp_keepintvl(stream, Duration::from_secs(5))?;
    Ok(sockopt::set_tcp_keepcnt(stream, 4)?)
}

/// Writes one line. Clients choose parts of it, so control characters are spelt out.
fn log(subject: impl Display, message: impl Display) {
    let mut line = String::new();
    for character in format!("weft: {subject}: {message}").chars() {
        match character.is_control() {
            true => line.extend(character.escape_default()),
            false => line.push(character),
        }
    }
    let _ = io::stderr().write_all((line + "\n").as_bytes());
}
