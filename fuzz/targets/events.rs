//! The server-sent events of an HTTP MCP server.
#![cfg_attr(fuzzing, no_main)]

use belay_fuzz::{first_line, pieces};
use belay_mcp_client::bridge::sse::{Cursor, Parser};

fn check(data: &[u8]) {
    let (lengths, stream) = first_line(data);
    let read = |pieces: &[&[u8]]| {
        let mut parser = Parser::new(Cursor::default(), 1000);
        let events: Result<Vec<_>, _> = pieces.iter().map(|it| parser.push(it)).collect();
        events.map(|events| (events.concat(), parser.cursor))
    };
    assert_eq!(read(&pieces(stream, lengths)), read(&[stream]));
}

belay_fuzz::target!(check);
