use belay_fleet::{
    Scan,
    finding::Level,
    sarif::{self, Error},
    vex::{Status, Verdict},
};
use serde_json::{Value, json};

use crate::assert_has;

pub fn result(rule: &str, uri: &str, line: usize) -> Value {
    let place = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}});
    json!({"ruleId": rule, "message": {"text": "It is unsafe."}, "locations": [{"physicalLocation": place}]})
}

/// Every file has the text `code`.
pub fn read(run: Value, code: &str) -> Result<Scan, Error> {
    let log = json!({"version": "2.1.0", "runs": [run]}).to_string();
    sarif::read(log.as_bytes(), "/ws".as_ref(), &mut |path| {
        assert!(!path.starts_with('/') && !path.contains(".."), "{path}");
        Some(code.into())
    })
}

#[test]
fn a_location_becomes_a_path_in_the_workspace() {
    let path = |location: Value| {
        let run = json!({
            "originalUriBaseIds": {
                "ROOT": {"uri": "file:///ws/"},
                "SRC": {"uri": "src/", "uriBaseId": "ROOT"},
                "LOOP": {"uriBaseId": "LOOP"},
            },
            "artifacts": [{"location": {"uri": "listed.py"}}],
            "results": [{"ruleId": "R", "locations": [{"physicalLocation": {"artifactLocation": location}}]}],
        });
        read(run, "").unwrap().findings.remove(0).path
    };
    let cases = [
        (json!({"uri": "./a/../b.py"}), "b.py"),
        (
            json!({"uri": "file:///ws/my%20dir/%C3%A9.py"}),
            "my dir/é.py",
        ),
        (
            json!({"uri": "my dir/100%.py", "uriBaseId": "%SRCROOT%"}),
            "my dir/100%.py",
        ),
        (
            json!({"uri": "file://localhost/ws/a.py", "uriBaseId": "SRC"}),
            "a.py",
        ),
        (json!({"uri": "a.py", "uriBaseId": "SRC"}), "src/a.py"),
        (json!({"uri": "a.py", "uriBaseId": "LOOP"}), "a.py"),
        (json!({"index": 0}), "listed.py"),
        (json!({"index": -1}), ""),
        (json!({"uri": "%2e%2e/wsx/a.py"}), "/wsx/a.py"),
        (
            json!({"uri": "https://example.com/../a"}),
            "https://example.com/../a",
        ),
    ];
    for (location, expected) in cases {
        assert_eq!(path(location), expected);
    }
}

#[test]
fn a_result_takes_what_it_lacks_from_its_rule() {
    let rule = json!({
        "id": "py/eval",
        "name": "Eval",
        "helpUri": "https://example.com/eval",
        "defaultConfiguration": {"level": "error"},
        "messageStrings": {"default": {"text": "{1} reaches {0}, {{x}} {7}"}},
        "properties": {"tags": ["external/cwe/cwe-095", "CWE-95: Eval", "cve-2024-3094"]},
        "relationships": [{"target": {"id": "78", "toolComponent": {"name": "CWE"}}}],
    });
    let run = json!({
        "tool": {"driver": {"name": "Scan", "version": "1.2", "rules": null}, "extensions": [{"rules": [rule]}]},
        "results": [
            {"ruleId": "other", "message": {"text": "{0} {{"}, "locations": null, "suppressions": null},
            {"rule": {"index": 0, "toolComponent": {"index": 0}}, "message": {"id": "default", "arguments": ["eval", "{0}"]}},
        ],
    });
    let scan = read(run, "").unwrap();
    let [worst, other] = &scan.findings[..] else {
        panic!("{scan:?}")
    };
    assert_eq!(
        (&*scan.tool, &*worst.rule, worst.level),
        ("Scan 1.2", "py/eval", Level::Error)
    );
    assert_eq!(worst.message, "{0} reaches eval, {x} {7}");
    assert_eq!(worst.aliases, ["CWE-95", "CVE-2024-3094", "CWE-78"]);
    assert_has(worst.title(), "Fix py/eval (Eval) in the project [");
    assert_has(worst.body(&scan.tool), "See https://example.com/eval");
    assert_eq!((&*other.message, other.level), ("{0} {{", Level::Warning));
    assert!(worst.priority() > other.priority());
}

