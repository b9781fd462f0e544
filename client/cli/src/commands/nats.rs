//! `nats check` and `nats setup`.

use std::time::Duration;

use belay_chain::Head;
use belay_nats::{board::BoardName, names::AUDIT_STREAM};
use serde_json::json;

use crate::{
    context::Context,
    error::{Exit, Result},
    json::list,
    text,
};

#[derive(Debug, clap::Subcommand)]
pub enum Nats {
    /// Connect with the settings in [nats], and say how far this host's audit log has been shipped
    Check,
    /// Create the streams for audit logs and for a shared board; for an operator
    Setup {
        /// Let shipped events expire after this long; 0s keeps them [default: keep them, or change nothing]
        #[arg(long, value_name = "DURATION", value_parser = belay_common::parse_duration)]
        keep: Option<Duration>,
        /// A shared board to create the stream of, so that a host can transfer its cards there
        #[arg(long = "board", value_name = "NAME", default_value = "main")]
        boards: Vec<BoardName>,
    },
}

pub async fn dispatch(cx: &mut Context, command: Nats) -> Result<Exit> {
    match command {
        Nats::Check => check(cx).await,
        Nats::Setup { keep, boards } => setup(cx, keep, boards).await,
    }?;
    Ok(Exit::SUCCESS)
}

async fn check(cx: &mut Context) -> Result<()> {
    let settings = cx.nats().await?;
    let connection = settings.connect("check").await?;
    // The answer comes to the inbox of this name, so it proves the name as well.
    let shipped = match belay_shipper::tip(&connection).await {
        Err(belay_shipper::Error::NoStream) => None,
        tip => Some(tip?.head),
    };
    let own = belay_shipper::own_head(&cx.connect().await?).await?;
    let (server, name, tls) = (
        connection.client().server_info(),
        settings.name(),
        settings.uses_tls(),
    );
    cx.report(
        || {
            json!({
                "name": name,
                "server": server.server_name,
                "version": server.version,
                "tls": tls,
                "head": own.to_string(),
                "shipped": shipped.as_ref().map(Head::to_string),
            })
        },
        || {
            let way = if tls {
                "over TLS"
            } else {
                "on loopback, without TLS"
            };
            let audit = match &shipped {
                Some(head) => format!(
                    "{} of {} shipped",
                    head.seq,
                    text::count(own.seq, "audit event")
                ),
                None => format!(
                    "no stream {AUDIT_STREAM}; an operator creates it with `belayctl nats setup`"
                ),
            };
            let server = text::line(format!("{} (NATS {})", server.server_name, server.version));
            format!("connected to {server} as {name}, {way}\n{audit}\n")
        },
    )
}

async fn setup(cx: &mut Context, keep: Option<Duration>, boards: Vec<BoardName>) -> Result<()> {
    let settings = cx.nats().await?;
    let (connection, replicas) = (settings.connect("setup").await?, settings.replicas());
    let created = belay_shipper::set_up(&connection, replicas, keep).await?;
    let mut streams = vec![(AUDIT_STREAM.to_owned(), created)];
    for board in boards {
        let is_missing = connection.stream(&board.stream()).await?.is_none();
        if is_missing {
            connection
                .create_stream(board.stream_config(replicas))
                .await?;
        }
        streams.push((board.stream(), is_missing));
    }
    let line = |(stream, created): &(String, bool)| match created {
        true => format!(
            "{stream}: created, with {}\n",
            text::count(replicas as u64, "replica")
        ),
        false if keep.is_some() && stream == AUDIT_STREAM => format!("{stream}: changed\n"),
        false => format!("{stream}: already there\n"),
    };
    cx.report(
        || {
            list(
                &streams,
                |(stream, created)| json!({"stream": stream, "created": created}),
            )
        },
        || streams.iter().map(line).collect(),
    )
}
