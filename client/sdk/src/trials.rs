//! Trials: forks of one snapshot, each of which outlives its steps.

use belay_proto::{
    MAX_RESPONSE_BYTES,
    v1::{trial_service_client::TrialServiceClient, *},
};

use crate::{Client, Error, Responses, Result, Workspace, calls::call};

/// A snapshot that trials start from. Dropping it closes those that are still open.
#[derive(Debug)]
pub struct Pinned {
    pin: PinResponse,
    workspace: Vec<u8>,
    _call: Responses<PinResponse, PinResponse>,
}

impl Pinned {
    /// What its trials will lack.
    pub fn notes(&self) -> &[String] {
        &self.pin.notes
    }
}

impl Client {
    /// Snapshots the workspace, for trials.
    pub async fn pin(&self, workspace: &Workspace) -> Result<Pinned> {
        let request = PinRequest {
            workspace: workspace.bytes(),
        };
        let mut call = Responses::new(call!(self, TrialServiceClient.pin(request))?, Some);
        Ok(Pinned {
            pin: call.next().await?.ok_or(Error::Incomplete("snapshot"))?,
            workspace: workspace.bytes(),
            _call: call,
        })
    }

    /// Returns the id to put in [`RunStart::trial`] and [`VerifyRequest::trial`].
    pub async fn open_trial(&self, pinned: &Pinned, without_policy: bool) -> Result<String> {
        let request = OpenTrialRequest {
            workspace: pinned.workspace.clone(),
            id: pinned.pin.id.clone(),
            without_policy,
        };
        Ok(call!(self, TrialServiceClient.open_trial(request))?.id)
    }

    /// A trial's steps, and then its agent's changes.
    pub async fn read_trial(
        &self,
        pinned: &Pinned,
        trial: &str,
    ) -> Result<Responses<ReadTrialResponse, read_trial_response::Response>> {
        let request = ReadTrialRequest {
            workspace: pinned.workspace.clone(),
            id: trial.into(),
        };
        let stream = call!(self, TrialServiceClient.read_trial(request))?;
        Ok(Responses::new(stream, |m| m.response))
    }

    /// Returns once its files and traces are deleted.
    pub async fn close_trial(&self, pinned: &Pinned, trial: &str) -> Result<()> {
        let request = CloseTrialRequest {
            workspace: pinned.workspace.clone(),
            id: trial.into(),
        };
        call!(self, TrialServiceClient.close_trial(request)).map(drop)
    }
}