#[test]
fn only_problems_are_findings_and_only_accepted_suppressions_count() {
    let suppressed = |key: &str, value: Value| {
        let mut result = result("R", "a.py", 1);
        result[key] = value;
        let scan = read(json!({"results": [result]}), "x").unwrap();
        scan.findings.first().map(|it| it.suppressed)
    };
    assert_eq!(suppressed("kind", json!("pass")), None);
    assert_eq!(suppressed("baselineState", json!("absent")), None);
    assert_eq!(suppressed("kind", json!("review")), Some(false));
    assert_eq!(suppressed("suppressions", json!([])), Some(false));
    assert_eq!(
        suppressed("suppressions", json!([{"status": "rejected"}])),
        Some(false)
    );
    assert_eq!(
        suppressed("suppressions", json!([{"kind": "inSource"}])),
        Some(true)
    );
}

#[test]
fn a_scan_that_did_not_happen_is_not_a_clean_one() {
    let bytes = |log: &str| sarif::read(log.as_bytes(), "/ws".as_ref(), &mut |_| None);
    let clean = r#"{"version": "2.1.0", "runs": [{"results": []}]}"#;
    assert_eq!(bytes(&format!("\u{feff}{clean}\r\n")).unwrap().findings, []);
    assert_eq!(bytes(" \n"), Err(Error::Empty));
    assert_eq!(
        bytes(&" ".repeat(sarif::MAX_BYTES + 1)),
        Err(Error::TooLarge)
    );
    let cases = [
        ("Scanning…\n{}", "it starts with \"Scanning…"),
        (&clean[..30], "EOF while parsing"),
        ("{}", "no `version`"),
        (&clean.replace("2.1.0", "1.0.0"), "its version is 1.0.0"),
        (r#"{"version": "2.1.0", "runs": []}"#, "no run"),
        (&clean.replace("[]", "null"), "no `results`"),
    ];
    for (log, said) in cases {
        assert_has(bytes(log).unwrap_err(), said);
    }
    let invoked = |invocation| read(json!({"invocations": [invocation], "results": []}), "");
    assert!(matches!(
        invoked(json!({"executionSuccessful": false})),
        Err(Error::Failed(_))
    ));
    let mut error = json!({"level": "error", "message": {"text": "No rules."}});
    assert_eq!(
        invoked(json!({"toolExecutionNotifications": [error]})),
        Err(Error::Failed("No rules.".into()))
    );
    error["locations"] = result("", "broken.py", 1)["locations"].clone();
    assert_eq!(
        invoked(json!({"toolConfigurationNotifications": [error]}))
            .unwrap()
            .problems[0]
            .path,
        "broken.py"
    );
}

#[test]
fn whatever_a_scanner_says_fits_on_a_card() {
    let long = "é\n\u{1b}".repeat(20_000);
    let mut result = result(&long, &long, 4_000_000_000);
    result["message"] = json!({"text": "{0}".repeat(10_000), "arguments": [long]});
    let run = json!({"tool": {"driver": {"name": long, "rules": [{"id": long, "name": long}]}}, "results": [result]});
    let scan = read(run, "").unwrap();
    let (title, body) = (scan.findings[0].title(), scan.findings[0].body(&scan.tool));
    assert!(
        title.chars().count() <= belay_board::limits::TITLE && !title.contains(char::is_control)
    );
    assert!(body.len() < 4096 && !body.contains('\u{1b}'));
}

#[test]
fn a_verdict_is_openvex_and_quotes_no_code() {
    let document = |rule, status| {
        let scan = read(
            json!({"results": [result(rule, "a.py", 1)]}),
            "key = 'hunter2'",
        )
        .unwrap();
        let verdict = Verdict {
            finding: &scan.findings[0],
            tool: "Scan 1",
            product: "my app",
            commit: "abc123",
            status,
            card: "0123",
            unix_ms: 86_400_500,
        };
        assert!(!verdict.document().contains("hunter2") && !verdict.document().contains("unsafe"));
        serde_json::from_str::<Value>(&verdict.document()).unwrap()
    };
    let (fixed, affected) = (
        document("B105", Status::Fixed),
        document("CVE-2024-3094", Status::Affected),
    );
    assert_eq!(fixed["@context"], "https://openvex.dev/ns/v0.2.0");
    assert_eq!(
        (&fixed["timestamp"], &fixed["version"]),
        (&json!("1970-01-02T00:00:00Z"), &json!(1))
    );
    assert_ne!(fixed["@id"], affected["@id"]);
    let (fixed, affected) = (&fixed["statements"][0], &affected["statements"][0]);
    assert_eq!(fixed["products"][0]["@id"], "pkg:generic/my%20app@abc123");
    assert_eq!(
        (&fixed["status"], &affected["status"]),
        (&json!("fixed"), &json!("affected"))
    );
    assert_has(&fixed["vulnerability"]["name"], "B105/");
    assert_eq!(affected["vulnerability"]["name"], "CVE-2024-3094");
    assert!(affected["action_statement"].is_string());
}
