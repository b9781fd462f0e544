//! Tokens and time are enforced in the middle of a pass.

use super::{FIX, Shop};
use crate::{
    harness::{Sleeper, require},
    metering::Provider,
};

#[test]
fn an_agent_is_ended_when_its_time_is_up() {
    let Some(shop) = Shop::new() else { return };
    let sleeper = Sleeper::new();
    shop.worker(
        "maker",
        "passes: 5\ntime: 1s",
        &format!("{FIX}; {}", sleeper.command()),
    );
    let id = shop.add("Mend addition", &[]);
    shop.fleet("run maker").exits(1);
    shop.expect(&id, "blocked", &["its time of 1s is used up"]);
    assert_eq!(sleeper.pids(), [0; 0]);
    assert!(!shop.log("maker-1").contains("pass 2"));
}

#[test]
fn tokens_are_counted_over_all_passes_and_end_the_agent() {
    let Some(shop) = Shop::new().filter(|_| require("curl")) else {
        return;
    };
    let provider = Provider::start();
    let (host, sleeper) = (provider.host(), Sleeper::new());
    shop.add_provider(&host);
    // Each call is 1,200 tokens.
    let script = format!(
        "ask() {{ curl -sS --json '{{\"model\":\"gpt-4o\"}}' http://{host}/v1/chat/completions; }}
         ask; ask; [ $BELAY_PASS = 1 ] || {}",
        sleeper.command()
    );
    shop.worker(
        "maker",
        &format!("passes: 5\ntokens: 3k\nallow_net: [{host}]"),
        &script,
    );
    let id = shop.add("Mend addition", &[]);
    shop.run_in_background("maker").finish().exits(1);
    shop.expect(&id, "blocked", &["its budget of 3000 tokens is used up"]);
    assert_eq!(provider.requests(), 3);
    assert_eq!(shop.listed("maker-1")["tokens"], 3600);
}
