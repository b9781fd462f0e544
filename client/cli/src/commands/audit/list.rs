//! `audit list`.

use std::time::{Duration, UNIX_EPOCH};

use belay_chain::Event;
use belay_sdk::{
    Client, Workspace,
    v1::{AuditEvent, AuditFilter, ListAuditRequest, WatchAuditRequest},
};
use serde_json::json;

use crate::{
    args::Whose,
    context::Context,
    error::{Exit, Result},
    out::{self, Array},
    text,
};

const PAGE: u64 = 1000;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only the newest this many
    #[arg(short, long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    newest: Option<u64>,
    /// Only events of this name, or whose name starts so if it ends in `*`; may be repeated
    #[arg(long, value_name = "NAME")]
    event: Vec<String>,
    /// Only this workspace's events
    #[arg(long)]
    pub here: bool,
    /// Only this trace's, by id or prefix
    #[arg(long, value_name = "ID")]
    trace: Option<String>,
    /// Only this step's, by id or prefix
    #[arg(long, value_name = "ID")]
    step: Option<String>,
    /// Only those whose outcome has this in it
    #[arg(long, value_name = "TEXT")]
    outcome: Option<String>,
    /// Only from this time on: `2h` ago, or `2026-03-08` or `2026-03-08T14:00:00Z` in UTC
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<i64>,
    /// Only before this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<i64>,
    /// Only those after this sequence number
    #[arg(long, value_name = "SEQ")]
    after: Option<u64>,
    /// Go on, and print each new event; with --json, one to a line
    #[arg(short, long, conflicts_with = "user")]
    follow: bool,
    #[command(flatten)]
    whose: Whose,
}

fn moment(text: &str) -> Result<i64, &'static str> {
    let ago = |span: Duration| {
        UNIX_EPOCH
            + UNIX_EPOCH
                .elapsed()
                .unwrap_or_default()
                .saturating_sub(span)
    };
    let time = (belay_common::parse_duration(text).map(ago).ok())
        .or_else(|| humantime::parse_rfc3339_weak(text).ok())
        .or_else(|| humantime::parse_rfc3339_weak(&format!("{text} 00:00:00")).ok());
    let since = time.and_then(|it| it.duration_since(UNIX_EPOCH).ok());
    (since.map(|it| it.as_millis() as i64)).ok_or("write 2h, 2026-03-08 or 2026-03-08T14:00:00Z")
}

pub async fn list(cx: &mut Context, args: Args) -> Result<Exit> {
    let here = || cx.former_workspace().map_or_else(|| cx.workspace(), Ok);
    let workspace = args.here.then(here).transpose()?;
    let filter = AuditFilter {
        events: args.event.clone(),
        workspace: workspace.as_ref().map(Workspace::bytes).unwrap_or_default(),
        trace: args.trace.clone().unwrap_or_default(),
        step: args.step.clone().unwrap_or_default(),
        outcome: args.outcome.clone().unwrap_or_default(),
        since_unix_ms: args.since,
        until_unix_ms: args.until,
    };
    let client = cx.connect().await?;
    let mut printer = Printer {
        array: cx.json.then(|| Array::unless(args.follow)),
        unreadable: 0,
        cx,
    };
    // With --host, `--here` can leave the workspace for the host to fill in.
    match filter == AuditFilter::default() && !args.here && args.after.is_none() && !args.follow {
        true => printer.unfiltered(&client, &args).await?,
        false => printer.filtered(&client, &args, filter).await?,
    }
    printer.warn();
    (printer.array).map_or(Ok(()), |it| it.finish(&mut printer.cx.out))?;
    Ok(Exit::SUCCESS)
}

struct Printer<'a> {
    cx: &'a mut Context,
    array: Option<Array>,
    unreadable: u64,
}

