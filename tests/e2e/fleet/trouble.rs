//! A set-up that cannot work is refused, or costs few cards.

use super::{FIX, Shop};
use crate::harness::{World, require};

fn add_cards<const N: usize>(shop: &Shop) -> [String; N] {
    std::array::from_fn(|number| {
        shop.add(
            &format!("Card {number}"),
            &["--priority", &(N - number).to_string()],
        )
    })
}

#[test]
fn a_missing_agent_blocks_one_card_and_spares_the_rest() {
    let Some(shop) = Shop::new() else { return };
    shop.profile("maker", "agent: no-such-agent\npasses: 3\nlease: 2s");
    let [first, second, third] = add_cards(&shop);
    shop.fleet("run maker")
        .exits(1)
        .says(&["no-such-agent is not found"]);
    assert_eq!(
        shop.expect(&first, "blocked", &["could not start"])["attempts"],
        3
    );
    for id in [second, third] {
        assert_eq!(shop.expect(&id, "backlog", &[])["attempts"], 0);
    }
    let worker = shop.until_worker("maker-1", "failed");
    assert!(
        worker["reason"]
            .as_str()
            .unwrap()
            .contains("4 times in a row"),
        "{worker}"
    );
}

#[test]
fn a_crew_that_stays_rests_while_its_agent_fails() {
    let Some(mut shop) = Shop::new() else { return };
    let secret = "made-up-token-0123456789";
    shop.world.export("AGENT_TOKEN", secret);
    let login = shop.shared().join("login");
    let script = format!(
        "[ -e {} ] || {{ echo \"$AGENT_TOKEN: not logged in\"; exit 1; }}; {FIX}",
        login.display()
    );
    shop.worker("maker", "passes: 3\nenv: [AGENT_TOKEN]", &script);
    let [first, second] = add_cards(&shop);
    shop.fleet("start maker").exits(0);
    let worker = shop.until_worker("maker-1", "paused");
    let reason = worker["reason"].as_str().unwrap();
    assert!(
        reason.contains("not logged in") && reason.contains("tries again in 1m"),
        "{worker}"
    );
    shop.expect(&first, "blocked", &["not logged in"]);
    assert_eq!(shop.expect(&second, "backlog", &[])["attempts"], 0);
    assert!(!(shop.notes(&first) + reason + &shop.log("maker-1")).contains(secret));

    shop.signal("login");
    shop.fleet("resume").exits(0);
    shop.until_card(&second, "review");
}

#[test]
fn an_agent_that_does_nothing_blocks_three_cards_at_most() {
    let Some(shop) = Shop::new() else { return };
    shop.worker("maker", "passes: 1", "echo Please log in.");
    let [blocked @ .., spared] = add_cards::<4>(&shop);
    shop.fleet("start maker").exits(0);
    let worker = shop.until_worker("maker-1", "paused");
    assert!(
        worker["reason"]
            .as_str()
            .unwrap()
            .contains("blocked 3 cards in a row"),
        "{worker}"
    );
    for id in blocked {
        shop.expect(&id, "blocked", &["changed nothing", "Please log in."]);
    }
    shop.expect(&spared, "backlog", &[]);
}

#[test]
fn a_provider_that_is_down_is_named() {
    let Some(shop) = Shop::new().filter(|_| require("curl")) else {
        return;
    };
    // Its port is taken, and nothing listens there.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let host = format!("models.test:{}", socket.local_addr().unwrap().port());
    shop.add_provider(&host);
    let script = format!(
        "{FIX}; curl -fsS --json '{{\"model\":\"gpt-4o\"}}' http://{host}/v1/chat/completions"
    );
    shop.worker("maker", &format!("passes: 3\nallow_net: [{host}]"), &script);
    let id = shop.add("Mend addition", &[]);
    shop.fleet("run maker --once").exits(1);
    let card = shop.expect(&id, "backlog", &["models.test did not answer"]);
    assert_eq!(card["attempts"], 1);
}

#[test]
fn what_cannot_work_does_not_start() {
    let Some(shop) = Shop::new() else { return };
    let refusals = [
        ("", "pass budget"),
        ("passes: 1\nsandbox: no-namespaces", "without namespaces"),
        ("passes: 1\nsandbox: read-only", "cannot write"),
        ("passes: 1\nsandbox: nonesuch", "nonesuch"),
    ];
    for (front, why) in refusals {
        shop.worker("maker", front, FIX);
        shop.fleet("start maker").exits(2).says(&[why]);
    }
    assert!(shop.listed("maker-1").is_null());

    let bare = Shop {
        world: World::new(),
    };
    bare.worker("maker", "passes: 1", FIX);
    bare.fleet("start maker").exits(2).says(&["repository"]);
}
