//! Making spans.

use belay_proto::{TraceParent, VERSION};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value::Value},
    resource::v1::Resource,
    trace::v1::{
        ResourceSpans, ScopeSpans, Span, SpanFlags, Status,
        span::{Event, Link, SpanKind},
        status::StatusCode,
    },
};
use sha2::{Digest, Sha256};

const NAME_LIMIT: usize = 128;
const SAMPLED: u32 = 1;

pub type Spans = Vec<Span>;

#[derive(Default)]
pub(super) struct Attributes(Vec<KeyValue>);

impl Attributes {
    fn with(mut self, key: &str, value: Option<Value>) -> Self {
        self.0.extend(value.map(|value| KeyValue {
            key: key.into(),
            value: Some(AnyValue { value: Some(value) }),
            ..KeyValue::default()
        }));
        self
    }

    /// The only way for text to get in. What does not look like an identifier is left out.
    pub fn name(self, key: &str, name: &str) -> Self {
        let is_plain = |it: u8| it.is_ascii_alphanumeric() || b"_.-/:@".contains(&it);
        let is_name = (1..=NAME_LIMIT).contains(&name.len()) && name.bytes().all(is_plain);
        self.with(key, is_name.then(|| Value::StringValue(name.into())))
    }

    pub fn number(self, key: &str, number: Option<impl TryInto<i64>>) -> Self {
        self.with(
            key,
            number
                .and_then(|it| it.try_into().ok())
                .map(Value::IntValue),
        )
    }

    pub fn real(self, key: &str, number: Option<f64>) -> Self {
        self.with(key, number.map(Value::DoubleValue))
    }

    pub fn flag(self, key: &str, flag: bool) -> Self {
        self.with(key, Some(Value::BoolValue(flag)))
    }
}

/// Where a span hangs.
#[derive(Clone, Copy)]
pub(super) enum Parent {
    None,
    Caller(TraceParent),
    Own(TraceParent),
}

impl From<Option<TraceParent>> for Parent {
    fn from(caller: Option<TraceParent>) -> Self {
        caller.map_or(Self::None, Self::Caller)
    }
}

pub(super) struct Draft {
    pub context: TraceParent,
    span: Span,
}

impl Draft {
    /// Its ids follow from `key`, so that exporting again gives the same spans.
    pub fn new(name: &'static str, key: &str, parent: Parent) -> Self {
        let digest: [u8; 32] = Sha256::digest(format!("{name} {key}")).into();
        let [trace, span] = [0, 1].map(|half| u128::from_be_bytes(digest.as_chunks().0[half]));
        let (above, remote) = match parent {
            Parent::None => (None, 0),
            Parent::Own(it) => (Some(it), 0),
            Parent::Caller(it) => (Some(it), SpanFlags::ContextIsRemoteMask as u32),
        };
        let context = TraceParent {
            trace: above.map_or(trace.max(1), |it| it.trace),
            span: (span as u64).max(1),
            flags: SAMPLED as u8,
        };
        let span = Span {
            name: name.into(),
            trace_id: context.trace.to_be_bytes().into(),
            span_id: context.span.to_be_bytes().into(),
            parent_span_id: above.map_or_else(Vec::new, |it| it.span.to_be_bytes().into()),
            flags: SAMPLED | SpanFlags::ContextHasIsRemoteMask as u32 | remote,
            kind: SpanKind::Internal.into(),
            ..Span::default()
        };
        Self { context, span }
    }

    pub fn link(&mut self, to: TraceParent) {
        self.span.links.push(Link {
            trace_id: to.trace.to_be_bytes().into(),
            span_id: to.span.to_be_bytes().into(),
            ..Link::default()
        });
    }

    /// It is dated to the span's end.
    pub fn event(&mut self, name: &'static str, attributes: Attributes) {
        self.span.events.push(Event {
            name: name.into(),
            attributes: attributes.0,
            ..Event::default()
        });
    }

    pub fn finish(
        mut self,
        (start, end): (u64, u64),
        attributes: Attributes,
        is_error: bool,
    ) -> Span {
        (self.span.events.iter_mut()).for_each(|it| it.time_unix_nano = end);
        Span {
            start_time_unix_nano: start,
            end_time_unix_nano: end,
            attributes: attributes.0,
            status: is_error.then(|| Status {
                code: StatusCode::Error.into(),
                ..Status::default()
            }),
            ..self.span
        }
    }
}

/// In nanoseconds.
pub(super) fn period(started_unix_ms: i64, duration_us: u64) -> (u64, u64) {
    let start = started_unix_ms
        .max(0)
        .cast_unsigned()
        .saturating_mul(1_000_000);
    (
        start,
        start.saturating_add(duration_us.saturating_mul(1000)),
    )
}

/// The period that holds all of `spans`.
pub(super) fn around(spans: &[Span]) -> (u64, u64) {
    let start = spans.iter().map(|it| it.start_time_unix_nano).min();
    let end = spans.iter().map(|it| it.end_time_unix_nano).max();
    start.zip(end).unwrap_or_default()
}

pub(super) fn request(service: &str, spans: &[Span]) -> ExportTraceServiceRequest {
    let attributes = Attributes::default()
        .with("service.name", Some(Value::StringValue(service.into())))
        .name("service.version", VERSION);
    let scope_spans = vec![ScopeSpans {
        scope: Some(InstrumentationScope {
            name: "belay".into(),
            version: VERSION.into(),
            ..InstrumentationScope::default()
        }),
        spans: spans.into(),
        ..ScopeSpans::default()
    }];
    let resource = Some(Resource {
        attributes: attributes.0,
        ..Resource::default()
    });
    ExportTraceServiceRequest {
        resource_spans: vec![ResourceSpans {
            resource,
            scope_spans,
            ..ResourceSpans::default()
        }],
    }
}

/// One request in OTLP's JSON encoding, on one line.
pub fn to_json(service: &str, spans: &[Span]) -> String {
    serde_json::to_string(&request(service, spans)).expect("its keys are strings") + "\n"
}
