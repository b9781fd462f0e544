//! The first line is a file's text. The rest is read as each agent's hook event, and as a request to renew a login.
#![cfg_attr(fuzzing, no_main)]

use belay_agents::{
    Agent,
    effect::{Effect, is_self_contained},
    hook::{Event, Kind, tidy},
    login::Renewal,
};
use serde_json::Value;

fn check(data: &[u8]) {
    let (file, bytes) = belay_fuzz::first_line(data);
    let file = String::from_utf8_lossy(file).replace(';', "\n");
    for agent in Agent::ALL {
        let Ok(event) = Event::parse(agent, bytes) else {
            continue;
        };
        let denial = event.answerer(agent).deny(&file);
        serde_json::from_str::<Value>(&denial).expect("an agent would let the call through");
        let call = match event.kind {
            Kind::Before(call) => call,
            Kind::After(call, returned) => {
                let tidied = tidy(returned.reply.as_bytes());
                assert_eq!(tidy(&tidied), tidied);
                call
            }
            _ => continue,
        };
        match Effect::of(&call.tool, &call.arguments) {
            Some(Effect::Shell(line)) => assert!(!is_self_contained(line) || !line.contains('$')),
            Some(edit) => {
                let paths = edit.paths().into_iter();
                edit.apply(paths.map(|it| (it.into(), Some(file.clone()))).collect());
            }
            None => assert_ne!(call.tool, "Bash", "policy would see no command"),
        }
    }
    if let Some(renewal) = Renewal::parse(bytes) {
        let sent = Renewal::parse(&renewal.with(&file)).expect("it is no longer a renewal");
        assert_eq!(sent.token(), file);
    }
}

belay_fuzz::target!(check);
