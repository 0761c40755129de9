//! The end-to-end tests: one binary, with a module for each topic.

mod api;
mod builtins;
mod command;
mod differential;
mod footprint;
mod smoke;
