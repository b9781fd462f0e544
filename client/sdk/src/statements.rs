//! Statements, and the suites that check them.

use belay_proto::{
    MAX_RESPONSE_BYTES,
    v1::{statement_service_client::StatementServiceClient, *},
};

use crate::{Client, Error, Responses, Result, Workspace, calls::call};

impl Client {
    /// Records what an agent says it achieved; by default in the current trace.
    pub async fn record_statement(
        &self,
        workspace: &Workspace,
        trace: Option<&str>,
        text: &str,
    ) -> Result<Statement> {
        let request = RecordStatementRequest {
            workspace: workspace.bytes(),
            trace: trace.unwrap_or_default().into(),
            text: text.into(),
        };
        call!(self, StatementServiceClient.record_statement(request))?
            .statement
            .ok_or(Error::Incomplete("statement"))
    }

    /// A trace's statements, oldest first; by default the newest trace's.
    pub async fn statements(
        &self,
        workspace: &Workspace,
        trace: Option<&str>,
    ) -> Result<Responses<ListStatementsResponse, Statement>> {
        let request = ListStatementsRequest {
            workspace: workspace.bytes(),
            card: workspace.card().into(),
            trace: trace.unwrap_or_default().into(),
        };
        let stream = call!(self, StatementServiceClient.list_statements(request))?;
        Ok(Responses::new(stream, |m| m.statement))
    }

    /// The suites in a trace's first snapshot; by default the newest trace's.
    pub async fn suites(&self, workspace: &Workspace, trace: Option<&str>) -> Result<Vec<Suite>> {
        let request = ListSuitesRequest {
            workspace: workspace.bytes(),
            trace: trace.unwrap_or_default().into(),
        };
        Ok(call!(self, StatementServiceClient.list_suites(request))?.suites)
    }

    /// Runs suites on a fork of a trace's final state.
    pub async fn run_suites(
        &self,
        request: RunSuitesRequest,
    ) -> Result<Responses<RunSuitesResponse, SuiteRun>> {
        let stream = call!(self, StatementServiceClient.run_suites(request))?;
        Ok(Responses::new(stream, |m| m.run))
    }
}
