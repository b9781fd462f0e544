//! MCP tools whose definitions have changed.

use belay_proto::{
    MAX_RESPONSE_BYTES,
    v1::{mcp_service_client::McpServiceClient, *},
};

use crate::{Client, Responses, Result, Workspace, calls::call};

impl Client {
    /// Those that are not as at their first use; by default of every server.
    pub async fn changed_tools(
        &self,
        workspace: &Workspace,
        server: Option<&str>,
    ) -> Result<Responses<ListChangedToolsResponse, ChangedTool>> {
        let request = ListChangedToolsRequest {
            workspace: workspace.bytes(),
            server: server.unwrap_or_default().into(),
        };
        let stream = call!(self, McpServiceClient.list_changed_tools(request))?;
        Ok(Responses::new(stream, |m| m.tool))
    }

    /// Trusts a server's changed tools, or one of them, and returns them.
    pub async fn accept_changed_tools(
        &self,
        workspace: &Workspace,
        server: &str,
        tool: Option<&str>,
    ) -> Result<Responses<AcceptChangedToolsResponse, ChangedTool>> {
        let request = AcceptChangedToolsRequest {
            workspace: workspace.bytes(),
            server: server.into(),
            tool: tool.unwrap_or_default().into(),
        };
        let stream = call!(self, McpServiceClient.accept_changed_tools(request))?;
        Ok(Responses::new(stream, |m| m.tool))
    }
}
