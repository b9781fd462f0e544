//! A file of cards to import, and a gate.
#![cfg_attr(fuzzing, no_main)]

use belay_board::{
    Card, CardId, Draft, Format, Gate, Origin, export, import,
    rules::{self, View, tidy},
};

const FORMATS: [Format; 3] = [Format::Json, Format::Csv, Format::Markdown];

fn check(data: &[u8]) {
    let text = str::from_utf8(data).unwrap_or_default();
    if let Ok(gate) = text.parse::<Gate>() {
        assert_eq!(gate.to_string().parse().ok(), Some(gate));
    }
    for format in FORMATS.map(Some).into_iter().chain([None]) {
        let read = |bytes: &[u8]| import(bytes, format, "").ok();
        let Some(imported) = read(data) else { continue };
        if !text.is_empty() && !text.contains('\r') {
            let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            assert_eq!(read(windows.as_bytes()).as_ref(), Some(&imported));
        }
        assert!(!imported.warnings.concat().contains(char::is_control));
        assert_eq!(
            tidy::drafts(imported.drafts.clone()).unwrap(),
            imported.drafts
        );
        let Some(cards) = added(imported.drafts) else {
            continue;
        };
        for format in FORMATS {
            let again = import(&export(&cards, format), None, "").unwrap();
            assert_eq!(
                essence(added(again.drafts).unwrap()),
                essence(cards.clone()),
                "{format}"
            );
        }
    }
}

/// Nothing, if they form a cycle or depend on a card that an empty board lacks.
fn added(drafts: Vec<Draft>) -> Option<Vec<Card>> {
    let mut last = 0;
    let next = || {
        last += 1;
        last
    };
    let admission = rules::admit(drafts, &Origin::Import { uid: 0 }, &Empty, 1, next);
    Some(admission.ok()?.cards)
}

/// What every format carries.
fn essence(mut cards: Vec<Card>) -> Vec<Card> {
    cards.sort_by_key(|card| card.id);
    for card in &mut cards {
        let is_hidden = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
        card.body = card.body.replace(is_hidden, "\u{fffd}");
        (card.created, card.notes) = (0, Vec::new());
    }
    cards
}

struct Empty;

impl View for Empty {
    fn card(&self, _: CardId) -> Option<&Card> {
        None
    }

    fn keyed(&self, _: &str) -> Option<CardId> {
        None
    }

    fn titled(&self, _: &str) -> Option<CardId> {
        None
    }

    fn cards(&self) -> impl ExactSizeIterator<Item = &Card> {
        [].iter()
    }
}

belay_fuzz::target!(check);
