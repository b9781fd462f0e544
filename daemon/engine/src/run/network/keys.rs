//! Headers that a client wants added to one host's requests, as credentials of the last layer.

use belay_egress::HostTable;
use belay_proto::v1::HeaderKey;
use serde_json::json;

use crate::{
    error::{Error, Result},
    run::Request,
};

/// Each value joins the caller's environment, under a name that no profile's `*` admits.
pub fn add(request: &mut Request, keys: Vec<HeaderKey>) -> Result<()> {
    for (number, key) in keys.into_iter().enumerate() {
        let variable = format!("BELAY_HEADER_SECRET_{number}");
        let credential = json!({"header": key.header, "env": variable});
        let table = json!({"name": key.host, "credentials": [credential]});
        let table: HostTable = serde_json::from_value(table).map_err(|error| {
            Error::usage(format!("--header: {error}"), "write it as `Name: value`")
        })?;
        request.network.host.push(table);
        (request.environment).insert(0, format!("{variable}={}", key.value).into());
    }
    Ok(())
}
