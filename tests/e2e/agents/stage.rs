//! A real agent, its scripted provider and the daemon, in a network namespace with no way out.

use std::{
    env,
    fs::{self, File},
    os::fd::AsFd,
    path::PathBuf,
    process::Command,
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde_json::{Value, json};

use super::configure;
use crate::harness::{Background, Outcome, World, require, require_that, text};

const HOSTS: [&str; 8] = [
    "api.anthropic.com",
    "platform.claude.com",
    "api.openai.com",
    "auth.openai.com",
    "chatgpt.com",
    "generativelanguage.googleapis.com",
    "cloudcode-pa.googleapis.com",
    "oauth2.googleapis.com",
];

pub const KEY: &str = "made-up-key-0123456789";

#[derive(Clone, Copy, PartialEq)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
}

pub struct Stage {
    pub world: World,
    pub agent: Agent,
    _provider: Background,
    /// The namespace that this thread came from.
    origin: File,
}

fn join(namespace: &File) {
    move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
}

impl Stage {
    /// Until it is dropped, whatever this thread starts is in the namespace.
    pub fn new(agent: Agent) -> Option<Self> {
        let agents = env::var_os("BELAY_AGENTS").map(PathBuf::from);
        let is_root = rustix::process::geteuid().is_root();
        if !(require_that(
            agents.is_some(),
            "BELAY_AGENTS is not set; source .ci/tools",
        ) && require_that(is_root, "a network namespace needs root")
            && ["python3", "node", "ip", "git"].into_iter().all(require))
        {
            return None;
        }
        let mut world = World::new();
        let programs = text(agents?.join("node_modules/.bin"));
        world.export("PATH", format!("{programs}:{}", env::var("PATH").unwrap()));
        world.write("notes.txt", "one\ntwo\n");
        world.git_init();

        let mut authority = CertificateParams::new([]).unwrap();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        (authority.distinguished_name).push(rcgen::DnType::CommonName, "Test");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let (key, server) = (
            KeyPair::generate().unwrap(),
            CertificateParams::new(HOSTS.map(String::from)),
        );
        let dir = &world.outside;
        world.write(dir.join("ca.pem"), authority.pem());
        world.write(
            dir.join("cert.pem"),
            server.unwrap().signed_by(&key, &authority).unwrap().pem(),
        );
        world.write(dir.join("key.pem"), key.serialize_pem());
        world.write(dir.join("provider.py"), include_str!("provider.py"));
        let pins = HOSTS
            .map(|host| format!("'{host}' = '127.0.0.1'"))
            .join(", ");
        configure(
            &world,
            &format!(
                "[network]\nca_files = ['{}/ca.pem']\nresolve = {{ {pins} }}",
                text(dir)
            ),
        );

        let serve = "ip link set lo up && exec python3 provider.py .";
        let provider = Background::start(
            Command::new("unshare")
                .args(["--net", "sh", "-c", serve])
                .current_dir(dir),
        );
        provider.wait_for_stdout("ready");
        let origin = File::open("/proc/thread-self/ns/net").unwrap();
        join(&File::open(format!("/proc/{}/ns/net", provider.pid())).unwrap());
        Some(Self {
            world,
            agent,
            _provider: provider,
            origin,
        })
    }

    pub fn with_key(agent: Agent) -> Option<Self> {
        let mut stage = Self::new(agent)?;
        stage.world.export(
            stage.pick(["ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY"]),
            KEY,
        );
        Some(stage)
    }

    /// Of Claude Code's, Codex's and Gemini CLI's.
    pub fn pick<T>(&self, choices: [T; 3]) -> T {
        choices.into_iter().nth(self.agent as usize).unwrap()
    }

    /// As provider.py reads it. Earlier requests are forgotten.
    pub fn script(&self, script: Value) {
        self.world
            .write(self.world.outside.join("script.json"), script.to_string());
        self.world
            .write(self.world.outside.join("requests.jsonl"), "");
    }

    /// The agent, headless and with no prompts of its own.
    pub fn command(&self) -> &'static [&'static str] {
        self.pick([
            &["claude", "--dangerously-skip-permissions", "-p"][..],
            &["codex", "exec"],
            &["gemini", "--yolo", "--model", "gemini-2.5-pro"],
        ])
    }

    /// The arguments with which it goes on with its last conversation.
    pub fn resuming<'a>(&self, prompt: &'a str) -> Vec<&'a str> {
        let words = self.pick([
            &["--continue"][..],
            &["resume", "--last"],
            &["--resume", "latest"],
        ]);
        [words, &[prompt]].concat()
    }

    pub fn wrap(&self, flags: &[&str], arguments: &[&str]) -> Outcome {
        self.world.ctl(
            &[
                &["wrap", "--timeout", "5m"],
                flags,
                &["--"],
                self.command(),
                arguments,
            ]
            .concat(),
        )
    }

    pub fn requests(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.world.outside.join("requests.jsonl")).unwrap();
        log.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The last request to the model that quotes `cue`.
    #[track_caller]
    pub fn last_with(&self, cue: &str) -> Value {
        let quotes = |it: &Value| it["body"].as_str().unwrap().contains(cue);
        self.requests()
            .into_iter()
            .rfind(quotes)
            .unwrap_or_else(|| panic!("no request quotes {cue}"))
    }

    pub fn shell(&self, line: &str) -> Value {
        self.pick([
            json!(["Bash", {"command": line}]),
            json!(["exec_command", {"cmd": line}]),
            json!(["run_shell_command", {"command": line}]),
        ])
    }

    pub fn read(&self, name: &str) -> Value {
        let path = self.world.workspace.join(name);
        self.pick([
            json!(["Read", {"file_path": path}]),
            self.shell(&format!("cat {name}")),
            json!(["read_file", {"file_path": name}]),
        ])
    }

    /// Replaces a whole line.
    pub fn edit(&self, name: &str, old: &str, new: &str) -> Value {
        let path = self.world.workspace.join(name);
        self.pick([
            json!(["Edit", {"file_path": path, "old_string": old, "new_string": new}]),
            json!(["apply_patch", format!("*** Begin Patch\n*** Update File: {name}\n@@\n-{old}\n+{new}\n*** End Patch\n")]),
            json!(["replace", {"file_path": name, "old_string": old, "new_string": new, "instruction": "Edit."}]),
        ])
    }

    pub fn write(&self, name: &str, line: &str) -> Value {
        let arguments =
            json!({"file_path": self.world.workspace.join(name), "content": format!("{line}\n")});
        self.pick([
            json!(["Write", arguments]),
            json!([
                "apply_patch",
                format!("*** Begin Patch\n*** Add File: {name}\n+{line}\n*** End Patch\n")
            ]),
            json!(["write_file", arguments]),
        ])
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        join(&self.origin);
    }
}
