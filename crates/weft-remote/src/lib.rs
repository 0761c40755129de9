//! The devices of other machines, behind a stock `pocld` or `weft serve`.
//!
//! Commands are sent as they come, with no wait for those before. `translate` turns each into
//! requests, and a `session` sends them and ends their tasks.

mod built_ins;
mod connect;
mod describe;
mod device;
mod host;
mod objects;
mod peers;
mod pool;
mod program;
mod recording;
mod server;
mod session;
mod shared;
mod translate;

use server::Server;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use weft_config::{Config, Remote};
use weft_device::Device;

/// The devices of the servers that `config` names, and a message for each that gave none. With no
/// server named, this opens nothing. It leaves no thread running.
pub fn devices(config: &Config) -> (Vec<Arc<dyn Device>>, Vec<String>) {
    let ask = |remote: &Remote| {
        Server::discover(remote, config).map_err(|why| format!("cannot use {remote}: {why}"))
    };
    let (mut devices, mut problems) = (Vec::new(), Vec::new());
    // All are asked at once, so that unreachable servers cost one timeout between them.
    thread::scope(|scope| {
        let start =
            |remote| (remote, thread::Builder::new().spawn_scoped(scope, move || ask(remote)));
        for (remote, thread) in config.remotes.iter().map(start).collect::<Vec<_>>() {
            match thread.ok().and_then(|thread| thread.join().ok()) {
                Some(Ok(found)) => devices.extend(found),
                Some(Err(problem)) => problems.push(problem),
                None => problems.push(format!("cannot start a thread to ask {remote}")),
            }
        }
    });
    (devices, problems)
}

/// Takes a lock. A panic fails one command, and must not fail all that follow.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
