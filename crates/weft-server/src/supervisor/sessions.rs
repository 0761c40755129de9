//! The sessions and their processes.

use super::{Supervisor, log};
use crate::control::{Control, Packet};
use crate::same_session;
use rustix::process::{Pid, Signal, kill_process_group};
use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::thread;
use weft_runtime::lock;
use weft_wire::{Body, Request, Session};

/// A session's output is logged in lines of at most this many bytes.
const LINE_BYTES: u64 = 4096;

#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<u64, Arc<Entry>>>);

struct Entry {
    credentials: Session,
    stock: bool,
    control: Control,
}

/// A session's place in the table and its process, both of which end when this is dropped.
struct Tenancy {
    supervisor: Arc<Supervisor>,
    entry: Arc<Entry>,
    client: SocketAddr,
    process: Option<Child>,
}

impl Sessions {
    /// Hands a connection to the session that it names.
    pub(super) fn attach(&self, request: &Request, socket: &UnixStream) -> io::Result<()> {
        // A stock client gives a peer no key, so there the random number has to serve as one.
        let proven = |entry: &Arc<Entry>| {
            same_session(entry.credentials, request.session)
                || entry.stock && matches!(request.body, Body::PeerHello(_))
        };
        let entry = lock(&self.0).get(&request.session.number).cloned().filter(proven);
        let entry = entry.ok_or_else(|| io::Error::other("there is no such session and key"))?;
        entry.hand(request, socket)
    }
}

impl Entry {
    fn hand(&self, request: &Request, socket: &UnixStream) -> io::Result<()> {
        self.control.send(&Packet::Attach(request.clone()), Some(socket.try_clone()?.into()))
    }
}

impl Supervisor {
    /// Starts a session's process with no client, which fails as any other would.
    pub(super) fn list_devices(&self) -> io::Result<Vec<String>> {
        let (mut command, terms) = self.prepare(None, Ipv4Addr::LOCALHOST.into())?;
        let (control, theirs) = Control::pair()?;
        control.send(&Packet::Terms(terms), None)?;
        let output = command.stdin(theirs).output()?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let why = if said.is_empty() { output.status.to_string() } else { said.trim().into() };
            return Err(io::Error::other(why));
        }
        Ok(String::from_utf8_lossy(&output.stdout).lines().map(String::from).collect())
    }

    pub(super) fn open(
        self: &Arc<Self>,
        request: &Request,
        stock: bool,
        socket: &UnixStream,
        client: SocketAddr,
    ) -> io::Result<()> {
        let credentials = Session { number: u64::from_le_bytes(random()?).max(1), key: random()? };
        let (control, theirs) = Control::pair()?;
        let entry = Arc::new(Entry { credentials, stock, control });
        let mut tenancy = self.enter(&entry, client)?;
        let (mut command, terms) = self.prepare(Some(credentials), client.ip())?;
        entry.control.send(&Packet::Terms(terms), None)?;
        entry.hand(request, socket)?;
        let (output, writer) = io::pipe()?;
        tenancy.process =
            Some(command.stdin(theirs).stdout(writer.try_clone()?).stderr(writer).spawn()?);
        log(client, "the session began");
        thread::Builder::new().spawn(move || relay_output(output, client))?;
        thread::Builder::new().spawn(move || tenancy.assist())?;
        Ok(())
    }

    fn enter(self: &Arc<Self>, entry: &Arc<Entry>, client: SocketAddr) -> io::Result<Tenancy> {
        let (mut table, most) = (lock(&self.sessions.0), self.options.sessions);
        if table.len() >= most {
            return Err(io::Error::other(format!("the limit of {most} sessions has been reached")));
        }
        table.insert(entry.credentials.number, entry.clone());
        Ok(Tenancy { supervisor: self.clone(), entry: entry.clone(), client, process: None })
    }
}

impl Tenancy {
    /// Opens links for the session until its process ends.
    fn assist(self) {
        while let Ok((Packet::Dial(peer, own_id), _)) = self.entry.control.receive() {
            let (answer, link) = match self.supervisor.dial(&peer, own_id, self.entry.stock) {
                Ok((link, id)) => (Ok(id), Some(link.into())),
                Err(error) => (Err(error.to_string()), None),
            };
            if self.entry.control.send(&Packet::Dialled(answer), link).is_err() {
                return;
            }
        }
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        lock(&self.supervisor.sessions.0).remove(&self.entry.credentials.number);
        let Some(process) = &mut self.process else { return };
        // The group is signalled before its leader is collected, while the id can name no other.
        let _ = kill_process_group(Pid::from_child(process), Signal::KILL);
        match process.kill().and_then(|()| process.wait()) {
            Ok(status) if status.code().is_none() => {
                log(self.client, format_args!("the session crashed ({status})"));
            }
            _ => log(self.client, "the session ended"),
        }
    }
}

fn relay_output(output: PipeReader, client: SocketAddr) {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while let Ok(1..) = output.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line) {
        log(client, String::from_utf8_lossy(&line).trim_end());
        line.clear();
    }
}

fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(bytes)
}
