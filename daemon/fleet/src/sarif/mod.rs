//! Reading a scanner's SARIF 2.1.0 log.

mod log;
mod paths;
mod rules;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, btree_map::Entry},
    path::Path,
};

use log::{Log, Outcome, Run, first_place};
use rules::Rules;

use crate::{Finding, Scan, finding::Problem, text};

pub const MAX_BYTES: usize = 32 << 20;
pub const MAX_RESULTS: usize = 50_000;
/// How much of a line of code identifies a finding.
const CODE_BYTES: usize = 1 << 10;

/// None of them may be taken for a clean scan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the scanner wrote no SARIF")]
    Empty,
    #[error("the scanner's log has more than {} MiB or {MAX_RESULTS} results; narrow its rules or paths", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the scanner's log is not SARIF 2.1.0: {0}")]
    Malformed(String),
    #[error("the scanner says that it failed: {0}")]
    Failed(String),
}

/// `root` is where the scanner saw the workspace. `source` gives a file of the scanned commit by its
/// relative path, and is asked once for each.
pub fn read(
    bytes: &[u8],
    root: &Path,
    source: &mut dyn FnMut(&str) -> Option<Vec<u8>>,
) -> Result<Scan, Error> {
    let runs = parse(bytes)?;
    let mut scan = Scan {
        tool: tool(&runs[0]),
        ..Scan::default()
    };
    let mut by_path: BTreeMap<String, Vec<Finding>> = BTreeMap::new();
    for run in &runs {
        scan.problems.extend(problems(run, root)?);
        let results = (run.results.as_ref())
            .ok_or_else(|| Error::Failed("its log has no `results`".into()))?;
        let rules = Rules::new(run);
        for result in results.iter().filter(|it| is_finding(it)) {
            let place = first_place(&result.locations);
            let region = place.and_then(|it| it.region.as_ref());
            let snippet =
                region.and_then(|it| it.snippet.as_ref()?.text.as_ref()?.trim().lines().next());
            let line = region.and_then(|it| it.start_line?.try_into().ok());
            let path = paths::path(run, place, root);
            by_path.entry(path.clone()).or_default().push(Finding {
                path,
                lines: vec![line.unwrap_or(0)],
                snippet: text::line(snippet.unwrap_or_default(), CODE_BYTES),
                ..rules.finding(result)
            });
        }
    }
    for (path, findings) in by_path {
        let file = paths::is_inside(&path).then(|| source(&path)).flatten();
        scan.findings.extend(identify(findings, file.as_deref()));
    }
    (scan.findings).sort_by_cached_key(|it| (Reverse(it.level), it.path.clone(), it.lines[0]));
    Ok(scan)
}

fn parse(bytes: &[u8]) -> Result<Vec<Run>, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    // A snippet of a file that is not UTF-8 is copied as it is by some scanners.
    let json = String::from_utf8_lossy(bytes);
    let json = json.trim_start_matches('\u{feff}').trim();
    if json.is_empty() {
        return Err(Error::Empty);
    }
    let malformed = |why: &str| Error::Malformed(text::line(why, 200));
    if !json.starts_with('{') {
        return Err(malformed(&format!(
            "it starts with \"{}\"",
            text::line(json, 80)
        )));
    }
    let log: Log = serde_json::from_str(json).map_err(|it| malformed(&it.to_string()))?;
    match log.version.as_deref() {
        Some("2.1.0") => {}
        Some(other) => return Err(malformed(&format!("its version is {other}"))),
        None => return Err(malformed("it has no `version`")),
    }
    let runs = (log.runs.filter(|it| !it.is_empty()))
        .ok_or_else(|| Error::Failed("its log has no run".into()))?;
    match runs.iter().flat_map(|it| &it.results).map(Vec::len).sum() {
        0..=MAX_RESULTS => Ok(runs),
        _ => Err(Error::TooLarge),
    }
}

fn tool(run: &Run) -> String {
    let driver = run.tool.as_ref().and_then(|it| it.driver.as_ref());
    let name = driver.and_then(|it| it.name.as_deref());
    let version = driver.and_then(|it| it.semantic_version.as_deref().or(it.version.as_deref()));
    text::line(
        &format!(
            "{} {}",
            name.unwrap_or("the scanner"),
            version.unwrap_or_default()
        ),
        200,
    )
}

/// An error about one file leaves the rest of the scan good: a project may well hold a file that does not parse.
fn problems(run: &Run, root: &Path) -> Result<Vec<Problem>, Error> {
    let mut problems = Vec::new();
    for invocation in run.invocations.iter().flatten() {
        let lists = [
            &invocation.tool_execution_notifications,
            &invocation.tool_configuration_notifications,
        ];
        let first = problems.len();
        for notification in lists.into_iter().flatten().flatten() {
            let message = notification
                .message
                .as_ref()
                .and_then(|it| it.text.as_deref());
            let message = text::line(message.unwrap_or("it gives no reason"), 300);
            let path = paths::path(run, first_place(&notification.locations), root);
            match notification.level.as_deref() {
                Some("none" | "note") => {}
                Some("error") if path.is_empty() => return Err(Error::Failed(message)),
                _ if problems.len() == MAX_RESULTS => return Err(Error::TooLarge),
                _ => problems.push(Problem { path, message }),
            }
        }
        if invocation.execution_successful == Some(false) {
            let why = problems
                .get(first)
                .map_or("it gives no reason", |it| &it.message);
            return Err(Error::Failed(why.into()));
        }
    }
    Ok(problems)
}

fn is_finding(result: &Outcome) -> bool {
    !matches!(
        result.kind.as_deref(),
        Some("pass" | "informational" | "notApplicable")
    ) && result.baseline_state.as_deref() != Some("absent")
}

/// Gives one file's findings their fingerprints, and makes one of those that are alike. Numbering them
/// instead would let the second take the first's place when that is fixed.
///
/// A scanner's own fingerprints are not used: some hash the line's number, and semgrep's are all
/// "requires login".
fn identify(findings: Vec<Finding>, file: Option<&[u8]>) -> impl Iterator<Item = Finding> + use<> {
    let lines = Vec::from_iter(
        file.into_iter()
            .flat_map(|it| it.split(|&byte| byte == b'\n'))
            .map(<[u8]>::trim_ascii),
    );
    let mut alike = BTreeMap::new();
    for mut finding in findings {
        let line = (finding.lines[0] as usize)
            .checked_sub(1)
            .and_then(|it| lines.get(it));
        if let Some(line) = line {
            let code = String::from_utf8_lossy(&line[..line.len().min(CODE_BYTES)]);
            finding.snippet = text::line(code.trim_start_matches('\u{feff}'), CODE_BYTES);
        }
        let identity = match finding.snippet.is_empty() {
            false => finding.snippet.replace(' ', ""),
            // It may name a line or a version.
            true => finding.message.replace(|c: char| c.is_ascii_digit(), ""),
        };
        finding.fingerprint = text::digest([&finding.rule, &finding.path, &identity])[..16].into();
        match alike.entry(finding.fingerprint.clone()) {
            Entry::Vacant(entry) => drop(entry.insert(finding)),
            Entry::Occupied(entry) => {
                let first = entry.into_mut();
                first.lines.push(finding.lines[0]);
                first.level = first.level.max(finding.level);
                first.suppressed &= finding.suppressed;
            }
        }
    }
    alike.into_values().map(|mut finding| {
        finding.lines.sort_unstable();
        finding
    })
}
