//! Where each client keeps its servers, and where it starts them.

use std::{
    env,
    path::{Path, PathBuf},
};

/// How a server finds its workspace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// The client starts it in the project.
    InProject,
    /// The client expands `${workspaceFolder}`.
    ByVariable,
    /// The client starts it in `/` or HOME, so the entry has to name one.
    Anywhere,
}

#[derive(Debug)]
enum Base {
    Home,
    /// The directory that this variable names, else this one in HOME.
    Variable(&'static str, &'static str),
    /// Where desktop programs keep their settings.
    Desktop,
}

#[derive(Debug)]
pub struct Client {
    pub name: &'static str,
    pub start: Start,
    user: (Base, &'static str),
    project: Option<&'static str>,
    list: &'static str,
}

const XDG: Base = Base::Variable("XDG_CONFIG_HOME", ".config");

pub static CLIENTS: [Client; 8] = [
    Client {
        name: "claude-code",
        start: Start::InProject,
        user: (Base::Variable("CLAUDE_CONFIG_DIR", ""), ".claude.json"),
        project: Some(".mcp.json"),
        list: "mcpServers",
    },
    Client {
        name: "claude-desktop",
        start: Start::Anywhere,
        user: (Base::Desktop, "Claude/claude_desktop_config.json"),
        project: None,
        list: "mcpServers",
    },
    Client {
        name: "codex",
        start: Start::InProject,
        user: (Base::Variable("CODEX_HOME", ".codex"), "config.toml"),
        project: Some(".codex/config.toml"),
        list: "mcp_servers",
    },
    Client {
        name: "cursor",
        start: Start::ByVariable,
        user: (Base::Home, ".cursor/mcp.json"),
        project: Some(".cursor/mcp.json"),
        list: "mcpServers",
    },
    Client {
        name: "gemini",
        start: Start::InProject,
        user: (
            Base::Variable("GEMINI_CLI_HOME", ""),
            ".gemini/settings.json",
        ),
        project: Some(".gemini/settings.json"),
        list: "mcpServers",
    },
    Client {
        name: "vscode",
        start: Start::ByVariable,
        user: (Base::Desktop, "Code/User/mcp.json"),
        project: Some(".vscode/mcp.json"),
        list: "servers",
    },
    Client {
        name: "windsurf",
        start: Start::Anywhere,
        user: (Base::Home, ".codeium/windsurf/mcp_config.json"),
        project: None,
        list: "mcpServers",
    },
    Client {
        name: "zed",
        start: Start::InProject,
        user: (XDG, "zed/settings.json"),
        project: Some(".zed/settings.json"),
        list: "context_servers",
    },
];

/// A file to rewrite.
pub struct Target {
    pub path: PathBuf,
    /// The key of the list of servers, if the client is known.
    pub(super) list: Option<&'static str>,
}

impl Target {
    pub fn new(path: PathBuf, client: Option<&Client>) -> Self {
        let list = client.map(|it| it.list);
        Self { path, list }
    }
}

impl Client {
    pub fn user_file(&self, home: &Path) -> PathBuf {
        self.user.0.dir(home).join(self.user.1)
    }

    pub fn project_file(&self, workspace: &Path) -> Option<PathBuf> {
        self.project.map(|file| workspace.join(file))
    }
}

impl Base {
    fn dir(&self, home: &Path) -> PathBuf {
        match self {
            Self::Home => home.into(),
            Self::Variable(name, usual) => (env::var_os(name).filter(|it| !it.is_empty()))
                .map_or_else(|| home.join(usual), PathBuf::from),
            Self::Desktop if cfg!(target_os = "macos") => home.join("Library/Application Support"),
            Self::Desktop => XDG.dir(home),
        }
    }
}
