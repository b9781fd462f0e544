//! What a step is granted of the network, and whether it may be.

use belay_egress::{Mode, Rules, Table};
use belay_sandbox::Network;
use belay_settings::Layer;

use super::credentials;
use crate::{
    config::Layers,
    error::{Error, Result},
    run::{Invocation, Request},
};

/// A step's flags, as the last layer of `[network]`.
pub fn flags(allow: &[String], log: bool) -> Result<Table> {
    let grant = |text: &String| {
        text.parse().map_err(|error| {
            let forms = "write HOST, HOST:PORT, *.HOST, an address, a CIDR range or @PRESET";
            Error::usage(format!("--allow-net: {error}"), forms)
        })
    };
    Ok(Table {
        allow: allow.iter().map(grant).collect::<Result<_>>()?,
        mode: log.then_some(Mode::Log),
        ..Table::default()
    })
}

pub(super) fn rules(layers: &Layers, request: &Request) -> Result<Rules> {
    if request.offline {
        return Ok(Rules::new(&[])?);
    }
    if request.network.is_empty() {
        return Ok(layers.compiled.network.clone());
    }
    let mut tables = layers.tables(|file| &file.network);
    tables.push((Layer::Flag.into(), request.network.clone()));
    Ok(Rules::new(&tables)?)
}

/// Refuses grants that cannot be given, before anybody is asked about the step, and withholds credentials.
pub fn prepare(layers: &Layers, request: &Request, invocation: &mut Invocation) -> Result<()> {
    credentials::withhold(layers, invocation);
    let by_flag = !request.network.is_empty();
    if !rules(layers, request)?.is_open() {
        return Ok(());
    }
    if layers
        .host
        .as_ref()
        .is_some_and(|host| !host.allows_grants())
    {
        let sources = layers.sources();
        let mut others = sources
            .iter()
            .filter(|(origin, _)| origin.layer != Layer::Host);
        let file = others.find(|(_, file)| loosens(&file.network));
        let what = match file {
            _ if by_flag => Some("grants, such as that of the network".into()),
            file => file.map(|(origin, _)| format!("grants, such as [network] in {origin}")),
        };
        what.map_or(Ok(()), |what| Err(belay_sandbox::Error::BelowFloor(what)))?;
    }
    if by_flag && !request.dry_run {
        Network::check(&invocation.profile)?;
    }
    Ok(())
}

/// A pin or a proxy would lead a name that the host allows to wherever the user likes.
fn loosens(table: &Table) -> bool {
    let (rest, proposal) = table.clone().split();
    !proposal.is_empty() || !rest.resolve.is_empty() || rest.proxy.is_some()
}
