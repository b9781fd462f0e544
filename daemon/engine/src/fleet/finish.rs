//! A card's last step: Belay publishes its branch, and writes its verdicts.

use belay_board::{List, Outcome};
use belay_fleet::Forge;

use super::{
    fate::{Fate, Halt},
    hold::Hold,
};
use crate::{error::Error, worktree::Publishing};

impl Hold<'_> {
    /// For a card all of whose gates have passed.
    pub fn finish(&mut self, reason: String) -> Result<Fate, Halt> {
        let (worker, crew) = (self.worker, &self.worker.crew);
        worker.remote()?;
        if !self.is_held() {
            return Err(Error::Cancelled.into());
        }
        let told = match worker.profile().publish {
            true => self.publish(&reason)?,
            false => vec![format!("the work is on {}", self.work.branch)],
        };
        let verdicts = worker.at_site(|site| {
            (worker.engine).write_verdicts(crew.actor, site, &self.card, &self.work)
        })?;
        let verdicts = verdicts
            .iter()
            .map(|it| format!("OpenVEX verdict: {}", it.display()));
        let parts = Vec::from_iter([reason].into_iter().chain(told).chain(verdicts));
        Ok(Fate::success(Outcome::To(List::Done), parts.join("; ")))
    }

    /// Returns what is to be said of it.
    fn publish(&mut self, reason: &str) -> Result<Vec<String>, Halt> {
        let (worker, crew, work) = (self.worker, &self.worker.crew, &self.work);
        worker.doing(format!("publishing {}", work.branch));
        let mut body = format!("{}\n\nGates, at {}:\n", self.card.body.trim(), work.head);
        for result in &work.results {
            body += &format!("{}: {}, by {}\n", result.gate, result.status, result.by);
        }
        body += &format!("\n{}: {reason}\n\nCard {}\n", worker.name(), self.card.id);
        let settings = worker.engine.fleet_settings()?;
        let publishing = Publishing {
            card: &self.card.id.to_string(),
            branch: &work.branch,
            head: &work.head,
            title: &self.card.title,
            body: body.trim_start(),
            remote: settings.remote.as_deref(),
            forge: settings.forge.map(|it| match it {
                Forge::Github => "github",
                Forge::Gitlab => "gitlab",
                Forge::None => "none",
            }),
            environment: &crew.environment,
        };
        let published = worker.engine.publish(crew.actor, &crew.real, &publishing);
        let published = published.map_err(Halt::lasting)?;
        let mut told = Vec::from_iter(match published.remote {
            Some(remote) => Some(format!("pushed {} to {remote}", work.branch)),
            None => (published.notes.is_empty()).then(|| format!("the work is on {}", work.branch)),
        });
        told.extend(
            published
                .pull_request
                .iter()
                .map(|it| format!("pull request {it}")),
        );
        told.extend(published.notes);
        self.work.pull_request = published.pull_request;
        self.record()?;
        Ok(told)
    }
}
