//! The end-to-end tests: one binary, with a module for each topic.

mod api;
mod bad_input;
mod builtins;
mod client;
mod command;
mod cpu_device;
mod differential;
mod footprint;
mod kernels;
mod language;
mod server;
mod smoke;
