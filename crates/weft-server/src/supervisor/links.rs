//! Opens links to other servers for sessions, which cannot open any themselves.

use super::admission::read_handshake;
use super::{Supervisor, decrypted, is_local, keys, tune};
use crate::write_message;
use std::io;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Instant;
use weft_wire::request::ConnectPeer;
use weft_wire::{Answer, Body, Dialect, Reply, Request, Session};

impl Supervisor {
    /// Gives the link and the peer's id. A session gets the link only after the other end has
    /// answered as a server that knows the client, so it cannot speak to any other service.
    pub(super) fn dial(
        &self,
        peer: &ConnectPeer,
        own_id: u64,
        stock: bool,
    ) -> io::Result<(UnixStream, u64)> {
        let mut link = Err(io::Error::other("the name has no address"));
        for address in (peer.host.as_str(), peer.port).to_socket_addrs()? {
            link = link.or_else(|_| self.connect(address));
        }
        let (link, session) = (link?, Session { number: peer.session, key: peer.key });
        let hello = Request { session, id: 1, body: Body::PeerHello(own_id), ..Request::default() };
        write_message(&link, &hello, Dialect::Pocl71)?;
        let dialect = if stock && self.options.pocl_72 { Dialect::Pocl72 } else { Dialect::Pocl71 };
        match read_handshake(&link, dialect, Instant::now() + self.handshake_time())? {
            Reply { id: 1, answer: Answer::Peer(id), .. } => Ok((link, id)),
            _ => Err(io::Error::other("the other end is not a server of this client")),
        }
    }

    fn connect(&self, address: SocketAddr) -> io::Result<UnixStream> {
        let connect = || {
            let stream = TcpStream::connect_timeout(&address, self.handshake_time())?;
            tune(&stream).map(|()| stream)
        };
        if is_local(address) || self.options.plain_text {
            return Ok(OwnedFd::from(connect()?).into());
        }
        decrypted(weft_transport::secure(connect, &keys(&self.config)?)?)
    }
}
