//! The meter as the proxy sees it.

use belay_egress::{Inspector, RequestHead, Veto, Wants, Watch};
use belay_journal::now_ms;
use belay_meter::{Api, Endpoint, Moment, Request};
use http::{Response, header::CONTENT_LENGTH};

use super::{Meter, admit, call::Call};

fn endpoint(head: &RequestHead) -> Option<Endpoint> {
    Endpoint::of(head.method.as_str(), head.path, head.upgrade)
}

impl Inspector for Meter {
    fn needs_model_hosts(&self) -> bool {
        !self.0.terms.budgets.limits().is_empty() || self.has_token_limit()
    }

    fn wants(&self, head: &RequestHead) -> Wants {
        Wants {
            body: matches!(
                endpoint(head),
                Some(Endpoint::Call(_) | Endpoint::Perhaps(_))
            ),
            plain_response: false,
        }
    }

    fn request(&self, head: &RequestHead, body: Option<&[u8]>) -> Result<Watch, Veto> {
        let read = || {
            let length = head.headers.get(CONTENT_LENGTH);
            let length = length.and_then(|it| it.to_str().ok()?.parse().ok());
            body.map_or_else(|| Request::unreadable(length.unwrap_or(0)), Request::read)
        };
        let (api, mut request) = match endpoint(head) {
            None => return Ok(Watch::default()),
            Some(Endpoint::Unmetered(api, what)) => {
                self.allow_unmetered(head, api, what)?;
                return Ok(Watch::default());
            }
            Some(Endpoint::Call(api)) => (api, read()),
            Some(Endpoint::Perhaps(api)) => match read() {
                request if request.model.is_some() || request.unreadable => (api, request),
                _ => return Ok(Watch::default()),
            },
        };
        if api == Api::Responses && request.background {
            self.allow_unmetered(head, api, "a background response")?;
        } else if api == Api::Responses && request.unreadable {
            // It could be asking for a background response.
            self.forbid_unmetered(head, api, "a request in this Content-Encoding")?;
        }
        let is_gemini = head.path.to_lowercase().ends_with("generatecontent");
        if is_gemini {
            request.name_model_by_path(head.path);
        }
        let name = if is_gemini {
            "google_gemini"
        } else {
            api.name()
        };
        let call = Call::begin(self, head.host, (api, name), request);
        Ok(Watch {
            tap: Some(Box::new(call.map_err(|why| self.veto(head, api, why))?)),
            body: None,
        })
    }
}

impl Meter {
    fn has_token_limit(&self) -> bool {
        self.0.allowance.as_ref().is_some_and(|it| it.is_limited())
    }

    fn forbid_unmetered(&self, head: &RequestHead, api: Api, what: &str) -> Result<(), Veto> {
        let of_worker = || format!("{what} cannot be metered, so the worker's `tokens` forbids it");
        admit::refusal_of_unmetered(&self.0.terms, what)
            .or_else(|| self.has_token_limit().then(of_worker))
            .map_or(Ok(()), |why| Err(self.veto(head, api, why)))
    }

    /// If no budget stops it, the user is told once a day that the totals miss it.
    fn allow_unmetered(&self, head: &RequestHead, api: Api, what: &str) -> Result<(), Veto> {
        self.forbid_unmetered(head, api, what)?;
        let about = format!("{} unmetered {what}", Moment::local(now_ms()).day());
        if (self.0.books.with(|ledger| ledger.first_warning(about))).unwrap_or(false) {
            self.warn(format!(
                "{what} cannot be metered, so `belayctl usage` leaves it out"
            ));
        }
        Ok(())
    }

    fn veto(&self, head: &RequestHead, api: Api, reason: String) -> Veto {
        self.deny(&format!("{}:{}", head.host, head.port), &reason);
        (self.0.allowance.iter()).for_each(|it| it.note_refusal(&reason));
        let mut response = Response::builder().status(Api::REFUSAL_STATUS);
        for (name, value) in Api::REFUSAL_HEADERS {
            response = response.header(name, value);
        }
        let body = api.refusal(&format!("Belay refused this call: {reason}"));
        Veto {
            reason,
            response: response.body(body.into_bytes()).ok(),
        }
    }
}
