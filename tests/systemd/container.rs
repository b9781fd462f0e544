//! A booted Debian, thrown away when it is dropped.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Stdio},
    sync::OnceLock,
};

use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use crate::{
    harness::{Background, Outcome, is_alive, require, require_that, wait_for},
    machine::{INSTALL, Machine, binaries, package, scratch, script},
    user::User,
};

pub struct Container {
    boot: Option<Background>,
    /// The host's id of the container's systemd.
    init: u32,
    scratch: TempDir,
}

impl Container {
    /// Without Belay. `None` if this machine cannot run one.
    pub fn boot() -> Option<Self> {
        let tools = ["systemd-nspawn", "debootstrap", "dpkg-shlibdeps"];
        if !require_that(geteuid().is_root(), "only root can boot a container")
            || !tools.into_iter().all(require)
        {
            return None;
        }
        static ROOT: OnceLock<String> = OnceLock::new();
        let root = ROOT.get_or_init(|| Outcome::of(&mut script("root.sh")).ok());
        let scratch = scratch();
        let boot = Background::start(script("boot.sh").arg(root.trim()).arg(scratch.path()));
        let mut container = Self {
            boot: Some(boot),
            init: 0,
            scratch,
        };
        wait_for("the container's systemd", || {
            if let Some(boot) = container.boot.take_if(|boot| !is_alive(boot.pid())) {
                panic!("the container did not boot: {:#?}", boot.finish());
            }
            container.init = container.find_init().unwrap_or(0);
            container.init != 0
        });
        wait_for("the container to boot", || {
            let state = container.try_sh("systemctl is-system-running").stdout;
            ["running", "degraded"].contains(&state.trim())
        });
        Some(container)
    }

    /// With the package installed.
    pub fn with_package() -> Option<Self> {
        let container = Self::boot()?;
        container.install_package(1);
        Some(container)
    }

    /// Installs, or upgrades to, revision 1 or 2 of the package.
    pub fn install_package(&self, revision: usize) {
        self.write("/root/belay.deb", package(revision));
        self.sh(INSTALL);
    }

    /// Copies the built programs into `dir`, as `cargo install` would.
    pub fn copy_programs(&self, dir: &str) {
        let programs = [
            "belayctl",
            "belayd",
            "belay-classifier",
            "belay-launcher",
            "belay-hook",
            "belay-mcp-bridge",
        ]
        .map(|name| binaries().join(name));
        let mut copy = Command::new("install");
        copy.args(["-D", "-t"]).arg(self.path(dir)).args(programs);
        Outcome::of(&mut copy).ok();
    }

    /// Adds an ordinary user.
    pub fn user(&self, name: &'static str) -> User<'_> {
        User::add(self, name)
    }

    /// A program as the container's root, with no stdin.
    pub fn command(&self, argv: &[&str]) -> Command {
        let mut command = Command::new("nsenter");
        command
            .args(["--all", "--target", &self.init.to_string()])
            .args(argv)
            .stdin(Stdio::null())
            .env_clear()
            .env("HOME", "/root")
            .env("PATH", "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
        command
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(path), content).unwrap();
    }

    /// Whether there is anything at a path, even a dangling link.
    pub fn has(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// A property of `belayd.service`.
    pub fn service(&self, property: &str) -> String {
        self.sh(&format!("systemctl show --value -p {property} belayd"))
    }

    /// A process that has ended is listed until its parent has reaped it.
    #[track_caller]
    pub fn wait_until_no_process(&self, name: &str) {
        wait_for(&format!("every {name} process to go"), || {
            self.try_sh(&format!("pgrep {name}")).code == 1
        });
    }

    pub fn journal(&self) -> String {
        self.sh("journalctl --unit belayd --output cat")
    }

    /// Replaces `host.toml` and asks for a reload, which happens a little later.
    pub fn configure(&self, text: &str) {
        self.write("/etc/belay/host.toml", text);
        self.sh("systemctl reload belayd");
    }

    fn path(&self, path: &str) -> PathBuf {
        format!("/proc/{}/root{path}", self.init).into()
    }

    /// The child of systemd-nspawn that has become systemd.
    fn find_init(&self) -> Option<u32> {
        let nspawn = fs::read_to_string(self.scratch.path().join("nspawn.pid")).ok()?;
        let nspawn: u32 = nspawn.strip_suffix('\n')?.parse().ok()?;
        let children = fs::read_to_string(format!("/proc/{nspawn}/task/{nspawn}/children")).ok()?;
        let is_systemd = |pid: &&str| {
            fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| name == "systemd\n")
        };
        children.split_whitespace().find(is_systemd)?.parse().ok()
    }
}

impl Machine for Container {
    fn run(&self, argv: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(argv))
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        if std::thread::panicking() && self.init != 0 && is_alive(self.init) {
            let log = self.try_sh("journalctl --lines 40").stdout;
            eprintln!("the container's journal:\n{log}");
        }
        if let Some(boot) = self.boot.take() {
            boot.signal(Signal::TERM);
            boot.finish();
        }
    }
}
