//! The cards that a scout files: for suites that fail, and for the clauses of a request.

use belay_board::{
    Added, Board, Card, CardId, Dependency, Draft, Edit, Gate, List, Origin, limits,
};
use belay_fleet::answer::{Cover, Split};
use belay_secrets::Secrets;
use belay_suites::Standing;

use super::{
    Filed, Site,
    filing::{short, title},
    known::Key,
    sheet::{evidence, excerpt, line},
};
use crate::{
    engine::{Actor, Engine},
    error::Result,
};

const OUTPUT_QUOTED: usize = 8 << 10;

impl Engine {
    /// Those that a gate can name on a branch of `commit`.
    pub fn suite_names(&self, actor: Actor, site: Site<'_>, commit: &str) -> Result<Vec<String>> {
        let suites = self.with_bench(actor, site, (commit, commit), None, |it| it.suites())?;
        Ok(suites.into_iter().map(|it| it.name).collect())
    }

    /// Files a card for each suite that fails at `commit`, unless that has been done.
    pub fn file_failing_suites(
        &self,
        actor: Actor,
        site: Site<'_>,
        board: &dyn Board,
        commit: &str,
        worker: &str,
        labels: &[String],
    ) -> Result<Filed> {
        let (surveys, survey) = (&self.known_runs.surveys, Key::of((&site.real.id, commit)));
        if surveys.get(survey).is_some() {
            return Ok(Filed::default());
        }
        let secrets = self.shown_secrets(&site.real.dir)?;
        let (mut drafts, mut found, mut is_settled) = (Vec::new(), Vec::new(), true);
        self.with_bench(actor, site, (commit, commit), None, |bench| {
            for suite in bench.suites()? {
                let (name, key) = (&suite.name, format!("suite:{commit}:{}", suite.name));
                if let Some(card) = board.by_key(&key)? {
                    found.push(format!("`{name}` has card {}", card.id));
                    continue;
                }
                let run = bench.run_base(&suite)?;
                is_settled &= !matches!(run.result, Standing::NotRun(_));
                found.push(match run.result.reason() {
                    "" => format!("`{name}` passes"),
                    reason => format!("`{name}`: {reason}"),
                });
                let Standing::Failed(reason) = &run.result else {
                    continue;
                };
                let body = format!("At commit {commit}: {reason}\n\n{}", evidence(&run));
                let gate = Gate::Suite {
                    suite: name.clone(),
                    test: None,
                };
                drafts.push(Draft {
                    body: excerpt(&secrets, &body, OUTPUT_QUOTED),
                    labels: labels.into(),
                    // With a name that no gate can hold, every suite stands for one.
                    gates: Vec::from_iter(gate.check().is_ok().then_some(gate)),
                    key: Some(key),
                    ..Draft::new(title(&secrets, &format!("Make the suite {name} pass")))
                });
            }
            Ok(())
        })?;
        let origin = Origin::Scout {
            worker: worker.into(),
            parent: None,
        };
        let added = board.add_all(drafts, &origin)?;
        if is_settled {
            surveys.put(survey, ());
        }
        let found = match found.join("; ") {
            none if none.is_empty() => "there is no suite".into(),
            found => line(&secrets, &found),
        };
        let summary = |new| format!("surveyed {}: {found}; filed {new}", short(commit));
        Ok(Filed::new(&added, summary))
    }
}

/// Files the cards that cover a request's clauses, and a blocked one for each gap, all or none. The
/// summary says what became of each clause.
pub fn file_split(
    board: &dyn Board,
    request: &Card,
    split: &Split,
    worker: &str,
    labels: &[String],
) -> Result<Filed> {
    let (secrets, id) = (Secrets::builtin(), request.id);
    let draft = |name: &str, body: String| Draft {
        body: excerpt(secrets, &body, limits::BODY),
        labels: labels.into(),
        priority: request.priority,
        ..Draft::new(title(secrets, name))
    };
    let mut drafts = Vec::new();
    for (index, card) in split.cards.iter().enumerate() {
        let clauses = (split.clauses.iter()).filter(|it| it.cover == Cover::Card(index));
        let clauses: String = clauses.map(|it| format!("\n- {}", it.text)).collect();
        let body = format!("{}\n\nOf request {id}, it covers:{clauses}", card.body);
        // The request is still open, and would be taken for the card that has its title.
        let words = |it: &str| Vec::from_iter(it.split_whitespace().map(str::to_lowercase));
        let name = match words(&card.title) == words(&request.title) {
            true => format!("Part {}: {}", index + 1, card.title),
            false => card.title.clone(),
        };
        let gates = card.gates.iter().map(|it| it.parse());
        drafts.push(Draft {
            gates: gates.collect::<Result<_, _>>()?,
            dependencies: card.after.iter().copied().map(Dependency::Draft).collect(),
            ..draft(&name, body.trim_start().into())
        });
    }
    // What the request itself must pass is asked of its last card, which then follows all the others.
    let is_unmet = |gate: &&Gate| !drafts.iter().any(|it| it.gates.contains(gate));
    let unmet = Vec::from_iter(request.gates.iter().filter(is_unmet).cloned());
    if let Some((last, others)) = drafts.split_last_mut().filter(|_| !unmet.is_empty()) {
        last.gates.extend(unmet);
        last.dependencies = (0..others.len()).map(Dependency::Draft).collect();
    }
    // Those are done, but their branches have to be beneath these cards' too.
    for draft in &mut drafts {
        (draft.dependencies).extend(request.dependencies.iter().copied().map(Dependency::Card));
    }
    let mut covers = Vec::new();
    for clause in &split.clauses {
        covers.push(match &clause.cover {
            Cover::Card(index) => ("card", *index),
            Cover::Gap(why) => {
                let text = &clause.text;
                let body = format!("No card covers this clause of request {id}: {text}\n\n{why}");
                let mut gap = draft(&format!("Gap: {text}"), body);
                gap.list = List::Blocked;
                gap.labels.push("gap".into());
                drafts.push(gap);
                ("GAP", drafts.len() - 1)
            }
        });
    }
    let origin = Origin::Scout {
        worker: worker.into(),
        parent: Some(id),
    };
    let added = board.add_all(drafts, &origin)?;
    hand_on_dependants(board, id, &added, worker)?;
    let gaps = added.len() - split.cards.len();
    let lines = (split.clauses.iter().zip(covers)).map(|(clause, (kind, index))| {
        let (card, text) = (added[index].card.id, line(secrets, &clause.text));
        format!("\n{kind} {card}: {text}")
    });
    let lines: String = lines.collect();
    let clauses = split.clauses.len();
    let summary = |new| format!("clauses: {clauses}, gaps: {gaps}, new cards: {new}{lines}");
    Ok(Filed::new(&added, summary))
}

/// A request is done once it is split, but what waited for it waits for the work.
fn hand_on_dependants(
    board: &dyn Board,
    request: CardId,
    added: &[Added],
    worker: &str,
) -> Result<()> {
    let by = belay_board::Actor::worker(worker);
    let waits = |it: &Card| it.list != List::Done && it.dependencies.contains(&request);
    for card in board.all()?.into_iter().filter(waits) {
        for part in added.iter().map(|it| &it.card) {
            let edit = Edit {
                add_dependencies: vec![part.id],
                ..Edit::default()
            };
            // A card that was open already may be this one, or come after it.
            match board.edit(card.id, edit, &by) {
                Err(belay_board::Error::Refused(_)) | Ok(_) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(())
}
