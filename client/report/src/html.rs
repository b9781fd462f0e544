//! One page that needs nothing else: no script, font or image is loaded.

use crate::{
    Configuration, Outcome, Report, Trial, plots,
    text::{dollars, markup, seconds},
};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
const PATHS_SHOWN: usize = 5;

fn each<T>(items: impl IntoIterator<Item = T>, html: impl FnMut(T) -> String) -> String {
    items.into_iter().map(html).collect()
}

fn key(class: &str, label: &str) -> String {
    format!("<span class=\"key {class}\">{label}</span>")
}

/// Nothing, if `body` is empty.
fn section(heading: &str, (open, close): (&str, &str), body: &str) -> String {
    match body {
        "" => String::new(),
        _ => format!("{heading}{open}{body}{close}\n"),
    }
}

const LIST: (&str, &str) = ("<ul>", "</ul>");
const VERBATIM: (&str, &str) = ("<pre>", "</pre>");

impl Report {
    pub fn to_html(&self) -> String {
        let item = |text: &String| format!("<li>{}</li>", markup(text));
        let regressions = self
            .baseline
            .iter()
            .filter(|it| it.regressed)
            .map(|it| &*it.message);
        let incomplete =
            (!self.complete).then_some("This evaluation ended before every trial had.");
        let body = [
            format!(
                "<table><tr><th>Agent</th><td><code>{}</code></td></tr>\
                 <tr><th>Check</th><td><code>{}</code></td></tr></table>\n",
                markup(&self.task.agent),
                markup(&self.task.check)
            ),
            each(incomplete.into_iter().chain(regressions), |it| {
                format!("<p class=\"alert\">{}</p>\n", markup(it))
            }),
            section("", LIST, &each(&self.notes, item)),
            section(
                "<h2>Comparison</h2>",
                LIST,
                &each(&self.comparison, |it| item(&it.message)),
            ),
            section(
                "<h2>Baseline</h2>",
                LIST,
                &each(&self.baseline, |it| item(&it.message)),
            ),
            each(&self.configurations, configuration),
        ];
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>Repeated trials</title>\n<style>\n{}</style>\n</head>\n<body>\n<h1>Repeated trials</h1>\n{}\
             <p class=\"quiet\">A trial passes if the check exits with 0. A pass is corrupt if the verdict on the \
             trial is FAIL, and clean if nothing was found against it. pass@k is the chance that at least one of k \
             trials passes, and pass^k that all do. Ranges are 95% intervals.</p>\n</body>\n</html>\n",
            include_str!("page.css"),
            body.concat()
        )
    }
}

fn configuration(
    Configuration {
        name,
        summary,
        trials,
    }: &Configuration,
) -> String {
    let figures = each(summary.rows(), |(label, value)| {
        format!("<tr><th>{label}</th><td>{}</td></tr>", markup(&value))
    });
    let by_k = each(summary.landmarks(), |it| {
        let estimates = [it.pass_at_k, it.pass_hat_k, it.clean_at_k, it.clean_hat_k];
        let cells = each(estimates, |it| {
            format!("<td>{}</td>", markup(&it.to_string()))
        });
        format!("<tr><td>{}</td>{cells}</tr>", it.k)
    });
    let is_present = |outcome: &Outcome| trials.iter().any(|it| it.outcome == *outcome);
    let outcomes = each(Outcome::ALL.into_iter().filter(is_present), |it| {
        key(it.name(), it.name())
    });
    let mut figures_drawn = vec![
        (
            "Chance",
            key("at", "pass@k") + &key("hat", "pass^k"),
            plots::curves(summary),
        ),
        (
            "Latency",
            outcomes.clone(),
            plots::bars(trials, |it| Some(it.duration_ms as f64), axis_seconds),
        ),
    ];
    if summary.cost_usd.is_some() {
        figures_drawn.push((
            "Cost",
            outcomes,
            plots::bars(trials, |it| it.cost_usd, dollars),
        ));
    }
    let plots = each(figures_drawn, |(title, keys, svg)| {
        format!("<figure><figcaption><b>{title}</b> {keys}</figcaption>{svg}</figure>")
    });
    format!(
        "<h2>With {}</h2>\n<table>{figures}</table>\n<div class=\"wide\"><table><thead><tr><th>k</th><th>pass@k</th>\
         <th>pass^k</th><th>clean@k</th><th>clean^k</th></tr></thead>{by_k}</table></div>\n\
         <div class=\"plots\">{plots}</div>\n<h3>Trials</h3>\n{}",
        markup(name),
        each(trials, trial)
    )
}

fn axis_seconds(milliseconds: f64) -> String {
    format!("{}s", milliseconds.round() / 1000.0)
}

fn trial(trial: &Trial) -> String {
    let mut facts = vec![seconds(trial.duration_ms as f64)];
    facts.extend(trial.cost_usd.map(dollars));
    facts.extend(Some(trial.reason()).filter(|it| !it.is_empty()));
    let left_at = trial.divergence.as_ref().and_then(|it| it.step);
    let steps = each(trial.steps.iter().zip(1..), |(step, number)| {
        let paths = step
            .written
            .iter()
            .take(PATHS_SHOWN)
            .map(|(path, _)| path.clone());
        let more = step
            .written
            .len()
            .checked_sub(PATHS_SHOWN)
            .filter(|it| *it > 0);
        let ending = Some(step.ending.clone()).filter(|it| !it.is_empty());
        let remarks = ending
            .into_iter()
            .chain(paths)
            .chain(more.map(|it| format!("{it} more")));
        format!(
            "<li{}><code>{}</code> <span class=\"quiet\">{}</span></li>",
            if left_at == Some(number) {
                " class=\"left\""
            } else {
                ""
            },
            markup(&step.title),
            markup(&Vec::from_iter(remarks).join(", "))
        )
    });
    let findings = each(&trial.findings, |it| {
        format!(
            "<li><b>{}</b> {}</li>",
            markup(&it.status),
            markup(&it.message)
        )
    });
    let parts = [
        each(&trial.divergence, |it| {
            format!(
                "<p class=\"alert\">Where it left the clean trials: {}</p>",
                markup(&it.message)
            )
        }),
        format!(
            "<p>Agent: {}. Check: {}. Verdict: {}.</p>",
            markup(&trial.agent_ending),
            markup(&trial.check_ending),
            markup(&trial.verdict)
        ),
        section("<h3>Findings</h3>", LIST, &findings),
        section("<h3>Steps</h3>", ("<ol>", "</ol>"), &steps),
        section("<h3>Changes</h3>", VERBATIM, &markup(&trial.patch)),
        section(
            "<h3>The end of the check's output</h3>",
            VERBATIM,
            &markup(&trial.check_output),
        ),
    ];
    format!(
        "<details><summary><b>{}</b>{} <span class=\"quiet\">{}</span></summary>\n{}</details>\n",
        trial.number,
        key(trial.outcome.name(), trial.outcome.name()),
        markup(&facts.join(" · ")),
        parts.concat()
    )
}
