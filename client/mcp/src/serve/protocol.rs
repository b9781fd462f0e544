//! Both eras of MCP. Nothing is remembered: a request shows by its `_meta` which it belongs to.

use serde_json::{Value, json};

use super::{
    Access, Options,
    call::Outcome,
    tools::{TOOLS, Tool},
};
use crate::rpc;

const STATELESS: [&str; 1] = ["2026-07-28"];
/// Newest first.
const HANDSHAKE: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const CACHE_MS: u64 = 3_600_000;

pub enum Asked {
    Nothing,
    Answered(Value),
    Call(Box<Call>),
}

pub struct Call {
    pub id: Value,
    pub tool: &'static Tool,
    pub arguments: Value,
    progress_token: Value,
    is_stateless: bool,
}

pub fn read(message: &Value, options: &Options) -> Asked {
    let (id, params) = (&message["id"], &message["params"]);
    let fail = |code, why: &str| Asked::Answered(rpc::error(id, code, why));
    let method = match message["method"].as_str() {
        Some(_) if message.get("id").is_none() => return Asked::Nothing,
        Some(method) if id.is_string() || id.is_number() => method,
        None if message.get("result").or(message.get("error")).is_some() => return Asked::Nothing,
        _ => return fail(rpc::INVALID_REQUEST, "this is not a JSON-RPC request"),
    };
    let version = rpc::stateless_version(message).filter(|_| method != "initialize");
    if let Some(requested) = version.filter(|it| !STATELESS.contains(it)) {
        let mut answer = rpc::error(id, rpc::UNSUPPORTED_VERSION, "unsupported protocol version");
        answer["error"]["data"] = json!({"supported": versions(), "requested": requested});
        return Asked::Answered(answer);
    }
    let is_stateless = version.is_some();
    let has_capabilities =
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"].is_object();
    if (is_stateless || method == "server/discover") && !(is_stateless && has_capabilities) {
        let why = "_meta must have the protocol version and the client's capabilities";
        return fail(rpc::INVALID_PARAMS, why);
    }
    let mut offered = (TOOLS.iter()).filter(|tool| tool.is_offered(options));
    let mut result = match method {
        "initialize" => {
            let wanted = HANDSHAKE
                .iter()
                .find(|it| params["protocolVersion"] == **it);
            json!({
                "protocolVersion": wanted.unwrap_or(&HANDSHAKE[0]),
                "capabilities": {"tools": {}},
                "serverInfo": identity(),
                "instructions": instructions(options),
            })
        }
        "server/discover" => json!({
            "supportedVersions": versions(),
            "capabilities": {"tools": {}},
            "instructions": instructions(options),
        }),
        "ping" if !is_stateless => json!({}),
        "tools/list" => json!({"tools": offered.map(Tool::definition).collect::<Vec<_>>()}),
        "tools/call" => {
            let Some(tool) = offered.find(|tool| params["name"] == tool.name) else {
                return fail(rpc::INVALID_PARAMS, "there is no such tool");
            };
            return Asked::Call(Box::new(Call {
                id: id.clone(),
                tool,
                arguments: params["arguments"].clone(),
                progress_token: params["_meta"]["progressToken"].clone(),
                is_stateless,
            }));
        }
        _ => return fail(rpc::METHOD_NOT_FOUND, "there is no such method"),
    };
    if is_stateless {
        result["ttlMs"] = CACHE_MS.into();
        result["cacheScope"] = "private".into();
    }
    Asked::Answered(response(id, result, is_stateless))
}

impl Call {
    pub fn answer(&self, Outcome { texts, failed }: Outcome) -> Value {
        let blocks = texts.iter().map(|it| json!({"type": "text", "text": it}));
        let result = json!({"content": blocks.collect::<Vec<_>>(), "isError": failed});
        response(&self.id, result, self.is_stateless)
    }

    /// `None` if the client asked for none.
    pub fn progress(&self, count: u64, message: &str) -> Option<Value> {
        let token = Some(&self.progress_token).filter(|it| !it.is_null())?;
        let params = json!({"progressToken": token, "progress": count, "message": message});
        Some(json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}))
    }
}

fn response(id: &Value, mut result: Value, is_stateless: bool) -> Value {
    if is_stateless {
        result["resultType"] = "complete".into();
        result["_meta"] = json!({"io.modelcontextprotocol/serverInfo": identity()});
    }
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

fn versions() -> Vec<&'static str> {
    [&STATELESS[..], &HANDSHAKE].concat()
}

fn identity() -> Value {
    json!({"name": "belay", "title": "Belay", "version": belay_sdk::VERSION})
}

fn instructions(options: &Options) -> String {
    if options.board == Access::Desk {
        return "These tools reach the board that your task came from. You can search it, note \
                your own card and file follow-ups. Belay moves the card itself."
            .into();
    }
    format!(
        "These tools run in a sandbox whose workspace is {}. Relative paths start there. \
         Each call is recorded, and the user can undo its changes to the workspace. \
         Only the user can allow what is refused.",
        options.workspace.path().display()
    )
}
