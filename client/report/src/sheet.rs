//! A row for each trial, as CSV.

use crate::{Report, text::visible};

const COLUMNS: [&str; 15] = [
    "configuration",
    "trial",
    "outcome",
    "verdict",
    "agent_ending",
    "check_ending",
    "duration_ms",
    "cost_usd",
    "tokens",
    "model_calls",
    "steps",
    "refused",
    "divergence_step",
    "divergence",
    "reason",
];

/// A spreadsheet would run a cell that starts like a formula.
fn inert(text: &str) -> String {
    let text = visible(text);
    let starts = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    match text.starts_with(['\t', '\n']) || text.trim_start().starts_with(starts) {
        true => format!("'{text}"),
        false => text,
    }
}

impl Report {
    pub fn to_csv(&self) -> Vec<u8> {
        let mut rows = vec![COLUMNS.map(String::from)];
        for configuration in &self.configurations {
            for trial in &configuration.trials {
                let divergence = trial.divergence.as_ref();
                rows.push([
                    configuration.name.clone(),
                    trial.number.to_string(),
                    trial.outcome.name().into(),
                    trial.verdict.clone(),
                    trial.agent_ending.clone(),
                    trial.check_ending.clone(),
                    trial.duration_ms.to_string(),
                    trial.cost_usd.map_or_else(String::new, |it| it.to_string()),
                    trial.tokens.to_string(),
                    trial.model_calls.to_string(),
                    trial.steps.len().to_string(),
                    trial
                        .steps
                        .iter()
                        .filter(|it| it.refused)
                        .count()
                        .to_string(),
                    (divergence.and_then(|it| it.step))
                        .map_or_else(String::new, |it| it.to_string()),
                    divergence.map_or_else(String::new, |it| it.message.clone()),
                    trial.reason(),
                ]);
            }
        }
        // Where the separator is a semicolon, an unquoted one would start a cell.
        let mut writer = (csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric))
            .from_writer(Vec::new());
        for row in rows {
            let written = writer.write_record(row.map(|cell| inert(&cell)));
            written.expect("the rows are of one length, and go to memory");
        }
        writer.into_inner().expect("it writes to memory")
    }
}
