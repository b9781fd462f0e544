use belay_journal::record::Screening;
use belay_proto::v1::{self as pb, content_service_server::ContentService};
use tonic::Request;

use super::{Reply, Service, run};
use crate::workspace::resolve;

#[tonic::async_trait]
impl ContentService for Service {
    async fn check_content(
        &self,
        request: Request<pb::CheckContentRequest>,
    ) -> Reply<pb::CheckContentResponse> {
        self.unary(request, |engine, _, asked| {
            let request = run::request(asked.setting.unwrap_or_default())?;
            let workspace = resolve(&request.workspace)?;
            let (layers, invocation) = engine.prepare(&request, &workspace)?;
            let guard = engine.content(&request, &invocation, &workspace);
            let (text, outcome) = guard.try_on(&asked.text);
            let readings = outcome.readings.into_iter();
            Ok(pb::CheckContentResponse {
                text,
                withheld: outcome.parts.is_err(),
                screenings: guard.take().iter().map(screening).collect(),
                readings: (readings.map(|(model, reading)| pb::Reading {
                    model,
                    class: reading.class.name().into(),
                    score: reading.score,
                    windows: reading.windows,
                }))
                .collect(),
                screening: guard.is_screening(),
                warnings: engine.warnings(&layers),
            })
        })
        .await
    }
}

pub fn screening(screening: &Screening) -> pb::Screening {
    pb::Screening {
        action: screening.action.clone(),
        cause: screening.cause.clone(),
        source: screening.source.clone(),
        detail: screening.detail.clone(),
        digest: screening.sha256.clone(),
        more: screening.more,
    }
}
