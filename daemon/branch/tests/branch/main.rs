//! Against the real git. The scripts for a sandbox run here without one.

mod checkouts;
mod collecting;
mod forges;
mod merging;
mod publishing;
mod texts;
mod world;
