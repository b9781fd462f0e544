//! Tries each protection in a real sandbox, on files made for the purpose.

use std::ffi::OsString;
use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

use super::LACKS;
use crate::profile::built_in;
use crate::{
    Ending, Error, Observer, Probe, ProbeStatus, Sandboxes, Spec, Stdio, Stream, remove_tree,
};

const BUG: &str = "do not rely on the sandbox on this host, and report this as a bug";

/// A name, what is tried, and a script that succeeds if it works. `$1` is a port that is listened
/// on, and `$2` the daemon's process.
#[rustfmt::skip]
const CHECKS: [(&str, &str, &str); 8] = [
    ("workspace", "a write in the workspace", "echo x > written"),
    ("read-only host", "refusing a write outside the workspace", "! (echo x > ../outside)"),
    ("protected files", "refusing to change a protected file", "cat protected && ! (echo x > protected) && ! mv protected moved && ! ln protected link"),
    ("hidden files", "refusing to read a hidden file", "cat protected && ! cat hidden"),
    ("other spellings", "refusing both under a name in another case", "(echo y > PROTECTED); grep -q x protected && ! cat HIDDEN"),
    ("daemon state", "refusing to read the daemon's files", "cat protected && ! cat ../state"),
    ("processes", "refusing a signal to another process", "kill -0 $$ && ! kill -0 $2"),
    ("network", "refusing a connection to the host's loopback", "/usr/bin/nc -z 127.0.0.1 $1; test $? = 1"),
];

pub fn doctor(sandboxes: &Sandboxes, caller_env: &[OsString]) -> Vec<Probe> {
    let probe = |name: &str, status, detail: &str, remedy: &str| Probe {
        name: name.into(),
        status,
        detail: detail.into(),
        remedy: remedy.into(),
    };
    let limited = |name, detail, remedy| probe(name, ProbeStatus::Limited, detail, remedy);
    let mut probes = vec![limited(
        "macos",
        "this back end has never been run by its authors: it is type-checked, and its policy compiler, change hints and comparison of names are tested on Linux; no Mac has run its Seatbelt policy, FSEvents stream, clones, terminals or launchd agent",
        "rely on no more than the probes here show; see docs/macos.md",
    )];
    for (name, tried, script) in CHECKS {
        probes.push(match succeeds(sandboxes, caller_env, script) {
            Ok(true) => probe(name, ProbeStatus::Ok, &format!("{tried} works"), ""),
            Ok(false) => probe(
                name,
                ProbeStatus::Missing,
                &format!("{tried} does not work"),
                BUG,
            ),
            Err(error) => {
                probes.push(probe(
                    "seatbelt",
                    ProbeStatus::Missing,
                    &error.to_string(),
                    BUG,
                ));
                break;
            }
        });
    }
    let linux = "for these, run Belay in a Linux virtual machine";
    probes.extend([
        limited("isolation", LACKS, linux),
        limited("limits", "macOS cannot limit a step's memory, processes or CPUs, so asking for that is an error", linux),
        limited("changes", "FSEvents may report a change late, so every step looks at every stored file; only the files of derived directories are spared", linux),
        limited("forks", "macOS cannot mount a fork at the workspace's path, so a replay that depends on that path differs", linux),
    ]);
    probes
}

fn succeeds(sandboxes: &Sandboxes, caller_env: &[OsString], script: &str) -> Result<bool, Error> {
    let dir = sandboxes.scratch_dir()?;
    let ending = run(sandboxes, caller_env, &dir, script);
    remove_tree(&dir).map_err(Error::storage(dir))?;
    Ok(ending? == Ending::Exited(0))
}

fn run(
    sandboxes: &Sandboxes,
    caller_env: &[OsString],
    dir: &Path,
    script: &str,
) -> Result<Ending, Error> {
    let roots = [dir.join("workspace")];
    let [protect, hide] = ["protected", "hidden"].map(|name| [roots[0].join(name)]);
    fs::create_dir(&roots[0]).map_err(Error::storage(dir))?;
    for file in [&protect[0], &hide[0], &dir.join("state")] {
        fs::write(file, "x").map_err(Error::storage(file))?;
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let (port, pid) = (
        listener.local_addr()?.port().to_string(),
        std::process::id().to_string(),
    );
    let script = format!("PATH=/usr/bin:/bin; {script}");
    let profile = built_in("default")?;
    let running = sandboxes.start(&Spec {
        key: "doctor",
        roots: &roots,
        profile: &profile,
        env: &profile.environment(caller_env),
        argv: &["/bin/sh", "-c", &script, "sh", &port, &pid].map(OsString::from),
        cwd: &roots[0],
        umask: 0o077,
        stdio: Stdio {
            no_stdin: true,
            ..Stdio::default()
        },
        timeout: Some(Duration::from_secs(10)),
        protect: &protect,
        hide: &hide,
        sockets: &[],
        linked: &[],
        furnishings: &[],
        resident: false,
        fork: None,
    })?;
    Ok(running.wait(&mut Discard)?.ending)
}

struct Discard;

impl Observer for Discard {
    fn output(&mut self, _: Stream, _: &[u8]) {}

    fn stdin_ready(&mut self) {}

    fn unlink_shared(&mut self, _: &Path) -> bool {
        false
    }
}
