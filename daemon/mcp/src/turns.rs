//! Whose turn it is. Calls reach the server in the order in which they came; those that only read
//! run together, and one that may write runs alone, so that each change has one author.

use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Shared,
    Alone,
}

#[derive(Default)]
pub struct Turns {
    issued: u64,
    /// With its access, once it is with the server.
    queue: BTreeMap<Ticket, Option<Access>>,
    /// The server's open questions, each as the ticket that it took.
    questions: Vec<Ticket>,
}

impl Turns {
    /// A place at the back of the queue.
    pub fn join(&mut self) -> Ticket {
        self.issued += 1;
        self.queue.insert(Ticket(self.issued), None);
        Ticket(self.issued)
    }

    /// The server waits for the client, which may need the results of further calls to answer.
    /// Until this ticket leaves, calls that come later do not wait for those that came before.
    pub fn question(&mut self) -> Ticket {
        self.issued += 1;
        self.questions.push(Ticket(self.issued));
        Ticket(self.issued)
    }

    /// Whether every call that it has to follow is with the server.
    pub fn is_next(&self, ticket: Ticket) -> bool {
        let mut earlier = self.queue.range(self.horizon(ticket)..ticket);
        earlier.all(|(_, access)| access.is_some())
    }

    pub fn may_start(&self, ticket: Ticket, access: Access) -> bool {
        let mut running = self
            .queue
            .range(self.horizon(ticket)..)
            .filter_map(|(_, it)| *it);
        self.is_next(ticket)
            && running.all(|other| (other, access) == (Access::Shared, Access::Shared))
    }

    pub fn start(&mut self, ticket: Ticket, access: Access) {
        self.queue.insert(ticket, Some(access));
    }

    pub fn leave(&mut self, ticket: Ticket) {
        self.queue.remove(&ticket);
        self.questions.retain(|question| *question != ticket);
    }

    /// Nobody waits any longer for what is with the server now.
    pub fn stop_waiting(&mut self) {
        self.queue.retain(|_, access| access.is_none());
    }

    fn horizon(&self, ticket: Ticket) -> Ticket {
        let earlier = self.questions.iter().filter(|question| **question < ticket);
        earlier.max().copied().unwrap_or(Ticket(0))
    }
}
