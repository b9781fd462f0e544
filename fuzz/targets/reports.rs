//! Imported spans, a saved baseline and a `traceparent`.
#![cfg_attr(fuzzing, no_main)]

use belay_proto::TraceParent;
use belay_report::{Baseline, otlp::import};

fn check(data: &[u8]) {
    if let Ok(spans) = import(data) {
        assert!(!spans.is_empty());
    }
    if let Ok(baseline) = Baseline::parse(data) {
        assert_eq!(
            Baseline::parse(baseline.to_json().as_bytes()).unwrap(),
            baseline
        );
    }
    let text = String::from_utf8_lossy(data);
    if let Some(parent) = TraceParent::parse(&text) {
        assert!(text.contains(&parent.to_string()[2..]));
    }
}

belay_fuzz::target!(check);
