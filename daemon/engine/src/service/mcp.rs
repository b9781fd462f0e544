use std::time::Duration;

use belay_proto::v1::{self as pb, mcp_service_server::McpService};
use tonic::Request;

use super::{Replies, Reply, Service, path};
use crate::{
    error::Error,
    mcp::{Changed, Pins},
};

#[tonic::async_trait]
impl McpService for Service {
    type ListChangedToolsStream = Replies<pb::ListChangedToolsResponse>;

    async fn list_changed_tools(
        &self,
        request: Request<pb::ListChangedToolsRequest>,
    ) -> Reply<Self::ListChangedToolsStream> {
        self.streaming(request, |engine, _, request, outlet| {
            let workspace = engine.workspace(&path(request.workspace))?;
            let changed = Pins::of(engine, &workspace).changed(&request.server)?;
            (changed.iter()).try_for_each(|it| {
                outlet.send(pb::ListChangedToolsResponse {
                    tool: Some(tool(it)),
                })
            })
        })
    }

    type AcceptChangedToolsStream = Replies<pb::AcceptChangedToolsResponse>;

    async fn accept_changed_tools(
        &self,
        request: Request<pb::AcceptChangedToolsRequest>,
    ) -> Reply<Self::AcceptChangedToolsStream> {
        self.streaming(request, |engine, actor, request, outlet| {
            let workspace = engine.workspace(&path(request.workspace))?;
            let accepted = Pins::of(engine, &workspace).accept(&request.server, &request.tool)?;
            if accepted.is_empty() {
                return Err(Error::NotFound {
                    problem: "no such tool has changed in this workspace".into(),
                    hint: "see `belayctl mcp changes`",
                });
            }
            let event = workspace.event(actor, "tools_accepted", "", "");
            engine.audit(event, Some(workspace.dir.clone()))?;
            (accepted.iter()).try_for_each(|it| {
                outlet.send(pb::AcceptChangedToolsResponse {
                    tool: Some(tool(it)),
                })
            })
        })
    }
}

fn tool(changed: &Changed) -> pb::ChangedTool {
    let (old, new) = (changed.old.pretty(), changed.new.pretty());
    let diff =
        (similar::TextDiff::configure().timeout(Duration::from_secs(1))).diff_lines(&old, &new);
    pb::ChangedTool {
        server: changed.server.clone(),
        tool: changed.tool.clone(),
        members: changed.members(),
        patch: diff.unified_diff().to_string(),
    }
}
