//! A line from an MCP client or server.
#![cfg_attr(fuzzing, no_main)]

use belay_mcp::{
    FromClient, Line, Lines, Message, Screening, flatten, read_client, read_server, screen,
};
use serde_json::Value;

fn check(data: &[u8]) {
    let is_gated = |message: &Message| matches!(message, Message::Call(_) | Message::Refused(_));
    let gated = match read_client(&Line::Whole(data.into())) {
        FromClient::Noise => false,
        FromClient::One(message) => is_gated(&message),
        FromClient::Batch(messages) => messages.iter().any(|(_, message)| is_gated(message)),
    };
    for part in data.split(|byte| *byte == b'\r').chain([data]) {
        let values = serde_json::Deserializer::from_slice(part).into_iter::<Value>();
        for value in values.map_while(Result::ok) {
            let mut messages = value.as_array().into_iter().flatten().chain([&value]);
            assert!(gated || messages.all(|it| it["method"] != "tools/call"));
        }
    }

    let mut lines = Lines::with_limit(16);
    for line in lines.push(data).into_iter().chain(lines.finish()) {
        let (Line::Whole(line) | Line::TooLong { outline: line }) = line;
        read_server(&line);
    }
    read_server(data);
    flatten(data);
    let strip = |texts: &[&str]| {
        Ok(texts
            .iter()
            .map(|it| it.contains('~').then(|| it.replace('~', "-")))
            .collect())
    };
    if let Screening::Rewritten(text) = screen(data, &strip) {
        assert!(!text.contains(['\n', '\r']) && serde_json::from_str::<Value>(&text).is_ok());
    }
}

belay_fuzz::target!(check);
