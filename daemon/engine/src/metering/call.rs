//! One call, from its admission to its entry in the ledger.

use std::time::Instant;

use belay_egress::Tap;
use belay_journal::now_ms;
use belay_meter::{
    Account, Action, Api, Entry, ModelCall, Moment, Pending, Reading, Reply, Request,
};
use http::{HeaderMap, StatusCode, header::CONTENT_ENCODING};
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    task::block_in_place,
};

use super::{Meter, admit};

pub struct Call {
    meter: Meter,
    api: Api,
    request: Request,
    account: Account,
    record: ModelCall,
    started: Instant,
    reply: Option<Reply>,
    /// None if the ledger could not be written.
    pending: Option<Pending>,
    settled: bool,
}

impl Call {
    /// The error says why a budget refuses the call.
    pub fn begin(
        meter: &Meter,
        host: &str,
        (api, name): (Api, &str),
        request: Request,
    ) -> Result<Self, String> {
        let (shared, unix_ms) = (&*meter.0, now_ms());
        (shared.allowance.iter()).try_for_each(|it| it.admit())?;
        let mut call = Self {
            meter: meter.clone(),
            api,
            account: Account {
                workspace: meter.subject().event.workspace.clone(),
                trace: meter.subject().event.trace.clone(),
                day: Moment::local(unix_ms).day(),
            },
            record: ModelCall {
                unix_ms,
                host: host.into(),
                api: name.into(),
                ..ModelCall::default()
            },
            started: Instant::now(),
            reply: None,
            pending: None,
            settled: false,
            request,
        };
        let estimate = call.note(&Reading::unanswered(&call.request));
        // Under one lock, so that each of several parallel calls sees those admitted before it.
        let admitted = shared.books.with(|ledger| {
            match admit::refusal(&shared.terms, ledger, &call.account, call.unpriced()) {
                Some(why) => Err(why),
                None => Ok(ledger.begin(estimate)),
            }
        });
        let failure = match admitted {
            Ok(begun) => match begun? {
                Ok(pending) => {
                    call.pending = Some(pending);
                    return Ok(call);
                }
                Err(error) => error.into(),
            },
            Err(error) => error,
        };
        if let Some(limit) = shared.terms.budgets.that(Action::Stop).next() {
            let hint = failure.hint().unwrap_or("move the ledger away".into());
            return Err(format!("{limit} cannot be kept: {failure}; {hint}"));
        }
        meter.ledger_failed(&failure);
        Ok(call)
    }

    fn note(&mut self, reading: &Reading) -> Entry {
        let (shared, record) = (&*self.meter.0, &mut self.record);
        let cost = reading.cost(&shared.terms.prices);
        record.model = shared.secrets.redact_str(reading.model()).into_owned();
        record.outcome = reading.outcome.name().into();
        record.streamed = reading.streamed;
        record.tokens = reading.tokens();
        record.nanodollars = cost.map(|it| it.nanodollars);
        record.estimated = reading.estimated || cost.is_some_and(|it| it.guessed);
        Entry {
            account: self.account.clone(),
            unix_ms: record.unix_ms,
            model: record.model.clone(),
            totals: (&*record).into(),
        }
    }

    fn unpriced(&self) -> Option<&str> {
        self.record
            .nanodollars
            .is_none()
            .then_some(&self.record.model)
    }

    fn elapsed_us(&self) -> u64 {
        self.started.elapsed().as_micros() as u64
    }

    fn finish(&mut self, whole: bool) {
        let reading = match self.reply.take() {
            Some(reply) => reply.finish(&self.request, whole),
            None => Reading::unanswered(&self.request),
        };
        self.settle(&reading);
    }

    fn settle(&mut self, reading: &Reading) {
        if std::mem::replace(&mut self.settled, true) {
            return;
        }
        self.record.duration_us = self.elapsed_us();
        let entry = self.note(reading);
        (self.meter.0.allowance.iter()).for_each(|it| it.charge(&self.record));
        self.meter.0.seen.lock().calls.push(self.record.clone());
        let Some(pending) = self.pending.take() else {
            return;
        };
        let shared = &*self.meter.0;
        let ended = off_the_workers(|| {
            shared.books.with(|ledger| {
                if let Err(error) = ledger.end(pending, entry) {
                    self.meter.ledger_failed(&error.into());
                }
                admit::warnings(&shared.terms, ledger, &self.account, self.unpriced())
            })
        });
        for warning in ended.unwrap_or_default() {
            self.meter.warn(warning);
        }
    }
}

/// A tap runs on the threads that carry all traffic, and the ledger's lock may be held over an fsync.
/// It can also be dropped elsewhere, and `block_in_place` panics on a current-thread runtime.
fn off_the_workers<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => block_in_place(work),
        _ => work(),
    }
}

impl Tap for Call {
    fn head(&mut self, status: StatusCode, headers: &HeaderMap) {
        let encoding = headers.get(CONTENT_ENCODING);
        let encoding = encoding.map_or("", |it| it.to_str().unwrap_or("?"));
        self.record.status = status.as_u16();
        self.reply = Some(Reply::new(self.api, status.as_u16(), encoding));
    }

    fn chunk(&mut self, bytes: &[u8]) {
        if self.record.first_byte_us.is_none() {
            self.record.first_byte_us = Some(self.elapsed_us());
        }
        let Some(reply) = &mut self.reply else {
            return;
        };
        reply.push(bytes);
        // The client may make its next call as soon as it has these bytes.
        if reply.is_done() {
            self.finish(true);
        }
    }

    fn end(mut self: Box<Self>, complete: bool) {
        self.finish(complete);
    }

    fn unsent(mut self: Box<Self>) {
        self.settle(&Reading::rejected(&self.request));
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, time::Duration};

    use tokio::runtime::Builder;

    use super::off_the_workers;

    #[test]
    fn waiting_for_the_ledger_holds_up_no_other_task() {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .build()
            .unwrap();
        let waiter = runtime.spawn(async {
            let (sender, receiver) = mpsc::channel();
            tokio::spawn(async move { sender.send(()) });
            off_the_workers(|| receiver.recv_timeout(Duration::from_secs(30)))
        });
        assert_eq!(runtime.block_on(waiter).unwrap(), Ok(()));
    }

    #[test]
    fn a_call_can_be_settled_on_any_thread() {
        let runtime = Builder::new_current_thread().build().unwrap();
        assert!(runtime.block_on(async { off_the_workers(|| true) }));
        assert!(off_the_workers(|| true));
    }
}
