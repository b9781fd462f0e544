//! The board's tools. The daemon words their results, since only it can screen and seal them.

use std::path::Path;

use belay_sdk::{
    Client, DESK_SOCKET, ask_desk_at,
    v1::{
        AskDeskRequest, Errand, RunStart,
        errand::{FollowUp, Kind, Search},
    },
};

use super::{
    Server,
    arguments::Arguments,
    call::{Outcome, Stop},
};

/// How the server reaches the board.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    /// Through the daemon, to search only.
    Search,
    /// Through the daemon, for the agent that works on this card.
    Card(String),
    /// Through the desk of the sandbox that it runs in. It can then do nothing else.
    Desk,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Search,
    Note,
    FollowUp,
}

impl Server {
    pub(super) async fn board(
        &self,
        action: Action,
        arguments: &Arguments<'_>,
    ) -> Result<Outcome, Stop> {
        let text = |name| arguments.text(name).unwrap_or_default().to_owned();
        let kind = Some(match action {
            Action::Search => Kind::Search(Search {
                query: text("query"),
                list: text("list"),
                label: text("label"),
                limit: arguments.number("limit").unwrap_or(0) as u32,
            }),
            Action::Note => Kind::Note(text("text")),
            Action::FollowUp => Kind::FollowUp(FollowUp {
                title: text("title"),
                body: text("body"),
            }),
        });
        let errand = Errand { kind };
        let answer = match &self.options.board {
            Access::Desk => ask_desk_at(Path::new(DESK_SOCKET), &errand).await?,
            access => {
                let request = AskDeskRequest {
                    setting: Some(RunStart {
                        trace: self.trace.get().cloned().unwrap_or_default(),
                        ..self.options.start.clone()
                    }),
                    card: match access {
                        Access::Card(card) => card.clone(),
                        _ => String::new(),
                    },
                    errand: Some(errand),
                };
                Client::connect().await?.ask_desk(request).await?
            }
        };
        Ok(Outcome {
            texts: answer.texts,
            failed: answer.failed,
        })
    }
}
