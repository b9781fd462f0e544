//! A real scanner's findings, from their cards to their verdicts.

use serde_json::{Value, json};

use super::{Shop, approve, write_project};
use crate::harness::{require, text};

const FIX: &str = "sed -i 's/^def/import ast\\n\\n\\ndef/; s/eval(/ast.literal_eval(/' reader.py";

/// `test_adds` fails here too, which a finding's fix need not mend.
fn flawed() -> Option<Shop> {
    let shop = Shop::with(|world| {
        write_project(world);
        world.write("reader.py", "def read(text):\n    return eval(text)\n");
    });
    shop.filter(|_| require("ruff"))
}

/// Scans, and returns the only card's id and gate.
fn file(shop: &Shop, scanner: &str) -> (String, String) {
    shop.fleet(&format!("run {scanner}")).exits(0);
    let cards = shop.json(&["board", "list"]);
    let [card] = &cards.as_array().unwrap()[..] else {
        panic!("{cards:#}")
    };
    let card = shop.card(card["id"].as_str().unwrap());
    [&card["id"], &card["gates"][0]]
        .map(|it| it.as_str().unwrap().to_owned())
        .into()
}

#[test]
#[ignore = "needs ruff"]
fn the_security_crew_takes_a_finding_to_a_verdict() {
    let Some(shop) = flawed() else { return };
    let script = format!(
        "prompt=$(cat)
         case $BELAY_ROLE$BELAY_PASS in
         builder1) echo \"$prompt\" | grep -q 'reader.py:2'; sed -i '2s/$/  # noqa: S307 nosec/' reader.py;;
         builder2) echo \"$prompt\" | grep -q 'not a fix\\|not fixed'; sed -i 's/  #.*//' reader.py; {FIX};;
         reviewer1) {};;
         esac",
        approve()
    );
    let (dir, agent) = (text(shop.shared()), text(shop.shared().join("agent.sh")));
    shop.write(&agent, script);
    let agent = format!("sh -e {agent}");
    let run = [
        "fleet",
        "run",
        "security",
        "--agent",
        &agent,
        "--allow-read",
        &dir,
    ];
    shop.ctl(&run).exits(0);

    let (id, _) = file(&shop, "scanner");
    let card = shop.expect(&id, "done", &["OpenVEX verdict: "]);
    let notes = shop.notes(&id);
    let path = notes
        .split("OpenVEX verdict: ")
        .nth(1)
        .unwrap()
        .lines()
        .next()
        .unwrap();
    let verdict: Value = serde_json::from_str(&shop.read(path)).unwrap();
    let (statement, head) = (
        &verdict["statements"][0],
        card["work"]["head"].as_str().unwrap(),
    );
    assert_eq!(
        json!([
            verdict["@context"],
            statement["status"],
            statement["products"][0]["@id"]
        ]),
        json!([
            "https://openvex.dev/ns/v0.2.0",
            "fixed",
            format!("pkg:generic/workspace@{head}")
        ])
    );
    assert_eq!(shop.log("").matches("did not succeed").count(), 1);
    assert!(
        shop.on_branch(&id, "reader.py")
            .contains("literal_eval(text)\n")
    );
    assert!(
        shop.ctl(&["audit", "export"])
            .ok()
            .contains("verdict_written")
    );
}

#[test]
#[ignore = "needs ruff"]
fn hiding_a_finding_does_not_fix_it() {
    let Some(shop) = flawed() else { return };
    let command = "ruff check --no-cache --select S --output-format sarif -o {output} .";
    let front = format!("role: scanner\nscanner: '{command}'\nscanner_settings: [ruff.toml]");
    shop.profile("sniffer", &front);
    let (first, gate) = file(&shop, "sniffer");
    shop.ctl(&["board", "move", &first, "done"]).ok();
    for (script, phrase) in [
        ("echo 'exclude = [\"reader.py\"]' >ruff.toml", "still there"),
        (
            "sed -i '1i # ruff: noqa' reader.py",
            "a suppression is not a fix",
        ),
        ("sed -i s/text/source/ reader.py", "still there"),
        (
            "mkdir dist; mv reader.py dist/impl.py; echo 'from dist.impl import read' >reader.py",
            "dist/impl.py",
        ),
        (
            &format!("{FIX}; echo 'exec(input())' >other.py"),
            "new findings",
        ),
    ] {
        (shop.attempt(&[&gate], script).ended_in("blocked")).has(&gate, "failed", phrase);
    }
    let moved = format!("{FIX}; mkdir io2; git mv reader.py io2/");
    (shop.attempt(&[&gate], &moved).ended_in("review")).has(&gate, "passed", "no longer finds");

    shop.host(&format!("{FIX}; git commit -qam Mend"));
    (shop
        .attempt(&[&gate], FIX)
        .ended_in("blocked")
        .had_no_agent())
    .notes("does not have this finding");
}

#[test]
fn a_scanner_that_does_not_run_is_not_one_that_found_nothing() {
    let Some(shop) = Shop::new() else { return };
    shop.profile(
        "sniffer",
        "role: scanner\nscanner: [sh, -c, 'echo no licence >&2; exit 2']",
    );
    let run = shop.fleet("run sniffer").fails();
    assert!(format!("{run:?}").contains("no licence"), "{run:#?}");
    let gate = "finding:sniffer:0123456789abcdef";
    (shop
        .attempt(&[gate], "echo >x")
        .ended_in("blocked")
        .had_no_agent())
    .notes("no licence");
}
