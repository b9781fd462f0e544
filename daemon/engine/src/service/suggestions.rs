use belay_corpus::suggest::{FaultKind, PERMIT, Proposal};
use belay_proto::v1::{self as pb, suggestion_service_server::SuggestionService};
use tonic::Request;

use super::{Reply, Service, path};
use crate::corpus::Suggested;

const CALLS_LISTED: usize = 10;

#[tonic::async_trait]
impl SuggestionService for Service {
    async fn suggest_rules(
        &self,
        request: Request<pb::SuggestRulesRequest>,
    ) -> Reply<pb::SuggestRulesResponse> {
        self.unary(request, |engine, actor, request| {
            let workspace = engine.workspace(&path(request.workspace))?;
            let suggested = engine.suggest_rules(actor, &workspace)?;
            let proposals = suggested.found.proposals.iter();
            Ok(pb::SuggestRulesResponse {
                rules: proposals.map(|it| rule(&suggested, it)).collect(),
                permit: PERMIT.into(),
                calls: suggested.history.len() as u64,
                tools: suggested.found.tools.into_iter().collect(),
                warnings: suggested.notes,
            })
        })
        .await
    }
}

fn decision(asks: bool) -> i32 {
    i32::from(if asks {
        pb::Decision::Ask
    } else {
        pb::Decision::Deny
    })
}

fn rule(suggested: &Suggested, proposal: &Proposal) -> pb::SuggestedRule {
    let history = &suggested.history;
    let (at_fault, others): (Vec<_>, Vec<_>) =
        (proposal.stops.iter()).partition(|(index, _)| history[*index].fault.is_some());
    let stopped = |&&(index, asks): &&(usize, bool)| {
        let past = &history[index];
        let fault = past.fault.as_ref().map_or("", |fault| match fault.kind {
            FaultKind::Refused => "refused",
            FaultKind::Denied => "denied",
            FaultKind::Corrupt => "corrupt",
        });
        pb::StoppedCall {
            step: past.step.clone(),
            source: past.source.clone(),
            summary: suggested.summary(past),
            fault: fault.into(),
            decision: decision(asks),
        }
    };
    let listed = [&others, &at_fault]
        .into_iter()
        .flat_map(|it| it.iter().take(CALLS_LISTED));
    pb::SuggestedRule {
        name: proposal.id.clone(),
        cedar: proposal.cedar.clone(),
        decision: decision(proposal.asks),
        step: history[proposal.origin].step.clone(),
        at_fault: at_fault.len() as u64,
        others: others.len() as u64,
        stops: listed.map(stopped).collect(),
    }
}
