//! What is recorded of a call, and that the totals last.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{APIS, Metered, provider::REPLY, statuses};
use crate::harness::{is_alive, require, send, wait_for};

#[test]
fn each_api_is_metered_streamed_or_not_and_no_text_is_kept() {
    if !require("curl") {
        return;
    }
    let it = Metered::new("");
    let mut script = String::new();
    for (path, model, _) in APIS {
        for stream in [false, true] {
            let options = json!({"include_usage": true});
            let body = json!({"model": model, "stream": stream, "stream_options": options, "input": "my prompt"});
            script += &(it.post(&format!("/gateway{path}"), &body.to_string()) + "\n");
        }
    }
    script += &it.post(
        "/v1/messages/count_tokens",
        r#"{"model":"claude-sonnet-4-6"}"#,
    );
    let run = it.world.step(&script);
    let stdout = run.says(&["6 model calls, 7200 tokens, cost $0.0238"]).ok();
    assert_eq!(
        (statuses(&stdout), it.provider.requests()),
        (vec![200; 7], 7)
    );

    let calls = it.calls();
    assert_eq!(calls.len(), 6);
    for (index, call) in calls.iter().enumerate() {
        let (_, model, cost) = APIS[index / 2];
        let tokens = ["input", "cache_read", "output"].map(|key| &call["tokens"][key]);
        assert_eq!(tokens, [400, 600, 200], "{call:#}");
        assert_eq!(call["model"], model);
        assert_eq!(call["nanodollars"], cost * 1000);
        assert_eq!(call["streamed"], index % 2 == 1);
        assert_eq!(call["outcome"], "completed");
        assert_eq!(call["estimated"], false);
        assert!(call["first_byte_us"].as_u64().unwrap() <= call["duration_us"].as_u64().unwrap());
    }
    let shown = it.world.ctl(&["show"]).ok();
    assert!(
        shown.contains("gpt-4o at models.test: 400 in, 600 from the cache, 200 out"),
        "{shown}"
    );
    let stored = it
        .world
        .host("cd $BELAY_HOME; cat usage.jsonl workspaces/*/traces/*");
    assert!(stored.contains("gpt-4o") && !stored.contains("my prompt") && !stored.contains(REPLY));

    let usage = it.world.json(&["usage"]);
    assert_eq!(usage["models"][0]["name"], "gpt-4o");
    assert_eq!(usage["models"][0]["calls"], 4);
    for period in ["trace", "day", "month"] {
        assert_eq!(usage[period]["nanodollars"], 23_760_000);
        assert_eq!(usage[format!("{period}s")], json!([usage[period]]));
    }
    it.world.ctl(&["verify"]);
    assert_eq!(it.provider.requests(), 7, "a replay spends nothing");
}

#[test]
fn what_is_not_known_says_so() {
    if !require("curl") {
        return;
    }
    let it = Metered::new("");
    let token = format!("ghp_{}", "aB3dE5gH7jK9".repeat(3));
    it.world.write(
        "body",
        json!({"model": format!("novel-{token}"), "stream": true}).to_string(),
    );
    let host = it.provider.host();
    it.configure(&format!(
        "[[network.host]]\nname = '{host}'\nsecrets = 'allow'"
    ));
    let run = it.world.step(&it.post(APIS[0].0, "@body"));
    run.says(&["cost unknown (1 estimated, 1 without a price)"])
        .ok();
    let call = &it.calls()[0];
    assert_eq!(
        (&call["dollars"], &call["tokens"]["total"]),
        (&Value::Null, &json!(6))
    );
    let usage = it.world.ctl(&["usage"]).ok();
    assert!(
        usage.contains("unknown") && usage.contains("novel-[REDACTED"),
        "{usage}"
    );
}

#[test]
fn a_stream_passes_at_once_and_counts_while_it_runs_and_after_a_crash() {
    if !require("curl") {
        return;
    }
    let it = Metered::new("");
    let body = json!({"model": "gpt-4o", "stream": true, "hang": true, "input": "x".repeat(400)});
    let script = format!(
        "echo ready; {}; {}",
        it.chat(),
        it.post(APIS[1].0, &body.to_string())
    );
    let client = it.world.start_step(&script);
    client.wait_for_stdout("response.output_text.delta");
    assert_eq!(it.tokens("trace"), 1200 + 100);

    let daemon = it.world.daemon_pid();
    send(daemon, Signal::KILL);
    wait_for("the daemon to die", || !is_alive(daemon));
    client.finish();
    it.world.ctl(&["trace", "new"]).ok();
    it.world.ctl(&["gc", "--keep", "0s"]).ok();
    let usage = it.world.json(&["usage"]);
    let total = &usage["traces"][0];
    assert_eq!(
        [&total["tokens"]["total"], &total["estimated_calls"]],
        [1300, 1]
    );
    assert_eq!(usage["months"][0]["tokens"]["total"], 1300);
    assert_eq!(usage["notes"], json!([]));
}

#[test]
fn a_call_that_its_step_abandons_is_estimated() {
    if !require("curl") {
        return;
    }
    let it = Metered::new("");
    let body = r#"{"model":"claude-sonnet-4-6","stream":true,"hang":true}"#;
    let post = it.post(APIS[2].0, body);
    let script = format!("{post} >/tmp/out & until grep -qs Words /tmp/out; do sleep 0.02; done");
    it.world.step(&script).ok();
    let call = &it.calls()[0];
    assert_eq!(
        (&call["outcome"], &call["estimated"]),
        (&json!("cut_off"), &json!(true))
    );
    assert_eq!(call["tokens"]["total"], 1000 + 5);
}

#[test]
fn a_provider_that_cannot_be_reached_costs_nothing() {
    if !require("curl") {
        return;
    }
    let it = Metered::new("");
    // Bound, so that nobody else gets the port, and not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let host = format!("models.test:{}", socket.local_addr().unwrap().port());
    it.configure(&format!("[[network.host]]\nname = '{host}'"));
    let post = it.chat().replace(&it.provider.host(), &host);
    let stdout = it.world.step_with(&["--allow-net", &host], &post).ok();
    assert_eq!((statuses(&stdout), it.tokens("trace")), (vec![502], 0));
}

#[test]
fn the_day_is_the_local_one() {
    let mut days = Vec::new();
    for zone in ["EAST-14", "WEST12"] {
        let mut it = Metered::new("");
        it.world.export("TZ", zone);
        days.push(it.world.json(&["usage"])["day"]["name"].to_string());
        assert!(!it.world.belay_home.join("usage.jsonl").exists());
    }
    assert!(days[0] > days[1], "{days:?}");
}

#[test]
fn a_call_is_exported_as_a_span_under_its_step() {
    let metered = Metered::new("");
    metered.world.step(&metered.chat()).ok();
    let spans = crate::telemetry::exported(&metered.world);
    let attribute = |key| crate::telemetry::attribute(&spans[0], key);
    assert_eq!(spans[0]["parentSpanId"], spans[1]["spanId"]);
    assert_eq!(attribute("gen_ai.request.model"), "gpt-4o");
    assert_eq!(attribute("belay.cost_usd"), 0.00375);
    let tokens = ["gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"].map(attribute);
    assert_eq!(
        tokens
            .map(|it| it.as_str().unwrap().parse::<u64>().unwrap())
            .iter()
            .sum::<u64>(),
        1200
    );
}
