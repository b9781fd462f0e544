//! `mcp serve`, `mcp install` and `mcp --url`.

mod install;
mod installed;
pub mod link;
mod remote;
mod sdks;
mod serve;
