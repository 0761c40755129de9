//! The `weft` command.

mod bench;
mod cache;
mod compile;
mod devices;
mod explain;
mod inspect;
mod network;
mod pair;
mod run;
mod serve;
mod settings;
mod vendors;

use clap::Command;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

/// The exit status of a subcommand, or the message to fail with.
type Outcome = Result<ExitCode, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    dispatch().unwrap_or_else(|error| {
        // A reader that has seen enough, such as `head`, is no reason to complain.
        let kind = error.downcast_ref().map(io::Error::kind);
        if kind != Some(io::ErrorKind::BrokenPipe) {
            complain(error);
        }
        ExitCode::FAILURE
    })
}

fn dispatch() -> Outcome {
    let matches = Command::new("weft")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Runs OpenCL programs on the Weft platform")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .args(settings::flags())
        .subcommands([run::command(), devices::command(), cache::command(), bench::command()])
        .subcommands([compile::command(), explain::command(), pair::command()])
        .subcommands([serve::command(), Command::new(serve::WORKER).hide(true)])
        .subcommand(Command::new(bench::WORKER).hide(true))
        .get_matches();
    // SAFETY: no other thread exists yet.
    unsafe { settings::export(&matches) }?;
    match matches.subcommand().ok_or("a subcommand is needed")? {
        ("run", matches) => run::main(matches),
        ("explain", matches) => explain::main(matches),
        ("devices", _) => devices::main(),
        ("compile", matches) => compile::main(matches),
        ("pair", matches) => pair::main(matches),
        ("cache", matches) => cache::main(matches),
        ("bench", matches) => bench::main(matches),
        ("serve", matches) => serve::main(matches),
        (serve::WORKER, _) => weft_server::work(),
        _ => bench::work(),
    }
}

fn complain(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "weft: {message}");
}

/// The driver, which lies beside this executable.
fn driver() -> io::Result<PathBuf> {
    let driver = std::env::current_exe()?.with_file_name("libweft.so");
    if driver.is_file() {
        return Ok(driver);
    }
    Err(io::Error::other(format!(
        "the driver {} is missing; `cargo build --release` puts it beside this command",
        driver.display()
    )))
}

/// A number of bytes, as people read it.
fn size(bytes: u64) -> String {
    let units = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = bytes.max(1).ilog(1024);
    let value = bytes as f64 / 1024_f64.powi(power as i32);
    format!("{value:.*} {}", usize::from(power > 0), units[power as usize])
}
