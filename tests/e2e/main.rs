//! Tests of the real binaries on the real kernel. One binary, so that it links once.

#[path = "../harness/mod.rs"]
mod harness;

mod api;
mod audit;
mod business;
mod config;
mod content;
mod daemon;
mod discovery;
mod doctor;
mod example;
mod faults;
mod folded_names;
mod formats;
mod gate;
mod git;
mod guarded;
mod guarded_git;
mod guarded_names;
mod history;
mod isolation;
mod judge;
mod limits;
mod mcp_own;
mod metering;
mod monitor;
mod network;
mod no_namespaces;
mod profiles;
mod random_steps;
mod recording;
mod sandbox;
mod secrets;
mod signals;
mod signing;
mod statements;
mod store;
mod streams;
mod surroundings;
mod terminal;
mod tools;
mod undo;
mod verify;
mod version;
mod wrap;
