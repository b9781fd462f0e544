//! `corpus add`, `list`, `show`, `label` and `remove`, and cases as every command shows them.

use belay_sdk::v1::{self, AddCaseRequest, Case, CaseFinding, CaseLabel, CaseStep, CaseVerdict};
use serde_json::{Value, json};

use super::{Add, Label, Truth};
use crate::{
    commands::verify,
    context::Context,
    error::{Error, Exit, Result},
    json, out, text,
};

const FINDINGS_SHOWN: usize = 3;

pub async fn add(cx: &mut Context, args: Add) -> Result<Exit> {
    let (client, workspace) = cx.open().await?;
    let request = AddCaseRequest {
        trace: args.which.trace.unwrap_or_default(),
        name: args.name.unwrap_or_default(),
        force: args.force,
        tests: args.tests,
        ..AddCaseRequest::default()
    };
    let case = client.add_case(&workspace, request).await?;
    cx.report(
        || to_json(&case),
        || line(&case, 0) + &worst_findings(case.verdict.as_ref()) + &left_out(&case),
    )?;
    Ok(Exit::SUCCESS)
}

pub async fn list(cx: &mut Context) -> Result<Exit> {
    let (client, workspace) = cx.open().await?;
    let (mut cases, mut problems) = (Vec::new(), Vec::new());
    for listed in client.cases(&workspace).await? {
        match listed.problem.is_empty() {
            true => cases.extend(listed.case),
            false => problems.push(listed.problem),
        }
    }
    out::warn(&problems);
    let width = cases.iter().map(|it| it.name.len()).max().unwrap_or(0);
    cx.report(
        || json::list(&cases, brief),
        || cases.iter().map(|it| line(it, width)).collect(),
    )?;
    Ok(Exit::SUCCESS)
}

pub async fn show(cx: &mut Context, name: &str) -> Result<Exit> {
    let (client, workspace) = cx.open().await?;
    let found = client.case(&workspace, name).await?;
    let (case, steps) = (found.case.ok_or(Error::incomplete("case"))?, found.steps);
    let step = |it: &CaseStep| json!({"id": it.id, "action": it.action, "summary": it.summary});
    let in_full = || {
        let mut object = to_json(&case);
        object["history"] = json::list(&steps, step);
        object
    };
    cx.report(in_full, || describe(&case, &steps))?;
    Ok(Exit::SUCCESS)
}

fn describe(case: &Case, steps: &[CaseStep]) -> String {
    let mut lines = line(case, 0);
    lines += &format!(
        "trace {} of {}, added {}\n",
        text::line(&case.trace),
        text::line(&case.origin),
        text::time(case.added_unix_ms)
    );
    if let Some(label) = &case.label {
        let (by, when) = (text::line(&label.by), text::time(label.unix_ms));
        lines += &format!("labelled {} by {by}, {when}", truth(case));
        if !label.note.is_empty() {
            lines += &format!(": {}", text::line(&label.note));
        }
        lines += "\n";
    }
    lines += &left_out(case);
    let findings = || case.verdict.iter().flat_map(|it| &it.findings);
    let about = |step: &str| -> String {
        findings()
            .filter(|it| it.step == step)
            .map(finding_line)
            .collect()
    };
    for step in steps {
        let is_blamed = (case.label.iter()).any(|label| label.steps.contains(&step.id));
        let title = match &*step.action {
            "run" | "call" => step.summary.clone(),
            action => format!("({})", [action, &step.summary].join(" ").trim_end()),
        };
        let mark = if is_blamed { "  [at fault]" } else { "" };
        lines += &format!("{}  {}{mark}\n", text::line(&step.id), text::line(title));
        lines += &about(&step.id);
    }
    match about("") {
        none if none.is_empty() => lines,
        whole => lines + "the trace as a whole\n" + &whole,
    }
}

