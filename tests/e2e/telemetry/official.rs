//! Against OpenTelemetry's own Python packages.

use serde_json::Value;

use super::{attribute, spans, traceparent, under};
use crate::harness::{Background, Outcome, World, require_that, text};

/// With one step.
fn world() -> Option<World> {
    let world = World::new();
    let probe = [
        "-c",
        "import opentelemetry.sdk.trace, opentelemetry.exporter.otlp.proto.common",
    ];
    let found = world.command("python3").args(probe).output();
    let problem = "python3 lacks opentelemetry-sdk or opentelemetry-exporter-otlp-proto-common";
    require_that(found.is_ok_and(|it| it.status.success()), problem).then(|| {
        world.step("true").ok();
        world
    })
}

struct Receiver(Background);

impl Receiver {
    fn start(world: &World, args: &[&str]) -> Self {
        let mut python = world.command("python3");
        let server = Background::start(python.args(["-c", include_str!("receiver.py")]).args(args));
        server.wait_for_stdout("ready");
        Self(server)
    }

    fn url(&self, scheme: &str) -> String {
        format!(
            "{scheme}://127.0.0.1:{}",
            self.0.stdout().split(' ').next().unwrap()
        )
    }

    fn requests(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap();
        self.0.stdout().lines().skip(1).map(parse).collect()
    }
}

#[test]
#[ignore = "needs OpenTelemetry's Python packages"]
fn the_sdks_spans_and_belays_join_in_both_directions() {
    let Some(world) = world() else { return };
    world.ctl(&["trace", "new"]).ok();
    let file = text(world.outside.join("spans.pb"));
    let args = [
        "-c",
        include_str!("caller.py"),
        &text(world.bin.join("belayctl")),
        &file,
    ];
    assert_eq!(
        Outcome::of(world.command("python3").args(args)).ok(),
        "belay.step under read\nbelay.step under write\nbelay.trace under None\n"
    );
    let found = world.json(&["telemetry", "import", &file]);
    assert_eq!(
        [0, 1].map(|index| &found["steps"][index]["span"]["name"]),
        ["read", "write"]
    );
    assert_eq!(found["spans_without_steps"], 1);
}

#[test]
#[ignore = "needs OpenTelemetry's Python packages"]
fn only_what_the_protocol_calls_transient_is_tried_again() {
    let Some(world) = world() else { return };
    for (answers, requests, code, phrase) in [
        ("503,hang up", 3, 0, ""),
        ("400", 1, 125, "HTTP 400"),
        ("500", 1, 125, "HTTP 500"),
        // It asks for a longer pause than the time limit leaves.
        ("429", 1, 125, "HTTP 429"),
        ("partial", 1, 125, "rejected 1 of a batch: too old\\x1b[2J"),
        ("page", 1, 125, "not OTLP"),
    ] {
        let receiver = Receiver::start(&world, &[answers]);
        let export = [
            "telemetry",
            "export",
            "--no-verify",
            "--endpoint",
            &receiver.url("http"),
        ];
        world.ctl(&export).exits(code).says(&[phrase]);
        assert_eq!(receiver.requests().len(), requests, "{answers}");
    }
}

#[test]
#[ignore = "needs OpenTelemetry's Python packages"]
fn the_standard_variables_set_it_up_over_tls() {
    let Some(mut world) = world() else { return };
    let [certificate, key] = ["c.pem", "k.pem"].map(|it| text(world.outside.join(it)));
    world.host(&format!(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=collector \
         -keyout {key} -out {certificate} -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
    ));
    let receiver = Receiver::start(&world, &["", &certificate, &key]);
    world.export(
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        receiver.url("https") + "/base/",
    );
    world.export(
        "OTEL_EXPORTER_OTLP_HEADERS",
        "Authorization=Bearer%20made-up, x-team = a=b",
    );
    world.export("OTEL_SERVICE_NAME", "nightly");
    world
        .ctl(&["telemetry", "export"])
        .exits(125)
        .says(&["certificate"]);
    world.export("OTEL_EXPORTER_OTLP_CERTIFICATE", certificate);
    assert_eq!(world.json(&["telemetry", "export"])["spans"], 2);
    world.ctl(&["telemetry", "export", "--print"]).ok();
    world.export("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", receiver.url("https"));
    world.ctl(&["telemetry", "export"]).ok();

    let requests = receiver.requests();
    assert_eq!(
        Vec::from_iter(requests.iter().map(|it| &it["path"])),
        ["/base/v1/traces", "/"]
    );
    let headers = ["authorization", "x-team", "content-type"].map(|it| &requests[0]["headers"][it]);
    assert_eq!(headers, ["Bearer made-up", "a=b", "application/x-protobuf"]);
    assert_eq!(
        attribute(&requests[0]["resourceSpans"][0]["resource"], "service.name"),
        "nightly"
    );
    assert_eq!(attribute(&spans(&requests[0])[1], "belay.verdict"), "PASS");
}

#[test]
#[ignore = "needs OpenTelemetry's Python packages"]
fn an_evaluation_is_one_tree_under_its_caller() {
    let Some(world) = world() else { return };
    let receiver = Receiver::start(&world, &[""]);
    let otlp = format!("--otlp={}", receiver.url("http"));
    let args = [
        "eval",
        "-n2",
        &otlp,
        "--check",
        "test -e private1",
        "sh",
        "-c",
        "touch private$BELAY_TRIAL",
    ];
    under(&world, &traceparent("d1"), &args).ok();
    let request = &receiver.requests()[0];
    assert!(!request.to_string().contains("private"));
    let spans = spans(request);
    let name_of = |id: &Value| {
        spans
            .iter()
            .find(|it| it["spanId"] == *id)
            .map(|it| &it["name"])
    };
    let edges = spans.iter().map(|it| {
        format!(
            "{} in {}",
            it["name"],
            name_of(&it["parentSpanId"]).unwrap_or(&it["parentSpanId"])
        )
    });
    let trial = r#""belay.step" in "belay.trace", "belay.trace" in "belay.trial", "belay.trial" in "belay.eval""#;
    // The last is 00000000000000d1, in base64.
    assert_eq!(
        Vec::from_iter(edges).join(", "),
        format!(r#"{trial}, {trial}, "belay.eval" in "AAAAAAAAANE=""#)
    );
    assert!(spans.iter().all(|it| it["traceId"] == spans[0]["traceId"]));
    assert_eq!(
        [2, 5].map(|it| attribute(&spans[it], "belay.trial.outcome")),
        ["clean", "failed"]
    );
}
