//! Belay's own MCP tools, the bridge to HTTP servers, and installing the proxy in a client's configuration.

pub mod bridge;
pub mod install;
mod lines;
mod rpc;
pub mod serve;
