//! `mcp serve`, `mcp install` and `mcp --url`.

mod install;
pub mod link;
mod remote;
mod sdks;
mod serve;
