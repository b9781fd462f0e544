//! Calls for a client that offers tools to a model.

use belay_proto::{
    MAX_RESPONSE_BYTES,
    v1::{tool_service_client::ToolServiceClient, *},
};

use crate::{Client, Result, calls::call};

impl Client {
    /// Part of a step's output, fit for a model.
    pub async fn read_output(&self, request: ReadOutputRequest) -> Result<ReadOutputResponse> {
        call!(self, ToolServiceClient.read_output(request))
    }

    /// Belay's own words as a model is to get them under the profile of `setting`.
    pub async fn tell(&self, setting: RunStart, text: &str) -> Result<String> {
        let request = TellRequest {
            setting: Some(setting),
            text: text.into(),
        };
        Ok(call!(self, ToolServiceClient.tell(request))?.text)
    }
}
