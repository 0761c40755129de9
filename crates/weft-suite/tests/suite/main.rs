//! The end-to-end tests: one binary, with a module for each topic.

mod bad_input;
mod client;
mod command;
mod compile;
mod cpu_device;
mod devices;
mod differential;
mod footprint;
mod ptx;
mod server;
mod smoke;
