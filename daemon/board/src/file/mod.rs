//! The back end that keeps a board in one append-only file, and in memory while it is open.

mod cards;
mod clock;
mod commit;
mod feed;
mod format;
mod frames;
mod log;
mod paging;
mod queues;
mod state;
mod waiting;

use std::{
    hash::{BuildHasher, RandomState},
    path::Path,
    sync::Arc,
    time::Duration,
};

pub use clock::{Clock, Reading};
use parking_lot::{Condvar, Mutex};

use self::{commit::Compaction, log::Log, state::State};
use crate::{
    Actor, Added, Board, Card, CardId, Changes, Claimed, Counts, Draft, Edit, Filter, List,
    Listener, Origin, Page, Query, Release, Result, Wait, Work,
    rules::{self, Patch, View, tidy},
};

pub struct FileBoard {
    state: Mutex<State>,
    synced: Condvar,
    log: Arc<Mutex<Log>>,
    compaction: Mutex<Compaction>,
    options: Options,
    torn: u64,
}

#[derive(Clone)]
pub struct Options {
    pub clock: Clock,
    /// The file is compacted once it has grown by half, and by this many bytes more.
    pub slack: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            clock: clock::system(),
            slack: 4 << 20,
        }
    }
}

impl Options {
    fn allowance(&self, compacted: u64) -> u64 {
        self.slack.saturating_add(compacted / 2)
    }
}

impl FileBoard {
    /// The first write creates the file and its directory. Nobody else can open the file until
    /// this is dropped.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_with(path, Options::default())
    }

    pub fn open_with(path: &Path, options: Options) -> Result<Self> {
        let (log, contents) = Log::open(path)?;
        let (base, appended) = log.sizes();
        Ok(Self {
            torn: contents.torn,
            state: Mutex::new(State::new(contents, (options.clock)())),
            synced: Condvar::new(),
            log: Arc::new(Mutex::new(log)),
            compaction: Mutex::new(Compaction {
                running: None,
                due: options.allowance(base),
                appended,
            }),
            options,
        })
    }

    /// The cards in a copy of a board file, oldest first. `name` appears in errors.
    pub fn cards_in(name: &Path, file: &[u8]) -> Result<Vec<Card>> {
        let cards = format::read(name, file)?.cards;
        Ok(cards.into_iter().map(Arc::unwrap_or_clone).collect())
    }

    /// How many bytes of an unfinished write were dropped on opening. No call had returned them.
    pub fn torn(&self) -> u64 {
        self.torn
    }

    fn change(
        &self,
        id: CardId,
        rule: impl FnOnce(&Card, &State) -> Result<Vec<Patch>>,
    ) -> Result<Card> {
        self.write(|state| state.change(id, rule))
            .map(Arc::unwrap_or_clone)
    }
}

/// The standard library seeds its hashers from the system, and no two alike.
fn random() -> u64 {
    RandomState::new().hash_one(())
}

impl Board for FileBoard {
    fn add_all(&self, drafts: Vec<Draft>, origin: &Origin) -> Result<Vec<Added>> {
        let drafts = tidy::drafts(drafts)?;
        let added = self.write(|state| {
            let admission = rules::admit(drafts, origin, &state.cards, state.now, random)?;
            admission
                .cards
                .into_iter()
                .for_each(|card| state.insert(card));
            if let Some((parent, patches)) = admission.parent {
                state.change(parent, |_, _| Ok(patches))?;
            }
            let card = |(id, created)| Ok((state.cards.at(state.cards.slot(id)?).clone(), created));
            admission
                .answers
                .into_iter()
                .map(card)
                .collect::<Result<Vec<_>>>()
        })?;
        let owned = |(card, created)| Added {
            card: Arc::unwrap_or_clone(card),
            created,
        };
        Ok(added.into_iter().map(owned).collect())
    }

    fn resolve(&self, prefix: &str) -> Result<CardId> {
        self.read(|state| state.cards.resolve(prefix))
    }

    fn get(&self, id: CardId) -> Result<Card> {
        self.read(|state| Ok(state.cards.at(state.cards.slot(id)?).clone()))
            .map(Arc::unwrap_or_clone)
    }

    fn by_key(&self, key: &str) -> Result<Option<Card>> {
        self.read(|State { cards, .. }| {
            Ok(cards
                .keyed(key.trim())
                .and_then(|id| cards.card(id))
                .cloned())
        })
    }

    fn list(&self, query: &Query) -> Result<Page> {
        self.page(query)
    }

    fn all(&self) -> Result<Vec<Card>> {
        let cards = self.read(|state| Ok(state.cards.all()))?;
        Ok(cards.into_iter().map(Arc::unwrap_or_clone).collect())
    }

    fn counts(&self) -> Result<Counts> {
        self.read(|state| Ok(state.cards.counts()))
    }

    fn edit(&self, id: CardId, edit: Edit, by: &Actor) -> Result<Card> {
        let is_purge = edit.purge;
        let rule =
            |card: &Card, state: &State| rules::edit(card, edit, by, &state.cards, state.now);
        if !is_purge {
            return self.change(id, rule);
        }
        let (card, rewritten) = self.write(|state| {
            let card = state.change(id, rule)?;
            Ok((
                card,
                state.gathering.rewrite.get_or_insert_default().clone(),
            ))
        })?;
        self.state.lock().feed.retitle(&card);
        rewritten
            .wait()
            .clone()
            .map(|()| Arc::unwrap_or_clone(card))
    }

    fn move_to(&self, id: CardId, to: List, by: &Actor) -> Result<Card> {
        self.change(id, |card, state| {
            rules::move_to(card, to, by, &state.cards, state.now)
        })
    }

    fn note(&self, id: CardId, text: &str, by: &Actor) -> Result<Card> {
        self.change(id, |card, state| rules::note(card, text, by, state.now))
    }

    fn claim(&self, filter: &Filter, wait: &Wait) -> Result<Option<Claimed>> {
        let card = self.await_card(filter, wait)?.map(Arc::unwrap_or_clone);
        Ok(card.and_then(|card| {
            Some(Claimed {
                token: card.claim.as_ref()?.token,
                card,
            })
        }))
    }

    fn peek(&self, filter: &Filter) -> Result<Option<CardId>> {
        let filter = tidy::filter(filter)?;
        self.read(|State { cards, .. }| Ok(cards.pick(&filter).map(|slot| cards.at(slot).id)))
    }

    fn renew(&self, id: CardId, token: u64, lease: Option<Duration>) -> Result<Card> {
        self.change(id, |card, state| {
            rules::renew(card, token, lease, state.now)
        })
    }

    fn record(&self, id: CardId, token: u64, work: Work) -> Result<Card> {
        self.change(id, |card, state| {
            rules::record(card, token, work, state.now)
        })
    }

    fn release(&self, id: CardId, token: u64, release: Release) -> Result<Card> {
        self.change(id, |card, state| {
            rules::release(card, token, release, state.now)
        })
    }

    fn expire(&self, wait: &Wait) -> Result<()> {
        self.await_lapses(wait)
    }

    fn next_lapse(&self) -> Result<Option<Duration>> {
        self.read(|state| {
            let soonest = state.cards.leases().next();
            Ok(soonest.map(|(expires, _)| state.until(expires, (self.options.clock)())))
        })
    }

    fn changes(&self, after: Option<u64>, wait: &Wait) -> Result<Changes> {
        self.await_changes(after, wait)
    }

    fn listen(&self, listener: Listener) {
        self.state.lock().listener = Some(listener);
    }
}