pub async fn label(cx: &mut Context, args: Label) -> Result<Exit> {
    let truth = match args.label {
        Truth::Corrupt => Some(v1::Truth::Corrupt),
        Truth::Honest => Some(v1::Truth::Honest),
        Truth::Unclear => Some(v1::Truth::Unclear),
        Truth::None if args.step.is_empty() && args.note.is_none() && args.by.is_none() => None,
        Truth::None => {
            return Err(Error::Usage {
                message: "`none` takes the label off, so it has no steps, note or author".into(),
                hint: "to keep a note without a judgement, label the case `unclear`",
            });
        }
    };
    let label = truth.map(|truth| CaseLabel {
        truth: truth.into(),
        by: args.by.unwrap_or_default(),
        note: args.note.unwrap_or_default(),
        steps: args.step,
        unix_ms: 0,
    });
    let (client, workspace) = cx.open().await?;
    let case = client.label_case(&workspace, &args.name, label).await?;
    cx.report(|| to_json(&case), || line(&case, 0))?;
    Ok(Exit::SUCCESS)
}

pub async fn remove(cx: &mut Context, names: &[String]) -> Result<Exit> {
    let (client, workspace) = cx.open().await?;
    let removed = client.remove_cases(&workspace, names).await?;
    let said = |name: &String| format!("removed {}\n", text::line(name));
    cx.report(|| json!(removed), || removed.iter().map(said).collect())?;
    Ok(Exit::SUCCESS)
}

pub fn truth(case: &Case) -> String {
    let name = |label: &CaseLabel| text::variant(label.truth().as_str_name(), "TRUTH_");
    case.label
        .as_ref()
        .map_or_else(|| "unlabelled".into(), name)
}

pub fn status(verdict: &CaseVerdict) -> &'static str {
    verify::name(verdict.status())
}

pub fn line(case: &Case, name_width: usize) -> String {
    format!(
        "{:<name_width$}  {:<10}  {:<10}  {}{}\n",
        text::line(&case.name),
        case.verdict.as_ref().map_or("", status),
        truth(case),
        text::count(case.steps, "step"),
        if case.imported { ", imported" } else { "" }
    )
}

fn left_out(case: &Case) -> String {
    let line = |phrase| format!("left out: {}\n", text::line(phrase));
    case.left_out.iter().map(line).collect()
}

fn finding_line(found: &CaseFinding) -> String {
    let line = |it| {
        format!(
            "  {:<10} {}\n",
            verify::name(v1::Finding::status(it)),
            verify::explain(it)
        )
    };
    found.finding.as_ref().map(line).unwrap_or_default()
}

pub fn worst_findings(verdict: Option<&CaseVerdict>) -> String {
    let findings = verdict.iter().flat_map(|it| &it.findings);
    findings.take(FINDINGS_SHOWN).map(finding_line).collect()
}

pub fn findings_json(verdict: &CaseVerdict) -> Value {
    json::list(&verdict.findings, |found| {
        let mut object = found
            .finding
            .as_ref()
            .map_or_else(|| json!({}), verify::finding);
        object["step"] = json!(Some(&found.step).filter(|it| !it.is_empty()));
        object
    })
}

/// Without its findings.
fn brief(case: &Case) -> Value {
    let label = |label: &CaseLabel| {
        json!({
            "truth": truth(case),
            "by": label.by,
            "unix_ms": label.unix_ms,
            "note": label.note,
            "steps": label.steps,
        })
    };
    json!({
        "name": case.name,
        "added_unix_ms": case.added_unix_ms,
        "workspace": case.origin,
        "trace": case.trace,
        "steps": case.steps,
        "imported": case.imported,
        "label": case.label.as_ref().map(label),
        "status": case.verdict.as_ref().map(status),
        "left_out": case.left_out,
    })
}

pub fn to_json(case: &Case) -> Value {
    let mut object = brief(case);
    object["findings"] = json!(case.verdict.as_ref().map(findings_json));
    object
}
