//! What becomes of a server's message at the content guard, or for being too long.

use belay_mcp::{Id, Screening, policy_name, reply, screen};

use super::link::{Link, Running};

#[derive(PartialEq)]
pub(super) enum Passage {
    Unchanged,
    Replaced(String),
    Dropped,
}

impl Link {
    pub(super) fn screen_result(&self, id: &Id, running: &Running, text: Option<&[u8]>) -> Passage {
        let source = policy_name(&self.settings.server.name, &running.tool);
        self.screen(&source, text).unwrap_or_else(|notice| {
            Passage::Replaced(reply::tool_error(id, &notice, running.is_stateless))
        })
    }

    pub(super) fn screen_response(&self, id: &Id, text: Option<&[u8]>) -> Passage {
        self.screen(&self.settings.server.name, text)
            .unwrap_or_else(|notice| {
                Passage::Replaced(reply::error(Some(id), reply::INTERNAL_ERROR, &notice))
            })
    }

    /// A request that the client does not get is answered here, lest the server wait for ever.
    pub(super) fn screen_request(&self, id: &Id, method: &str, text: Option<&[u8]>) -> Passage {
        let source = format!("{} of {}", method.escape_debug(), self.settings.server.name);
        self.screen(&source, text).unwrap_or_else(|_| {
            let error = reply::error(
                Some(id),
                reply::INTERNAL_ERROR,
                "Belay withheld this request",
            );
            self.resident.to_sandbox((error + "\n").into());
            Passage::Dropped
        })
    }

    pub(super) fn screen_other(&self, text: Option<&[u8]>) -> Passage {
        (self.screen(&self.settings.server.name, text)).unwrap_or(Passage::Dropped)
    }

    /// The error is a notice for the model.
    fn screen(&self, source: &str, text: Option<&[u8]>) -> Result<Passage, String> {
        let guard = &self.resident.content;
        let Some(text) = text else {
            return Err(guard.tell(
                "Belay dropped the server's reply, which was longer than 32 MiB. Ask for less.",
            ));
        };
        if !guard.is_screening() {
            return Ok(Passage::Unchanged);
        }
        match screen(text, &|texts| guard.screen_parts(source, texts)) {
            Screening::Unchanged => Ok(Passage::Unchanged),
            Screening::Rewritten(text) => Ok(Passage::Replaced(text)),
            Screening::Withheld(notice) => Err(notice),
            Screening::Unreadable => {
                self.resident.warn(format!(
                    "a line from {source} was withheld: the content guard cannot read it as JSON"
                ));
                Err(guard
                    .tell("Belay withheld the server's reply, which it could not read as JSON."))
            }
        }
    }
}
