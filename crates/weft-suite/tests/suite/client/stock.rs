//! Against PoCL's own server. `WEFT_TEST_POCL` names a folder whose `pocl` is a conda environment
//! with PoCL's CPU device.

use super::{Counter, api_suite, devices, scenarios};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{env, io, thread};
use weft_suite::Child;

struct Pocld(process::Child, String);

impl Pocld {
    fn start(port: u16) -> Self {
        let prefix = PathBuf::from(env::var_os("WEFT_TEST_POCL").expect("it is set")).join("pocl");
        let mut command = Command::new(prefix.join("bin/pocld"));
        command.args(["-a", "127.0.0.1", "-p", &port.to_string()]).stdout(Stdio::null());
        command.env("OCL_ICD_VENDORS", prefix.join("etc/OpenCL/vendors")).stderr(Stdio::null());
        let server = Self(command.spawn().unwrap(), format!("127.0.0.1:{port}"));
        let listens = |_| {
            thread::sleep(Duration::from_millis(50));
            TcpStream::connect(("127.0.0.1", port + 1)).is_ok()
        };
        assert!((0..600).any(listens), "pocld listens");
        server
    }
}

impl Drop for Pocld {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Runs `body` in a process whose network is only a loopback of its own, since `pocld` listens on
/// every address whatever it is told.
fn isolated(body: impl FnOnce()) {
    if Child::role().is_some() {
        return body();
    }
    let mut command = Child::new("isolated").command();
    // SAFETY: the closure makes only system calls, on a request that is valid when zeroed.
    unsafe {
        command.pre_exec(|| {
            let mut request: libc::ifreq = std::mem::zeroed();
            request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
            request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
            let user = if libc::geteuid() == 0 { 0 } else { libc::CLONE_NEWUSER };
            let socket = || libc::socket(libc::AF_INET, libc::SOCK_DGRAM | libc::SOCK_CLOEXEC, 0);
            let done = libc::unshare(libc::CLONE_NEWNET | user) == 0
                && libc::ioctl(socket(), libc::SIOCSIFFLAGS, &request) == 0;
            if done { Ok(()) } else { Err(io::Error::last_os_error()) }
        })
    };
    let output = command.output().expect("a network namespace can be made");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs PoCL"]
fn programs_run_on_pocld_and_buffers_move_between_two_and_the_cpu() {
    isolated(|| {
        let (first, second) = (Pocld::start(11000), Pocld::start(11010));
        let devices = devices(&[first.1.clone(), second.1.clone()]);
        scenarios::all(&devices[0], "stock");
        let counter = Counter::new(&devices, 4096);
        counter.take_turns(30);
        drop(first);
        assert!(counter.count(0, &[]).wait().is_err());
    });
}

#[test]
#[ignore = "needs PoCL"]
fn the_interface_tests_pass_on_pocld() {
    // It can neither link nor make an image of a buffer's type.
    isolated(|| {
        api_suite(&Pocld::start(11000).1, &["libraries_link", "formats_sizes_and_pitches"])
    });
}
