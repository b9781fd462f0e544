//! Belay's verdict on a finding, as an OpenVEX 0.2.0 document.

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::{Finding, text};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// There is no `not_affected`: that is a judgement, and no scan can show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    UnderInvestigation,
    Affected,
    Fixed,
}

pub struct Verdict<'a> {
    pub finding: &'a Finding,
    pub tool: &'a str,
    /// The repository's name.
    pub product: &'a str,
    /// The one that was scanned.
    pub commit: &'a str,
    pub status: Status,
    pub card: &'a str,
    pub unix_ms: i64,
}

impl Verdict<'_> {
    /// It is meant to be passed on, so it quotes neither the code nor the scanner's message.
    pub fn document(&self) -> String {
        let Self {
            finding,
            tool,
            commit,
            card,
            ..
        } = self;
        let encode = |it| utf8_percent_encode(it, RESERVED);
        let name = if self.product.is_empty() {
            "project"
        } else {
            self.product
        };
        let purl = format!("pkg:generic/{}@{}", encode(name), encode(commit));
        // A CWE is a kind of weakness, and no other name for this one.
        let (kinds, names): (Vec<_>, Vec<_>) =
            (finding.aliases.iter().map(String::as_str)).partition(|it| it.starts_with("CWE-"));
        let own_name = format!("{}/{}", finding.rule, finding.fingerprint);
        let kinds = String::from_iter(kinds.iter().map(|it| format!(", {it}")));
        let (status, notes) = match self.status {
            Status::UnderInvestigation => (
                "under_investigation",
                "reported it, and no scan of a fix has settled it",
            ),
            Status::Affected => ("affected", "reports it at this commit"),
            Status::Fixed => (
                "fixed",
                "reported it at the base, and no longer does at this commit",
            ),
        };
        let mut statement = json!({
            "vulnerability": {
                "name": names.first().copied().unwrap_or(&own_name),
                "description": format!("{} in {}{kinds}", finding.rule, finding.place()),
            },
            "products": [{"@id": purl, "identifiers": {"purl": purl}}],
            "status": status,
            "status_notes": format!("{tool} {notes}. Belay ran the scanner for card {card}."),
        });
        if let [_, aliases @ ..] = &names[..]
            && !aliases.is_empty()
        {
            statement["vulnerability"]["aliases"] = aliases.into();
        }
        if self.status == Status::Affected {
            statement["action_statement"] =
                format!("Fix {} in {}.", finding.rule, finding.place()).into();
        }
        let time = Timestamp::from_second(self.unix_ms.div_euclid(1000)).unwrap_or_default();
        let id = text::digest([statement.to_string(), time.to_string()]);
        let mut document = json!({
            "@context": "https://openvex.dev/ns/v0.2.0",
            "@id": format!("https://openvex.dev/docs/public/vex-{id}"),
            "author": "Belay",
            "timestamp": time.to_string(),
            "version": 1,
            "tooling": format!("Belay {}, {tool}", env!("CARGO_PKG_VERSION")),
            "statements": [statement],
        });
        document.sort_all_objects();
        format!("{document:#}\n")
    }
}
