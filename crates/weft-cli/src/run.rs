//! `weft run`

use crate::Outcome;
use clap::{Arg, ArgMatches, Command, value_parser};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::{self, ExitCode};

pub fn command() -> Command {
    Command::new("run")
        .about("Run a program with Weft as its OpenCL platform")
        .override_usage("weft run [SETTINGS] -- PROGRAM [ARGUMENTS]...")
        .arg(
            Arg::new("PROGRAM")
                .help("The program and its arguments")
                .required(true)
                .num_args(1..)
                .trailing_var_arg(true)
                .value_parser(value_parser!(OsString)),
        )
}

/// Becomes the program, which so keeps this process's id, signals and exit status.
pub fn main(matches: &ArgMatches) -> Outcome {
    let driver = crate::driver()?;
    let mut words = matches.get_many::<OsString>("PROGRAM").into_iter().flatten();
    let program = words.next().ok_or("a program is needed")?;
    let mut command = process::Command::new(program);
    crate::vendors::offer(&driver, &mut command);
    let error = command.args(words).exec();
    crate::complain(format_args!("cannot run {}: {error}", program.display()));
    // The statuses that a shell gives.
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
}
