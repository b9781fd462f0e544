//! The board's commands and their flags.

use std::{path::PathBuf, time::Duration};

use clap::builder::NonEmptyStringValueParser as NonEmpty;

#[derive(Debug, clap::Subcommand)]
pub enum Board {
    /// Add a card and print its id. If the title is open already, print that card's
    Add(Box<Add>),
    /// List the cards: by list, then priority, then age
    #[command(visible_alias = "ls")]
    List(Selection),
    /// Show one card in full, with its gates' results, notes and history
    Show(Which),
    /// List the cards that have all of these words in their id, title, body, labels or notes
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        selection: Selection,
    },
    /// Change a card's text, labels, priority, assignee, dependencies or gates
    Edit(Box<Edit>),
    /// Erase a card's body, notes and earlier text from the disk, as after pasting a secret
    Purge {
        #[command(flatten)]
        card: Which,
        /// A new title, if the old one has to go too
        #[arg(long)]
        title: Option<String>,
    },
    /// Move a card to another list. A worker that holds it loses its claim
    Move {
        #[command(flatten)]
        card: Which,
        /// backlog, review, in_progress, blocked or done
        #[arg(value_parser = NonEmpty::new())]
        list: String,
    },
    /// Add a note to a card
    Note {
        #[command(flatten)]
        card: Which,
        /// The note, or `-` to read it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Take the next card that fits, and print it with its token. Exits 4 if there is none
    Claim(Claim),
    /// Start a claim's lease again. Exits 1 if the claim is lost
    Renew {
        #[command(flatten)]
        held: Held,
        /// How long from now [default: as long as the last]
        #[arg(long, value_name = "DURATION", value_parser = lease)]
        lease: Option<u64>,
    },
    /// End a claim. Exits 1 if it is lost already
    Release(Release),
    /// Print each change to the board as it happens
    Watch {
        /// Start after the change with this `seq`, and not now
        #[arg(long, value_name = "SEQ")]
        after: Option<u64>,
    },
    /// Add the cards of a JSON file, a CSV file or a Markdown checklist: all of them, or none
    Import {
        /// The file, or `-` for stdin
        file: PathBuf,
        /// json, csv or markdown [default: by the file's name, else its content]
        #[arg(long)]
        format: Option<String>,
        /// Give every card this label too
        #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
        labels: Vec<String>,
    },
    /// Print every card, in a form that `import` reads
    Export {
        /// json, csv or markdown
        #[arg(long, default_value = "json")]
        format: String,
    },
    /// Say where the board is kept: in a file, or on NATS
    Where,
    /// Move the whole board to NATS, where other hosts can join it, or back to a file
    Transfer {
        to: Home,
        /// What the board is called on NATS [default: main]
        #[arg(long, value_parser = NonEmpty::new())]
        name: Option<String>,
    },
    /// Use a board that another host has moved to NATS
    Join {
        /// [default: main]
        #[arg(value_parser = NonEmpty::new())]
        name: Option<String>,
    },
    /// Stop using a board on NATS. Its cards stay there
    Leave,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Home {
    Nats,
    File,
}

#[derive(Debug, clap::Args)]
pub struct Which {
    /// A card's id, or a unique prefix of it
    #[arg(value_parser = NonEmpty::new())]
    pub id: String,
}

#[derive(Debug, clap::Args)]
pub struct Held {
    #[command(flatten)]
    pub card: Which,
    /// What `claim` printed
    #[arg(long)]
    pub token: u64,
}

/// What `add` sets and `edit` changes.
#[derive(Debug, clap::Args)]
pub struct Fields {
    /// What is to be done, or `-` to read that from stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub body: Option<String>,
    /// Add a label, by which workers choose cards
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    pub labels: Vec<String>,
    /// Higher is claimed first. A new card has 0
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub priority: Option<i32>,
    /// The only worker that may claim it
    #[arg(long, value_name = "WORKER")]
    pub assignee: Option<String>,
    /// Add a card that has to be done first
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub depends_on: Vec<String>,
    /// Add a gate: SUITE, SUITE::TEST or manual:TEXT
    #[arg(long = "gate", value_name = "GATE")]
    pub gates: Vec<String>,
}

#[derive(Debug, clap::Args)]
pub struct Add {
    /// One line
    pub title: String,
    #[command(flatten)]
    pub fields: Fields,
    /// The list that it starts in
    #[arg(long, default_value = "backlog")]
    pub list: String,
    /// Add nothing if any card has had this key, even one that is done
    #[arg(long, value_parser = NonEmpty::new())]
    pub key: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct Edit {
    #[command(flatten)]
    pub card: Which,
    /// A new title
    #[arg(long)]
    pub title: Option<String>,
    #[command(flatten)]
    pub fields: Fields,
    /// Let any worker claim it
    #[arg(long, conflicts_with = "assignee")]
    pub unassign: bool,
    /// Take a label off
    #[arg(long, value_name = "LABEL", value_delimiter = ',')]
    pub remove_label: Vec<String>,
    /// No longer wait for this card
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub remove_dependency: Vec<String>,
    /// Take a gate off
    #[arg(long, value_name = "GATE")]
    pub remove_gate: Vec<String>,
}

#[derive(Debug, clap::Args)]
pub struct Selection {
    /// Only the cards in these lists: backlog, review, in_progress, blocked, done
    #[arg(long = "list", value_name = "LIST", value_delimiter = ',')]
    pub lists: Vec<String>,
    /// Only the cards that have all of these labels
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    pub labels: Vec<String>,
    /// Only the cards that are assigned to this worker
    #[arg(long, value_name = "WORKER", value_parser = NonEmpty::new())]
    pub assignee: Option<String>,
    /// At most this many cards
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
}

#[derive(Debug, clap::Args)]
pub struct Claim {
    /// Only this card
    #[arg(value_parser = NonEmpty::new())]
    pub id: Option<String>,
    /// Who claims
    #[arg(long, value_name = "NAME", value_parser = NonEmpty::new())]
    pub worker: String,
    /// How long the claim holds unless it is renewed [default: 20m]
    #[arg(long, value_name = "DURATION", value_parser = lease)]
    pub lease: Option<u64>,
    /// Only a card that has one of these labels
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    pub labels: Vec<String>,
    /// backlog or review
    #[arg(long, value_name = "LIST", default_value = "backlog")]
    pub from: String,
    /// If there is no card, wait for one: this long, or for ever
    #[arg(long, value_name = "DURATION", value_parser = belay_common::parse_duration)]
    pub wait: Option<Option<Duration>>,
}

#[derive(Debug, clap::Args)]
pub struct Release {
    #[command(flatten)]
    pub held: Held,
    /// backlog, review, blocked or done [default: where it was claimed from]
    #[arg(long, value_name = "LIST", value_parser = NonEmpty::new())]
    pub to: Option<String>,
    /// Give it back and count an attempt. The third blocks it
    #[arg(long, conflicts_with = "to")]
    pub failed: bool,
    /// Add a note too, or `-` to read one from stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub note: Option<String>,
}

pub fn milliseconds(time: Duration) -> u64 {
    (time.as_nanos().div_ceil(1_000_000).try_into()).unwrap_or(u64::MAX)
}

fn lease(text: &str) -> Result<u64, String> {
    match belay_common::parse_duration(text) {
        Ok(Duration::ZERO) => Err("a lease must be longer than zero".into()),
        parsed => parsed.map(milliseconds).map_err(|error| error.to_string()),
    }
}
