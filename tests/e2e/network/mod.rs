//! The network, opened to a step. Every server is on the loopback, under a `.test` name.

mod clients;
mod grants;
mod inspection;
pub mod mock;
mod record;
mod services;
