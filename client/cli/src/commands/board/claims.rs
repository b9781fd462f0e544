//! `board claim`, `renew` and `release`.

use belay_sdk::v1::{ClaimCardRequest, ReleaseClaimRequest, RenewClaimRequest};

use super::{
    At,
    args::{Claim, Held, Release, milliseconds},
    input, json, show,
};
use crate::{
    error::{Exit, Result},
    out,
};

impl At<'_> {
    pub(super) async fn claim(&mut self, args: Claim) -> Result<Exit> {
        let request = ClaimCardRequest {
            workspace: self.workspace.bytes(),
            worker: args.worker,
            lease_ms: args.lease.unwrap_or(0),
            labels: args.labels,
            from: args.from,
            id: args.id.unwrap_or_default(),
            wait_ms: (args.wait).map_or(0, |limit| limit.map_or(u64::MAX, milliseconds)),
        };
        let Some((card, token)) = self.client.claim_card(request).await? else {
            out::remark("belay: nothing to claim\n");
            return Ok(Exit::NOTHING_TO_CLAIM);
        };
        self.cx.report(
            || json::with(&card, "token", token),
            || format!("{}token {token}\n", show::line(&card)),
        )?;
        Ok(Exit::SUCCESS)
    }

    pub(super) async fn renew(&mut self, held: Held, lease: Option<u64>) -> Result<()> {
        let request = RenewClaimRequest {
            workspace: self.workspace.bytes(),
            id: held.card.id,
            token: held.token,
            lease_ms: lease.unwrap_or(0),
        };
        let card = self.client.renew_claim(request).await?;
        (self.cx).report(
            || json::with(&card, "token", held.token),
            || show::line(&card),
        )
    }

    pub(super) async fn release(&mut self, args: Release) -> Result<()> {
        let request = ReleaseClaimRequest {
            workspace: self.workspace.bytes(),
            id: args.held.card.id,
            token: args.held.token,
            to: args.to.unwrap_or_default(),
            failed: args.failed,
            note: input::text(args.note.unwrap_or_default())?,
        };
        self.tell(&self.client.release_claim(request).await?)
    }
}
