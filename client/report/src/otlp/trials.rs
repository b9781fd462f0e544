//! An evaluation's spans.

use belay_proto::TraceParent;

use super::{
    Recorded, Spans,
    span::{Attributes, Draft, Parent, around, period},
};
use crate::{Outcome, Report};

/// One for the whole, one for each trial, and beneath each those of its trace, if that is in `traces`.
pub fn of_report(report: &Report, traces: &[Recorded], caller: Option<TraceParent>) -> Spans {
    let trials = || {
        (report.configurations.iter()).flat_map(|it| it.trials.iter().map(move |trial| (it, trial)))
    };
    let Some((_, first)) = trials().next() else {
        return Spans::new();
    };
    let (root, mut spans) = (
        Draft::new("belay.eval", &first.trace, caller.into()),
        Spans::new(),
    );
    for (configuration, trial) in trials() {
        let draft = Draft::new("belay.trial", &trial.trace, Parent::Own(root.context));
        let during = period(
            trial.started_unix_ms,
            trial.duration_ms.saturating_mul(1000),
        );
        if let Some(trace) = traces.iter().find(|it| it.id == trial.trace) {
            spans.extend(trace.under(Parent::Own(draft.context), Some(during)));
        }
        let attributes = Attributes::default()
            .name(
                "belay.trial.configuration",
                &configuration.name.replace(' ', "_"),
            )
            .number("belay.trial.number", Some(trial.number))
            .name("belay.trial.outcome", trial.outcome.name())
            .name("belay.verdict", &trial.verdict)
            .real("belay.cost_usd", trial.cost_usd);
        spans.push(draft.finish(during, attributes, trial.outcome != Outcome::Clean));
    }
    let attributes = Outcome::ALL
        .into_iter()
        .fold(Attributes::default(), |attributes, outcome| {
            let count = trials().filter(|(_, it)| it.outcome == outcome).count();
            attributes.number(&format!("belay.eval.{}", outcome.name()), Some(count))
        });
    let attributes = attributes
        .flag("belay.eval.complete", report.complete)
        .flag("belay.eval.regressed", report.has_regressed());
    spans.push(root.finish(around(&spans), attributes, report.has_regressed()));
    spans
}
