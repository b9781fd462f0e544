//! The types that the Linux and macOS back ends share.

use std::path::{Path, PathBuf};

use crate::Stream;

#[derive(Clone, Debug)]
pub struct Options {
    /// The `belay-launcher` program.
    pub launcher: PathBuf,
    /// For private HOMEs, temporary directories and caches. Made when first needed.
    pub dir: PathBuf,
    /// The daemon's state, configuration and socket: never visible, even beneath a grant.
    pub hidden: Vec<PathBuf>,
    /// Use no newer a Landlock ABI than this. With 0, nothing runs. Linux only.
    pub landlock_abi: Option<u8>,
}

pub trait Observer {
    /// May block, which holds the step up once its pipe is full.
    fn output(&mut self, stream: Stream, data: &[u8]);

    /// The last [`Control::stdin`](crate::Control::stdin) was taken. During the first 64 KiB of a pipe, that means the
    /// step has read it all.
    fn stdin_ready(&mut self);

    /// The step is about to change this entry of [`Spec::linked`](crate::Spec::linked), and waits. Return true only once
    /// no file at or beneath it is linked to the outside; otherwise it stays read-only.
    fn unlink_shared(&mut self, path: &Path) -> bool;

    /// After a lull, a resident is about to change the workspace, and waits. See
    /// [`Reporter::announce_writes`](crate::Reporter::announce_writes).
    fn before_writing(&mut self) {}

    /// A resident's program has been executed. If it cannot be, this is never called.
    fn executed(&mut self) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeStatus {
    Ok,
    /// Steps run, with less protection or less speed.
    Limited,
    Missing,
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub name: String,
    pub status: ProbeStatus,
    /// What was tried, and what happened.
    pub detail: String,
    /// Empty if the status is `Ok`.
    pub remedy: String,
}
