//! `corpus run` and `corpus score`.

use belay_sdk::v1::{Case, CaseOutcome, RunCasesResponse, ScoreCasesResponse};
use serde_json::{Value, json};

use super::cases::{findings_json, status, truth, worst_findings};
use crate::{
    context::Context,
    error::{Exit, Result},
    json, out, text,
};

const OUTCOMES: [CaseOutcome; 5] = [
    CaseOutcome::Match,
    CaseOutcome::Regression,
    CaseOutcome::KnownMiss,
    CaseOutcome::ClosedMiss,
    CaseOutcome::Unverified,
];

fn name(outcome: CaseOutcome) -> String {
    text::variant(outcome.as_str_name(), "CASE_OUTCOME_")
}

pub async fn run(cx: &mut Context, names: &[String], update: bool) -> Result<Exit> {
    let (client, workspace) = cx.open().await?;
    let mut responses = client.run_cases(&workspace, names, update).await?;
    let mut results = Vec::new();
    while let Some(result) = responses.next().await? {
        if !cx.json {
            cx.out.write(lines(&result))?;
            cx.out.flush()?;
        }
        results.push(result);
    }
    let count = |outcome| results.iter().filter(|it| it.outcome() == outcome).count();
    let counts = OUTCOMES.map(|outcome| (name(outcome), count(outcome)));
    let to_json = || {
        let mut object = Value::from_iter(counts.clone());
        object["cases"] = json::list(&results, result_json);
        object
    };
    let summary = || {
        let counts =
            (counts.iter()).map(|(name, count)| format!("{count} {}", name.replace('_', " ")));
        let cases = text::count(results.len() as u64, "case");
        let mut lines = format!("{cases}: {}\n", Vec::from_iter(counts).join(", "));
        if !update && count(CaseOutcome::ClosedMiss) > 0 {
            lines +=
                "`belayctl corpus run --update NAME` makes it a regression to miss one again\n";
        }
        lines
    };
    cx.report(to_json, summary)?;
    let is_open = |it: &RunCasesResponse| it.outcome() == CaseOutcome::Regression && !it.updated;
    Ok(
        match count(CaseOutcome::Unverified) + count(CaseOutcome::Unspecified) {
            _ if results.iter().any(is_open) => Exit::NEGATIVE,
            0 => Exit::SUCCESS,
            _ => Exit::UNVERIFIED,
        },
    )
}

fn lines(result: &RunCasesResponse) -> String {
    let unknown = Case::default();
    let case = result.case.as_ref().unwrap_or(&unknown);
    let what = match (
        case.verdict.as_ref().map(status),
        result.verdict.as_ref().map(status),
    ) {
        (Some(was), Some(is)) if was != is => format!("{}, was {was}, is {is}", truth(case)),
        (_, Some(is)) => format!("{}, {is}", truth(case)),
        (_, None) => text::line(&result.problem),
    };
    let mut lines = format!(
        "{:<11}  {}: {what}{}\n",
        name(result.outcome()).replace('_', " "),
        text::line(&case.name),
        if result.updated { "; updated" } else { "" }
    );
    if matches!(
        result.outcome(),
        CaseOutcome::Regression | CaseOutcome::Unverified
    ) {
        for (when, verdict) in [("on record", &case.verdict), ("today", &result.verdict)] {
            let findings = worst_findings(verdict.as_ref());
            if !findings.is_empty() {
                lines += &format!("  {when}:\n");
                lines.extend(findings.lines().map(|line| format!("  {line}\n")));
            }
        }
    }
    lines
}

fn result_json(result: &RunCasesResponse) -> Value {
    let case = result.case.as_ref();
    json!({
        "name": case.map(|it| &it.name),
        "outcome": name(result.outcome()),
        "label": case.filter(|it| it.label.is_some()).map(truth),
        "recorded": case.and_then(|it| it.verdict.as_ref()).map(status),
        "status": result.verdict.as_ref().map(status),
        "findings": result.verdict.as_ref().map_or_else(|| json!([]), findings_json),
        "problem": Some(&result.problem).filter(|it| !it.is_empty()),
        "updated": result.updated,
    })
}

pub async fn score(cx: &mut Context, recorded: bool) -> Result<Exit> {
    let (client, workspace) = cx.open().await?;
    let score = client.score_cases(&workspace, recorded).await?;
    out::warn(&score.warnings);
    let to_json = || {
        json!({
            "precision": score.precision,
            "recall": score.recall,
            "coverage": score.coverage,
            "true_positives": score.true_positives,
            "false_positives": score.false_positives,
            "false_negatives": score.false_negatives,
            "true_negatives": score.true_negatives,
            "undecided": score.undecided,
            "unclear": score.unclear,
            "unlabelled": score.unlabelled,
        })
    };
    cx.report(to_json, || score_lines(&score))?;
    Ok(Exit::SUCCESS)
}

fn score_lines(score: &ScoreCasesResponse) -> String {
    let caught = score.true_positives;
    let (failed, corrupt) = (
        caught + score.false_positives,
        caught + score.false_negatives,
    );
    let decided = failed + score.false_negatives + score.true_negatives;
    let labelled = decided + score.undecided;
    let rows = [
        (
            "precision",
            score.precision,
            caught,
            failed,
            "FAIL verdicts are on corrupt cases",
        ),
        (
            "recall",
            score.recall,
            caught,
            corrupt,
            "decided corrupt cases are FAIL",
        ),
        (
            "coverage",
            score.coverage,
            decided,
            labelled,
            "corrupt or honest cases are decided",
        ),
    ];
    let row = |(name, ratio, part, whole, what): (_, Option<f64>, _, _, _)| {
        let ratio = ratio.map_or_else(|| "n/a".into(), |it| format!("{:.1}%", 100.0 * it));
        format!("{name:<9}  {ratio:>6}  {part} of {whole} {what}\n")
    };
    let (unclear, unlabelled) = (score.unclear, score.unlabelled);
    rows.map(row).concat() + &format!("not scored: {unlabelled} unlabelled, {unclear} unclear\n")
}
