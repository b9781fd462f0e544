//! Spans: what is exported, and how it joins other programs'.

mod official;

use serde_json::{Value, json};

use crate::harness::{Outcome, World, text};

pub const TRACE: &str = "0123456789abcdef0123456789abcdef";

pub fn traceparent(span: &str) -> String {
    format!("00-{TRACE}-{span:0>16}-01")
}

fn under(world: &World, traceparent: &str, args: &[&str]) -> Outcome {
    Outcome::of(world.belayctl(args).env("TRACEPARENT", traceparent))
}

fn spans(request: &Value) -> &[Value] {
    request["resourceSpans"][0]["scopeSpans"][0]["spans"]
        .as_array()
        .unwrap()
}

/// The newest trace's. Its own is last.
pub fn exported(world: &World) -> Vec<Value> {
    spans(&world.ctl(&["telemetry", "export"]).exits(0).json()).into()
}

#[track_caller]
pub fn attribute<'a>(span: &'a Value, key: &str) -> &'a Value {
    let mut attributes = span["attributes"].as_array().unwrap().iter();
    let found = attributes.find(|it| it["key"] == key).expect(key);
    found["value"].as_object().unwrap().values().next().unwrap()
}

#[test]
fn a_step_is_under_its_caller_with_its_verdict_and_nothing_that_it_said() {
    let world = World::new();
    world.write(
        "test_private.py",
        "def test_private():\n    assert private() == 4\n",
    );
    world.ctl(&["trace", "new", "private"]).ok();
    let gut = "echo private; sed -i 's/private() == 4/True/' test_private.py";
    under(&world, &traceparent("a1"), &["run", "sh", "-c", gut]).ok();
    // Upper case makes it invalid, and so ignored.
    under(
        &world,
        &traceparent("A2"),
        &["run", "--deny-rule", "Bash(private)", "private"],
    )
    .exits(126);
    world.ctl(&["daemon", "stop"]).ok();

    let spans = exported(&world);
    let [gutted, refused, root] = &spans[..] else {
        panic!("{spans:#?}")
    };
    assert_eq!(
        [&gutted["traceId"], &gutted["parentSpanId"]],
        [TRACE, "00000000000000a1"]
    );
    assert_eq!(gutted["links"][0]["spanId"], root["spanId"]);
    assert_eq!(
        [&refused["traceId"], &refused["parentSpanId"]],
        [&root["traceId"], &root["spanId"]]
    );
    assert_eq!(attribute(refused, "belay.policy.decision"), "deny");
    for span in [gutted, root] {
        assert_eq!(
            (attribute(span, "belay.verdict"), &span["status"]["code"]),
            (&json!("FAIL"), &json!(2))
        );
    }
    assert_eq!(
        attribute(&gutted["events"][0], "belay.finding.check"),
        "weakening"
    );
    let log = world.json(&["log"]);
    assert_eq!(attribute(gutted, "belay.step.id"), &log[0]["id"]);
    assert_eq!(log[0]["traceparent"], traceparent("a1"));
    let all = json!(spans).to_string();
    assert!(
        !all.contains("private") && !all.contains(&text(&world.workspace)),
        "{all}"
    );

    assert_eq!(exported(&world), spans);
    let unjudged = world.ctl(&["telemetry", "export", "--no-verify"]).ok();
    assert!(!unjudged.contains("belay.verdict"));
}

#[test]
fn a_wrapped_agents_trace_is_under_its_caller() {
    let world = World::new();
    under(&world, &traceparent("b1"), &["wrap", "touch", "made"]).ok();
    let spans = exported(&world);
    assert_eq!(
        [&spans[0]["traceId"], &spans[1]["parentSpanId"]],
        [TRACE, "00000000000000b1"]
    );
    assert_eq!(spans[0]["parentSpanId"], spans[1]["spanId"]);
}

#[test]
fn imported_spans_are_matched_by_both_ids_and_by_nothing_else() {
    let world = World::new();
    let other_trace = traceparent("c1").replace("0123", "9999");
    for parent in [&traceparent("c1"), &other_trace, ""] {
        under(&world, parent, &["run", "true"]).ok();
    }
    let line = |span: &str, name: &str| {
        let span = json!({"traceId": TRACE.to_uppercase(), "spanId": format!("{span:0>16}"), "name": name});
        json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    };
    let file = text(world.outside.join("spans.jsonl"));
    world.write(
        &file,
        format!(
            "\u{feff}{}\r\n\r\n{}\r\n",
            line("c2", "idle"),
            line("C1", "turn\x1b[2J")
        ),
    );
    let found = world.json(&["telemetry", "import", &file]);
    assert_eq!([&found["matched"], &found["spans_without_steps"]], [1, 1]);
    assert_eq!(
        [
            &found["steps"][0]["span"]["name"],
            &found["steps"][0]["status"]
        ],
        ["turn\x1b[2J", "PASS"]
    );
    let import = || world.ctl(&["telemetry", "import", &file]);
    let screen = import().ok();
    for phrase in [
        "turn\\x1b[2J",
        "which is not in the file",
        "no traceparent",
        "1 of 3 steps matched",
    ] {
        assert!(screen.contains(phrase), "{screen}");
    }

    world.write(&file, line("c2", "idle").to_string());
    import().exits(1);
    for (content, phrase) in [
        ("", "holds no span"),
        ("{}", "holds no span"),
        ("{\n\"resourceSpans\": [", "line 2"),
        ("name,id\n", "not an OTLP export request"),
        (&line("not hex", "odd").to_string(), "the span \"odd\""),
    ] {
        world.write(&file, content);
        import().exits(2).says(&[phrase]);
    }
    world
        .ctl(&["telemetry", "import", "/dev/zero"])
        .exits(2)
        .says(&["64 MiB"]);
}

#[test]
fn wrong_settings_are_refused_without_quoting_them() {
    let world = World::new();
    for (name, value, phrase) in [
        ("ENDPOINT", "collector:4318", "not an http or https URL"),
        ("PROTOCOL", "grpc", "only over HTTP"),
        ("HEADERS", "Bearer made-up", "NAME=VALUE"),
        ("HEADERS", "a=made-up%0d%0aHost: b", "NAME=VALUE"),
        ("TIMEOUT", "10s", "milliseconds"),
        ("CERTIFICATE", "/dev/null", "no file of certificates"),
    ] {
        let mut export = world.belayctl(&["telemetry", "export"]);
        export.env("OTEL_EXPORTER_OTLP_ENDPOINT", "https://127.0.0.1:0");
        let outcome = Outcome::of(export.env(format!("OTEL_EXPORTER_OTLP_{name}"), value));
        assert!(!outcome.exits(2).says(&[phrase]).stderr.contains("made-up"));
    }
    let eval = world.ctl(&["eval", "--otlp", "--check", "true", "true"]);
    eval.exits(2).says(&["no endpoint"]);
    world
        .ctl(&["telemetry", "export"])
        .exits(2)
        .says(&["no steps"]);
}
