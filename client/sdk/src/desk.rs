//! An agent's errands at the board.

use std::{io, path::Path};

use belay_proto::{
    MAX_RESPONSE_BYTES,
    v1::{desk_service_client::DeskServiceClient, *},
};
use prost::Message;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
};

use crate::{Client, Error, Result, calls::call};

impl Client {
    pub async fn ask_desk(&self, request: AskDeskRequest) -> Result<AskDeskResponse> {
        call!(self, DeskServiceClient.ask_desk(request))
    }
}

/// From inside a sandbox, where the desk's socket is all that there is of the daemon.
pub async fn ask_desk_at(socket: &Path, errand: &Errand) -> Result<AskDeskResponse> {
    let exchange = async {
        let mut stream = UnixStream::connect(socket).await?;
        stream.write_all(&errand.encode_to_vec()).await?;
        stream.shutdown().await?;
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).await?;
        io::Result::Ok(AskDeskResponse::decode(&answer[..])?)
    };
    match exchange.await {
        // No bytes at all decode as well.
        Ok(answer) if answer.texts.is_empty() => Err(Error::Incomplete("text")),
        Ok(answer) => Ok(answer),
        Err(error) => Err(Error::Disconnected(error.into())),
    }
}
