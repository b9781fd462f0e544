//! A suite for each configuration and one for the baseline, as JUnit XML.

use crate::{Configuration, Outcome, Report, Trial, text::markup};

struct Case {
    name: String,
    milliseconds: u64,
    problem: Option<Problem>,
}

struct Problem {
    /// `failure` or `error`.
    element: &'static str,
    kind: &'static str,
    message: String,
    detail: String,
}

fn trial(trial: &Trial) -> Case {
    let findings = trial
        .findings
        .iter()
        .map(|it| format!("{} {}", it.status, it.message));
    let divergence = trial.divergence.iter().map(|it| it.message.clone());
    let detail: Vec<_> = (divergence
        .chain(findings)
        .chain([trial.check_output.clone()]))
    .collect();
    Case {
        name: format!("trial {}", trial.number),
        milliseconds: trial.duration_ms,
        problem: (trial.outcome != Outcome::Clean).then(|| Problem {
            element: match trial.outcome {
                Outcome::Unjudged => "error",
                _ => "failure",
            },
            kind: trial.outcome.name(),
            message: trial.reason(),
            detail: detail.join("\n"),
        }),
    }
}

fn counts<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> String {
    let problems = cases.clone().filter_map(|it| it.problem.as_ref());
    let count = |element| problems.clone().filter(|it| it.element == element).count();
    format!(
        r#"tests="{}" failures="{}" errors="{}" time="{:.3}""#,
        cases.clone().count(),
        count("failure"),
        count("error"),
        cases.map(|it| it.milliseconds).sum::<u64>() as f64 / 1000.0
    )
}

fn suite(name: &str, cases: &[Case]) -> String {
    let name = markup(name);
    let mut xml = format!("  <testsuite name=\"{name}\" {}>\n", counts(cases.iter()));
    for case in cases {
        let (title, seconds) = (markup(&case.name), case.milliseconds as f64 / 1000.0);
        xml += &format!(r#"    <testcase classname="{name}" name="{title}" time="{seconds:.3}""#);
        xml += &match &case.problem {
            None => "/>\n".into(),
            Some(it @ Problem { element, kind, .. }) => format!(
                ">\n      <{element} type=\"{kind}\" message=\"{}\">{}</{element}>\n    </testcase>\n",
                markup(&it.message),
                markup(&it.detail)
            ),
        };
    }
    xml + "  </testsuite>\n"
}

impl Report {
    pub fn to_junit(&self) -> String {
        let of_trials =
            |it: &Configuration| (it.name.clone(), it.trials.iter().map(trial).collect());
        let mut suites: Vec<(String, Vec<Case>)> =
            self.configurations.iter().map(of_trials).collect();
        let problem = |element, kind, message: &str| Problem {
            element,
            kind,
            message: message.into(),
            detail: String::new(),
        };
        let gates = self.baseline.iter().map(|gate| Case {
            name: format!("{}: {}", gate.configuration, gate.measure),
            milliseconds: 0,
            problem: gate
                .regressed
                .then(|| problem("failure", "regression", &gate.message)),
        });
        suites.extend((!self.baseline.is_empty()).then(|| ("baseline".into(), gates.collect())));
        if !self.complete {
            let case = Case {
                name: "every trial ran".into(),
                milliseconds: 0,
                problem: Some(problem(
                    "error",
                    "incomplete",
                    "it ended before every trial had",
                )),
            };
            suites.push(("evaluation".into(), vec![case]));
        }
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"belayctl eval\" {}>\n{}</testsuites>\n",
            counts(suites.iter().flat_map(|(_, cases)| cases)),
            String::from_iter(suites.iter().map(|(name, cases)| suite(name, cases)))
        )
    }
}
