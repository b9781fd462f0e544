//! `mcp serve`, `mcp install` and `mcp --url`.

mod install;
pub mod link;
mod sdks;
mod serve;