impl Printer<'_> {
    /// A daemon of any release can do this.
    async fn unfiltered(&mut self, client: &Client, args: &Args) -> Result<()> {
        let mut chunks = client
            .export_audit(args.whose.user.as_deref(), args.newest)
            .await?;
        while let Some(chunk) = chunks.next().await? {
            for line in chunk
                .split(|&byte| byte == b'\n')
                .filter(|it| !it.is_empty())
            {
                match serde_json::from_slice(line) {
                    Ok(event) => self.print(&event)?,
                    Err(_) => self.unreadable += 1,
                }
            }
        }
        Ok(())
    }

    async fn filtered(&mut self, client: &Client, args: &Args, filter: AuditFilter) -> Result<()> {
        let mut after = args.after.unwrap_or(0);
        if args.newest.is_some() || args.whose.user.is_some() {
            after = self.newest(client, args, &filter).await?;
            if !args.follow {
                return Ok(());
            }
        }
        let request = WatchAuditRequest {
            filter: Some(filter),
            after: Some(after),
            once: !args.follow,
            raw: false,
        };
        let mut parts = client.watch_audit(request).await?;
        while let Some(part) = parts.next().await? {
            if part.pruned > 0 && after > 0 {
                out::warn(&[format!(
                    "{} had been pruned",
                    text::count(part.pruned, "event")
                )]);
            }
            (after, self.unreadable) = (part.through, self.unreadable + part.unreadable);
            (part.events.into_iter()).try_for_each(|it| self.print(&event(it)))?;
            self.cx.out.flush()?;
            self.warn();
        }
        Ok(())
    }

    /// Reads backwards, and returns the number at which the log ended.
    async fn newest(&mut self, client: &Client, args: &Args, filter: &AuditFilter) -> Result<u64> {
        let (wanted, after) = (args.newest.unwrap_or(u64::MAX), args.after.unwrap_or(0));
        let (mut events, mut before, mut newest) = (Vec::new(), 0, None);
        loop {
            let request = ListAuditRequest {
                filter: Some(filter.clone()),
                limit: PAGE.min(wanted - events.len() as u64) as u32,
                user: args.whose.user.clone().unwrap_or_default(),
                before,
            };
            let page = client.list_audit(request).await?;
            let newest = *newest.get_or_insert(page.newest);
            events.extend(page.events.into_iter().filter(|it| it.seq > after));
            (before, self.unreadable) = (page.next, self.unreadable + page.unreadable);
            if before <= after || events.len() as u64 >= wanted {
                events
                    .into_iter()
                    .rev()
                    .try_for_each(|it| self.print(&event(it)))?;
                return Ok(newest);
            }
        }
    }

    fn print(&mut self, event: &Event) -> Result<()> {
        match &mut self.array {
            Some(array) => array.push(&mut self.cx.out, &json!(event)),
            None => self.cx.out.write(line(event)),
        }
    }

    fn warn(&mut self) {
        if self.unreadable > 0 {
            let lines = text::count(std::mem::take(&mut self.unreadable), "unreadable line");
            out::warn(&[format!("left out {lines}; run `belayctl audit verify`")]);
        }
    }
}

fn event(it: AuditEvent) -> Event {
    Event {
        seq: it.seq,
        unix_ms: it.unix_ms,
        uid: it.uid,
        pid: it.pid,
        event: it.event,
        workspace: it.workspace_id,
        trace: it.trace,
        step: it.step,
        outcome: it.outcome,
        record: it.record,
        prev: it.prev,
        hash: it.hash,
    }
}

fn line(event: &Event) -> String {
    let mut line = format!(
        "{:>6}  {}  {:<16}  uid={} pid={}",
        event.seq,
        text::time(event.unix_ms),
        event.event,
        event.uid,
        event.pid
    );
    let fields = [
        ("workspace", &event.workspace),
        ("trace", &event.trace),
        ("step", &event.step),
        ("outcome", &event.outcome),
    ];
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
        line += &format!(" {name}={value}");
    }
    text::line(line) + "\n"
}
