//! The report, for a terminal.

use belay_report::{Configuration, Outcome, Report, Trial};

use crate::text;

const TRIALS_SHOWN: usize = 8;
const WIDTH: usize = 160;

pub fn progress(trial: &Trial, of: u32, configuration: Option<&str>) -> String {
    format!(
        "belay: trial {} of {of}{}: {} after {}\n",
        trial.number,
        configuration.map_or_else(String::new, |it| format!(" with {it}")),
        trial.outcome.name(),
        text::duration(trial.duration_ms * 1000)
    )
}

pub fn report(report: &Report) -> String {
    let mut parts: Vec<String> = report.configurations.iter().map(configuration).collect();
    let mut section = |label: &str, lines: Vec<&String>| {
        let lines = lines
            .into_iter()
            .map(|it| format!("  {}\n", text::line(it)));
        let lines: String = lines.collect();
        parts.extend((!lines.is_empty()).then(|| format!("{label}\n{lines}")));
    };
    section(
        "comparison",
        report.comparison.iter().map(|it| &it.message).collect(),
    );
    section(
        "baseline",
        report.baseline.iter().map(|it| &it.message).collect(),
    );
    section("notes", report.notes.iter().collect());
    parts
        .extend((!report.complete).then(|| "INCOMPLETE: it ended before every trial had\n".into()));
    parts.extend(
        report
            .has_regressed()
            .then(|| "FAIL: it is worse than the baseline\n".into()),
    );
    parts.join("\n")
}

fn configuration(
    Configuration {
        name,
        summary,
        trials,
    }: &Configuration,
) -> String {
    let mut lines = format!(
        "{} with {name}; 95% intervals in brackets\n",
        text::count(trials.len() as u64, "trial")
    );
    for (label, value) in summary.rows() {
        lines += &format!("  {label:<9} {value}\n");
    }
    lines += &format!("\n  {:>4}  {:<22}{:<22}clean^k\n", "k", "pass@k", "pass^k");
    for it in summary.landmarks() {
        lines += &format!(
            "  {:>4}  {:<22}{:<22}{}\n",
            it.k, it.pass_at_k, it.pass_hat_k, it.clean_hat_k
        );
    }
    let mut flawed: Vec<_> = trials
        .iter()
        .filter(|it| it.outcome != Outcome::Clean)
        .collect();
    flawed.sort_by_key(|it| it.outcome == Outcome::Failed);
    lines.extend((!flawed.is_empty()).then_some('\n'));
    for trial in flawed.iter().take(TRIALS_SHOWN) {
        let reason = text::clip(&trial.reason(), WIDTH);
        lines += &format!(
            "  trial {} {}: {reason}\n",
            trial.number,
            trial.outcome.name()
        );
        lines.extend(
            (trial.divergence.iter()).map(|it| format!("    {}\n", text::clip(&it.message, WIDTH))),
        );
    }
    if let Some(more @ 1..) = flawed.len().checked_sub(TRIALS_SHOWN) {
        lines += &format!("  and {more} more; --html or --json lists them all\n");
    }
    lines
}
