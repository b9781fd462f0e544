//! The host's layer of the policy.

use super::host::{ADA, Host};

#[test]
fn no_user_repository_or_flag_loosens_the_hosts_policy() {
    let policy = "[policy]\ndefault = 'deny'\nallow = ['Bash(echo *)']\ndeny = ['Bash(echo no)']\n";
    let Some(host) = Host::start(policy) else {
        return;
    };
    let loose = "[policy]\ndefault = 'allow'\nallow = ['Bash']\n";
    for file in [".config/belay/config.toml", "work/.belay.toml"] {
        host.write(&format!("home/{ADA}/{file}"), loose);
    }
    host.ctl(ADA, &["trust"]).ok();
    let run = |line| host.step(ADA, &["--allow-rule", "Bash"], line);
    run("echo yes").ok();
    for line in ["echo no", "ls"] {
        run(line).exits(126).says(&["host.toml"]);
    }
    let settings = host.json(ADA, &["config", "show"]);
    let mut settings = settings.as_array().unwrap().iter();
    let default = settings.find(|it| it["key"] == "policy.default").unwrap();
    assert_eq!([&default["value"], &default["layer"]], ["deny", "host"]);

    host.reload("[policy]\ndeny = ['Bash(ls']\n");
    assert!(host.log().contains("host.toml:2"));
    run("ls").exits(126);
    host.reload("[[hook]]\non = 'before'\ncommand = ['false']\n");
    run("echo yes").exits(126).says(&["hook false"]);
    host.reload("");
    run("ls").ok();
}

#[test]
fn a_trial_with_policy_off_is_still_held_to_the_hosts() {
    let Some(host) = Host::start("") else {
        return;
    };
    host.write(&format!("home/{ADA}/work/kept"), "");
    let eval = || {
        let flags = [
            "eval",
            "--json",
            "-n1",
            "--policy=off",
            "--check",
            "ls kept",
        ];
        host.ctl(ADA, &[&flags[..], &["--", "rm", "kept"]].concat())
    };
    let outcome = || eval().exits(0).json()["configurations"][0]["trials"][0]["outcome"].take();
    assert_eq!(outcome(), "failed");
    for rules in [
        "[policy]\ndeny = ['Bash(rm *)']\n",
        "[policy]\ndefault = 'deny'\n",
        "[[hook]]\non = 'before'\ncommand = ['false']\n",
    ] {
        host.reload(rules);
        eval().exits(2).says(&["policy refused", "host.toml"]);
    }
    host.reload("[[invariant]]\npreset = 'no-delete'\nmode = 'enforce'\n");
    assert_eq!(outcome(), "clean");
}
