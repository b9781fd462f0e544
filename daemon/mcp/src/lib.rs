//! Reading the Model Context Protocol without rewriting it. Nothing here does I/O.
//!
//! A client's messages are read strictly, since policy must see what the server will. A server's
//! are read leniently, since all that hangs on them is which call has ended.

mod client;
mod definition;
mod id;
mod json;
mod lines;
mod name;
mod outline;
pub mod reply;
mod screen;
mod server;
mod transcript;
mod turns;

pub use client::{Call, FromClient, Message, Refusal, VERSION_KEY, read_client};
pub use definition::{Definition, Hints, definitions, miscased_argument};
pub use id::Id;
pub use json::{MAX_VALUES, parse_leniently};
pub use lines::{Line, Lines, MAX_LINE};
pub use name::{Launcher, default_name, is_server_name, policy_name, program_file};
pub use screen::{Screen, Screening, screen};
pub use server::{FromServer, Response, Task, TaskState, read_server};
pub use transcript::{Event, Exchange, Server, flatten};
pub use turns::{Access, Ticket, Turns};
