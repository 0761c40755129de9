//! Connections between clients and servers: TCP, and TLS 1.3 with both ends authenticated by
//! paired keys. Nothing here knows what the bytes mean.

mod keys;
mod link;
mod relay;
mod splice;
mod tls;

pub use keys::Keys;
pub use link::{Link, connect, poll, watch};
pub use relay::relay;
pub use tls::{Acceptor, secure};
