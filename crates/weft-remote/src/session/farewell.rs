//! Tells servers that the process is ending. Few programs release all their objects, and a server
//! cannot tell a process that has ended from one that was cut off, whose session it keeps.
//!
//! The sessions stay in use, so it does not matter what else runs before the process ends.

use super::{Shared, TICK};
use crate::lock;
use std::sync::{Arc, Mutex, Weak};
use weft_wire::Body;

/// How many quarters of a tick the end of the process may wait for a busy connection.
const PATIENCE: usize = 80;

/// Each session, and the process that opened it.
static OPEN: Mutex<Vec<(u32, Weak<Shared>)>> = Mutex::new(Vec::new());

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_THE_END: extern "C" fn() = say;

pub(super) fn arrange(session: &Arc<Shared>) {
    let mut open = lock(&OPEN);
    open.retain(|(_, other)| other.strong_count() > 0);
    open.push((std::process::id(), Arc::downgrade(session)));
}

/// It waits for no lock, since the thread that ends the process may hold any.
extern "C" fn say() {
    let Ok(open) = OPEN.try_lock() else { return };
    let own = open.iter().filter(|(process, _)| *process == std::process::id());
    for session in own.filter_map(|(_, session)| session.upgrade()) {
        let mut told = false;
        for _ in 0..PATIENCE {
            if let Ok(mut ledger) = session.ledger.try_lock() {
                if !std::mem::replace(&mut told, true) {
                    ledger.tell(Body::Leaving);
                    session.dispatch(ledger, true);
                } else if ledger.outbox.sent() == ledger.outbox.end() {
                    break;
                }
            }
            std::thread::sleep(TICK / 4);
        }
    }
}
