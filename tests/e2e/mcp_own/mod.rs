//! `mcp serve`, `mcp install` and `mcp --url`.

mod install;
mod link;
mod sdks;
mod serve;
