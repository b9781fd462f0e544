//! The engine: `belayd` running as one user.
//!
//! Every step goes through one pipeline, in [`workspace`]: snapshot, record its beginning, act,
//! snapshot, record its end. [`run`] and [`revert`] supply the acting. All of that is blocking code
//! that knows nothing of gRPC; [`service`] is the edge that translates.

mod acp;
mod board;
mod config;
mod content;
mod corpus;
mod daemon;
mod decide;
mod doctor;
mod engine;
mod error;
#[cfg(target_os = "linux")]
mod fleet;
mod fork;
mod fsck;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]
mod gates;
mod git_files;
mod guard;
mod judge;
mod maintain;
mod mcp;
mod metering;
mod patch;
#[cfg(target_os = "linux")]
mod proc;
mod relay;
mod resident;
mod revert;
mod run;
mod secrets;
mod service;
mod statement;
mod trial;
mod verdicts;
mod verify;
mod workspace;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]
mod worktree;
mod wrap;

#[cfg(target_os = "linux")]
pub use config::check_host_file;
pub use daemon::main;
#[cfg(target_os = "linux")]
pub use daemon::monitored;
