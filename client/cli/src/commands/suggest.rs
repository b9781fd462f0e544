//! `policy suggest`. What it prints is a file of Cedar, with the evidence in its comments.

use belay_sdk::v1::{StoppedCall, SuggestRulesResponse, SuggestedRule};
use serde_json::{Value, json};

use crate::{
    context::Context,
    error::{Exit, Result},
    json, out, ruling, text,
};

pub async fn suggest(cx: &mut Context) -> Result<Exit> {
    let (client, workspace) = cx.open().await?;
    let suggested = client.suggest_rules(&workspace).await?;
    out::warn(&suggested.warnings);
    let to_json = || {
        json!({
            "rules": json::list(&suggested.rules, rule_json),
            "permit": suggested.permit,
            "tools": suggested.tools,
            "calls": suggested.calls,
        })
    };
    cx.report(to_json, || file(&suggested))?;
    Ok(Exit::SUCCESS)
}

fn rule_json(rule: &SuggestedRule) -> Value {
    let stopped = |call: &StoppedCall| {
        json!({
            "step": call.step,
            "source": call.source,
            "summary": call.summary,
            "fault": Some(&call.fault).filter(|it| !it.is_empty()),
            "decision": ruling::decision(call.decision()),
        })
    };
    json!({
        "id": rule.name,
        "cedar": rule.cedar,
        "decision": ruling::decision(rule.decision()),
        "step": rule.step,
        "at_fault": rule.at_fault,
        "others": rule.others,
        "stops": json::list(&rule.stops, stopped),
    })
}

/// It cannot end early, whatever it quotes.
fn comment(words: &str) -> String {
    format!("// {}\n", text::line(words))
}

fn file(suggested: &SuggestRulesResponse) -> String {
    let calls = text::count(suggested.calls, "recorded call");
    if suggested.rules.is_empty() {
        let mut lines = comment(&format!("There is no rule to propose from {calls}."));
        lines += "// Rules are made of refusals, denials, and cases labelled corrupt.\n";
        return lines + &text::block(&suggested.permit);
    }
    let mut lines: String = [
        "Nothing has been applied. To use these rules, review them, save this as suggested.cedar",
        "beside config.toml or .belay.toml, and add to that file:",
        "  [[business]]",
        &format!("  tools = {}", json!(suggested.tools)),
        "  rules = \"suggested.cedar\"",
    ]
    .map(comment)
    .concat();
    lines += &text::block(&suggested.permit);
    for rule in &suggested.rules {
        lines += "\n";
        lines += &comment(&format!(
            "Of {calls}, this would have stopped {} that went wrong and {}:",
            rule.at_fault,
            text::count(rule.others, "other")
        ));
        for call in &rule.stops {
            let fault = if call.fault.is_empty() {
                "no fault"
            } else {
                &call.fault
            };
            let decision = ruling::decision(call.decision());
            lines += &comment(&format!(
                "  {decision:<4} {}  {fault:<8}  {}",
                call.step, call.summary
            ));
        }
        lines += &text::block(&rule.cedar);
    }
    lines
}
