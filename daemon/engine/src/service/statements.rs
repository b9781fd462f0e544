use belay_proto::v1::{self as pb, statement_service_server::StatementService};
use tonic::Request;

use super::{Replies, Reply, Service, path};
use crate::statement::Stated;

#[tonic::async_trait]
impl StatementService for Service {
    async fn record_statement(
        &self,
        request: Request<pb::RecordStatementRequest>,
    ) -> Reply<pb::RecordStatementResponse> {
        self.unary(request, |engine, actor, request| {
            let workspace = engine.workspace(&path(request.workspace))?;
            let stated =
                engine.record_statement(actor, &workspace, &request.trace, &request.text)?;
            Ok(pb::RecordStatementResponse {
                statement: Some(statement(stated)),
            })
        })
        .await
    }

    type ListStatementsStream = Replies<pb::ListStatementsResponse>;

    async fn list_statements(
        &self,
        request: Request<pb::ListStatementsRequest>,
    ) -> Reply<Self::ListStatementsStream> {
        self.streaming(request, |engine, actor, request, outlet| {
            let workspace = engine.workspace(&path(request.workspace))?;
            let locked = workspace.lock(engine, actor)?;
            let history = locked.history();
            let Some(index) = history.find_trace(&request.trace)? else {
                return Ok(());
            };
            let (trace, records) = (history.traces[index].id.clone(), history.statements(index)?);
            drop(locked);
            records.into_iter().try_for_each(|record| {
                outlet.send(pb::ListStatementsResponse {
                    statement: Some(statement(Stated::load(&engine.store, &trace, record)?)),
                })
            })
        })
    }
}

fn statement(stated: Stated) -> pb::Statement {
    pb::Statement {
        id: stated.record.id,
        trace: stated.trace,
        unix_ms: stated.record.unix_ms,
        purged: stated.text.is_none(),
        says: String::new(),
        text: stated.text.unwrap_or_default(),
        after_step: stated.record.after_step.unwrap_or_default(),
    }
}
