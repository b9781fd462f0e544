//! A finding's card, from its filing to its OpenVEX verdict.

use std::{fs, path::PathBuf};

use belay_board::{Board, Card, Draft, Gate, GateStatus, Origin, Work, limits};
use belay_common::file::replace;
use belay_fleet::{Profile, vex};
use belay_journal::{Event, now_ms};
use sha2::{Digest, Sha256};

use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    gates::{
        Filed, Site,
        filing::{short, title},
        sheet::{excerpt, line},
    },
};

/// Each card costs an agent's passes. The rest, which are the least grave, wait for the next scan.
const CARDS_PER_SCAN: usize = 100;

impl Engine {
    /// Scans `commit`, and files each finding that has never had a card.
    pub fn file_findings(
        &self,
        actor: Actor,
        site: Site<'_>,
        board: &dyn Board,
        commit: &str,
        worker: &str,
        scanner: &Profile,
    ) -> Result<Filed> {
        let (name, secrets) = (&scanner.name, self.shown_secrets(&site.real.dir)?);
        let scanned = self.with_bench(actor, site, (commit, commit), None, |bench| {
            bench.scan_base(scanner)
        })?;
        let scan = scanned.map_err(|why| {
            Error::usage(
                line(&secrets, &format!("`{name}` cannot scan: {why}")),
                "its `scanner` has to be installed, work with no network, and write SARIF 2.1.0",
            )
        })?;
        let (mut drafts, mut waiting) = (Vec::new(), 0);
        for finding in scan.findings.iter().filter(|it| !it.suppressed) {
            let gate = Gate::Finding {
                scanner: name.clone(),
                fingerprint: finding.fingerprint.clone(),
            };
            let key = gate.to_string();
            if board.by_key(&key)?.is_some() {
                continue;
            } else if drafts.len() == CARDS_PER_SCAN {
                waiting += 1;
                continue;
            }
            drafts.push(Draft {
                body: excerpt(&secrets, &finding.body(&scan.tool), limits::BODY),
                labels: scanner.labels.clone(),
                priority: finding.priority(),
                gates: vec![gate],
                key: Some(key),
                ..Draft::new(title(&secrets, &finding.title()))
            });
        }
        let origin = Origin::Scanner {
            worker: worker.into(),
            scanner: name.clone(),
        };
        let added = board.add_all(drafts, &origin)?;
        Ok(Filed::new(&added, |new| {
            let (tool, commit, count) = (&scan.tool, short(commit), scan.findings.len());
            let mut summary = format!("{tool} scanned {commit}: found {count}, filed {new}");
            if waiting > 0 {
                summary += &format!("; {waiting} more wait for the next scan");
            }
            if let Some(first) = scan.problems.first() {
                let (count, path, why) = (scan.problems.len(), &first.path, &first.message);
                summary += &format!("; it could not scan {count}, such as {path}: {why}");
            }
            line(&secrets, &summary)
        }))
    }

    /// Writes an OpenVEX document for each of a card's findings that a re-scan of its head found fixed.
    pub fn write_verdicts(
        &self,
        actor: Actor,
        site: Site<'_>,
        card: &Card,
        work: &Work,
    ) -> Result<Vec<PathBuf>> {
        let (real, mut files) = (site.real, Vec::new());
        let dir = self.locations.state_dir.join("verdicts").join(&real.id);
        let current = work.results.iter().filter(|it| it.commit == work.head);
        for result in current.filter(|it| it.status == GateStatus::Passed) {
            let Gate::Finding {
                scanner,
                fingerprint,
            } = &result.gate
            else {
                continue;
            };
            let base = (work.base.as_str(), work.base.as_str());
            let target = self.with_bench(actor, site, base, None, |bench| {
                bench.target(scanner, fingerprint)
            })?;
            let target = target.map_err(|why| {
                let hint = "put the scanner back as it was, and move the card to review";
                Error::usage(format!("no verdict can be written: {why}"), hint)
            })?;
            let verdict = vex::Verdict {
                finding: &target.finding,
                tool: &target.base.tool,
                product: &real.dir.file_name().unwrap_or_default().to_string_lossy(),
                commit: &work.head,
                status: vex::Status::Fixed,
                card: &card.id.to_string(),
                unix_ms: now_ms(),
            };
            let document = verdict.document();
            let document = self
                .shown_secrets(&real.dir)?
                .redact_str(&document)
                .into_owned();
            let name = format!("{}-{}.openvex.json", card.id, target.finding.fingerprint);
            let file = dir.join(name);
            (fs::create_dir_all(&dir).and_then(|()| replace(&file, document.as_bytes(), None)))
                .map_err(Error::io("write", &file))?;
            let digest = hex::encode(Sha256::digest(&document));
            let event = Event {
                outcome: format!("{} {} fixed {digest}", card.id, work.head),
                ..real.event(actor, "verdict_written", "", "")
            };
            self.audit(event, Some(real.dir.clone()))?;
            files.push(file);
        }
        Ok(files)
    }
}
