//! Against `weft serve`.

use super::relay::Relay;
use super::{Counter, devices, kibibytes, scenarios};
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};
use std::{env, fs, thread};
use weft_cl::{Context, Range};
use weft_suite::{Child, Server, built, in_child, scratch, setup};

fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "{what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// The ids of the processes that hold a server's sessions.
fn sessions(server: &Server) -> Vec<String> {
    let parent = format!("PPid:\t{}\n", server.id());
    let ids = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
    let is_child = |id: &String| {
        fs::read_to_string(format!("/proc/{id}/status")).is_ok_and(|s| s.contains(&parent))
    };
    ids.filter_map(|id| id.into_string().ok()).filter(is_child).collect()
}

#[test]
fn programs_run_and_a_buffer_moves_among_two_servers_and_the_cpu() {
    in_child(&[], || {
        let servers = [(); 2].map(|()| Server::start(&[]));
        let devices = devices(&servers.each_ref().map(|server| server.address.to_string()));
        scenarios::all(&devices[0], "served");
        Counter::new(&devices, 4096).take_turns(60);
    });
}

#[test]
fn a_buffer_goes_straight_from_server_to_server() {
    in_child(&[], || {
        let servers = [(); 2].map(|()| Server::start(&[]));
        let [(a, first), (b, second)] =
            servers.each_ref().map(|server| Relay::start(server.address));
        let counter = Counter::new(&devices(&[a, b])[..2], 1 << 20);
        counter.take_turns(6);
        let mebibytes =
            |relay: &Relay| relay.passed.each_ref().map(|bytes| bytes.load(SeqCst) >> 20);
        assert_eq!([mebibytes(&first), mebibytes(&second)], [[4, 4], [0, 0]]);
    });
}

#[test]
fn dependent_launches_need_no_reply() {
    in_child(&[], || {
        let server = Server::start(&[]);
        let (address, relay) = Relay::start(server.address);
        let counter = Counter::new(&devices(&[address])[..1], 64);
        let (gate, before) = (relay.gate.write(), relay.passed[0].load(SeqCst));
        (0..1000).for_each(|_| drop(counter.count(0, &[])));
        eventually("the launches are sent", || relay.passed[0].load(SeqCst) - before > 1000 * 25);
        drop(gate);
        counter.check(0, 1000);
    });
}

#[test]
fn a_kernel_prints_on_the_client() {
    if Child::role().is_some() {
        let cl = setup();
        let kernel = cl.kernel("kernel void say() { printf(\"far %d\\n\", 6 * 7); }", "", "say");
        return cl.queue.launch(&kernel, Range::new([2]), &[]).unwrap().wait().unwrap();
    }
    let server = Server::start(&[]);
    let client = Child::new("client").env("WEFT_REMOTE", server.address.to_string());
    let output = client.env("WEFT_DEVICES", "remote").run();
    assert!(String::from_utf8_lossy(&output.stdout).contains("far 42\nfar 42\n"));
}

#[test]
fn a_paired_client_works_over_tls_and_a_stranger_is_told_why_not() {
    in_child(&[], || {
        let folder = scratch("client-tls");
        let weft = |keys: &str, words: &[&str]| {
            let mut command = Command::new(built("weft"));
            command.args(words).env("WEFT_KEYS", folder.join(keys));
            command
        };
        for (server, client) in [("server", "client"), ("other", "stranger")] {
            let token =
                String::from_utf8(weft(server, &["pair"]).output().unwrap().stdout).unwrap();
            assert!(weft(client, &["pair", &token]).status().unwrap().success());
        }
        let server = Server::of(&mut weft("server", &["serve", "--listen", "127.0.0.1:0"]));
        let address = format!("tls://{}", server.address);
        for keys in ["stranger", "none"] {
            let output = weft(keys, &["devices", "--remote", &address]).output().unwrap();
            assert!(String::from_utf8_lossy(&output.stderr).contains("`weft pair`"), "{output:?}");
        }
        // SAFETY: no other thread of this process reads the environment.
        unsafe { env::set_var("WEFT_KEYS", folder.join("client")) };
        let devices = devices(&[address]);
        assert_eq!(devices.len(), 2);
        Counter::new(&devices, 1 << 20).take_turns(4);
    });
}

#[test]
fn a_gibibyte_is_written_with_little_memory_beyond_the_buffer() {
    in_child(&[], || {
        let server = Server::start(&[]);
        let context = Context::new(&devices(&[server.address.to_string()])[0]).unwrap();
        let (queue, buffer) = (context.queue(0).unwrap(), context.buffer(0, 1 << 30).unwrap());
        let (data, mut last) = (vec![7_u8; 1 << 30], [0_u8]);
        queue.write(&buffer, 0, &data).unwrap();
        queue.read_into(&buffer, data.len() - 1, &mut last).unwrap();
        let peak = |process: &str| kibibytes(process, "VmHWM") >> 10;
        let peaks = [peak("self"), sessions(&server).iter().map(|id| peak(id)).max().unwrap()];
        println!("peaks in MiB: {peaks:?}");
        assert!(
            last == [7] && peaks.iter().all(|peak| (1024..1024 + 64).contains(peak)),
            "{peaks:?}"
        );
    });
}
