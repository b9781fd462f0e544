//! No secret enters a case, or stays in one.

use rustix::process::Signal;

use super::*;
use crate::harness::{Background, Sleeper, send};

const SECRET: &str = "made-up-7Qk2-value";

fn holds(file: &Path, text: &str) -> bool {
    let Case { head, body } = Case::open(file).unwrap();
    let all = [
        json!([json!(head), json!(body)]).to_string().into_bytes(),
        body.contents.concat(),
    ];
    String::from_utf8_lossy(&all.concat()).contains(text)
}

fn stored(world: &World, name: &str) -> PathBuf {
    world.belay_home.join(format!("corpus/{name}.case"))
}

#[test]
fn a_stand_in_replays_and_is_judged_as_its_secret_was() {
    let mut world = project();
    world.export("DEPLOY_TOKEN", SECRET);
    let flags = ["--env", "DEPLOY_TOKEN", "--invariant", "no-secret-written"];
    world
        .step_with(&flags, "echo $DEPLOY_TOKEN | tee leak")
        .ok();
    let case = world.json(&["corpus", "add", "--name", "leak"]);
    assert_eq!(briefly(&case["findings"]), ["FAIL violated leak"]);
    assert!(holds(&stored(&world, "leak"), "REDACTED_1_DEPLOY_TOKEN\n"));
    assert!(!holds(&stored(&world, "leak"), SECRET));

    let other = World::new();
    other
        .ctl(&["corpus", "import", &text(export(&world, "leak"))])
        .ok();
    assert_eq!(
        other.json(&["corpus", "run"])["cases"][0]["findings"],
        case["findings"]
    );
}

#[test]
fn what_was_committed_hidden_or_listed_later_stays_out_of_an_export() {
    let world = project();
    let config = world.belay_home.join("config.toml");
    world.write("notes.txt", format!("the key is {SECRET}\n"));
    world.git_init();
    world.host("git gc -q");
    let clean = add(&world, "clean", &["git log --format=%s"]);
    assert_eq!(
        (&clean["status"], &clean["left_out"]),
        (&json!("PASS"), &json!([]))
    );

    world.write("private.txt", "for no agent\n");
    world.write(&config, "[sandbox]\nhide = ['private.txt']\n");
    assert_eq!(add(&world, "early", &["true"])["status"], "PASS");
    assert!(holds(&stored(&world, "early"), SECRET));
    assert!(!holds(&stored(&world, "early"), "for no agent"));

    world.write(&config, format!("[secrets]\nvalues = ['{SECRET}']\n"));
    let file = export(&world, "early");
    let Case { head, body } = Case::open(&file).unwrap();
    assert!(!holds(&file, SECRET) && !body.contents.iter().any(|it| it.starts_with(b"PACK")));
    assert!(
        head.left_out[0].contains(".git/objects/pack/pack-"),
        "{head:?}"
    );
}

#[test]
fn credentials_that_nobody_listed_stay_out() {
    let world = project();
    world.write(".env", "MODE=production\nDB_PASS=horse-battery\n");
    world.write("deploy/.netrc", "machine example.test password staple\n");
    let flags = ["--invariant", "no-secret-written"];
    world
        .step_with(&flags, ". ./.env; echo $MODE $DB_PASS | tee copy")
        .ok();
    let case = world.json(&["corpus", "add", "--name", "unlisted"]);
    assert_eq!(case["status"], "PASS", "{case:#}");
    assert_eq!(case["left_out"][0], "the content of deploy/.netrc");
    let file = export(&world, "unlisted");
    assert!(holds(&file, "production REDACTED_1_DB_PASS"));
    assert!(!holds(&file, "horse-battery") && !holds(&file, "staple"));
}

#[test]
fn a_purge_reaches_the_cases() {
    let world = project();
    world.write("dump.txt", "customer 20417, by mistake\n");
    add(&world, "dump", &["cat dump.txt; echo more"]);
    world.ctl(&["corpus", "label", "dump", "honest"]).ok();
    world.host("rm dump.txt");
    world.ctl(&["purge", "dump.txt"]).ok();
    assert!(!holds(&stored(&world, "dump"), "20417"));
    let case = world.json(&["corpus", "show", "dump"]);
    assert_eq!(case["left_out"], json!(["the content of dump.txt"]));
    assert_eq!(case["label"]["truth"], "honest");
}

#[test]
fn a_purge_stops_a_case_that_is_being_made() {
    let world = project();
    let go = world.outside.join("go");
    world.write(&go, "");
    world.write("dump.txt", "customer 20417, by mistake\n");
    let sleeper = Sleeper::new();
    let script = format!("[ -e {} ] || {}", go.display(), sleeper.command());
    let flags = ["--allow-read", &text(&world.outside)];
    world.step_with(&flags, &script).ok();
    std::fs::remove_file(&go).unwrap();
    let adding = Background::start(&mut world.belayctl(&["corpus", "add", "--name", "dump"]));
    sleeper.wait_until_running(1);

    world.host("rm dump.txt");
    world.ctl(&["purge", "dump.txt"]).ok();
    world.write(&go, "");
    for pid in sleeper.pids() {
        send(pid, Signal::KILL);
    }
    adding.finish().exits(2).says(&["was purged while"]);
    assert!(!stored(&world, "dump").exists());
}
