//! Supervised processes. An empty `owner` is the user, who reaches them all.

use std::{os::unix::ffi::OsStrExt, path::Path};

use belay_proto::{
    MAX_RESPONSE_BYTES,
    v1::{process_service_client::ProcessServiceClient, *},
};

use crate::{Client, Error, Responses, Result, Workspace, calls::call};

impl Client {
    /// Dropping the responses stops a process that has an owner, and no other.
    pub async fn start_process(
        &self,
        request: StartProcessRequest,
    ) -> Result<Responses<StartProcessResponse, start_process_response::Response>> {
        let stream = call!(self, ProcessServiceClient.start_process(request))?;
        Ok(Responses::new(stream, |m| m.response))
    }

    pub async fn processes(&self, workspace: &Workspace, owner: &str) -> Result<Vec<Process>> {
        let request = ListProcessesRequest {
            workspace: workspace.bytes(),
            owner: owner.into(),
        };
        Ok(call!(self, ProcessServiceClient.list_processes(request))?.processes)
    }

    pub async fn stop_process(
        &self,
        workspace: &Workspace,
        name: &str,
        owner: &str,
    ) -> Result<Process> {
        let request = StopProcessRequest {
            workspace: workspace.bytes(),
            name: name.into(),
            owner: owner.into(),
        };
        let stopped = call!(self, ProcessServiceClient.stop_process(request))?;
        stopped.process.ok_or(Error::Incomplete("process"))
    }

    /// Until it has ended for good, or with `ready` until it is that.
    pub async fn wait_process(
        &self,
        workspace: &Workspace,
        name: &str,
        ready: bool,
    ) -> Result<Process> {
        let request = WaitProcessRequest {
            workspace: workspace.bytes(),
            name: name.into(),
            ready,
        };
        let awaited = call!(self, ProcessServiceClient.wait_process(request))?;
        awaited.process.ok_or(Error::Incomplete("process"))
    }

    pub async fn remove_process(&self, workspace: &Workspace, name: &str) -> Result<()> {
        let request = RemoveProcessRequest {
            workspace: workspace.bytes(),
            name: name.into(),
        };
        call!(self, ProcessServiceClient.remove_process(request)).map(drop)
    }

    pub async fn process_log(
        &self,
        request: ReadProcessLogRequest,
    ) -> Result<Responses<ReadProcessLogResponse, Vec<LogPiece>>> {
        let stream = call!(self, ProcessServiceClient.read_process_log(request))?;
        Ok(Responses::new(stream, |m| Some(m.pieces)))
    }

    pub async fn read_process_output(
        &self,
        request: ReadProcessOutputRequest,
    ) -> Result<ReadProcessOutputResponse> {
        call!(self, ProcessServiceClient.read_process_output(request))
    }

    pub async fn library(&self, workspace: &Workspace) -> Result<Vec<LibraryEntry>> {
        let workspace = workspace.bytes();
        let request = ListLibraryRequest { workspace };
        Ok(call!(self, ProcessServiceClient.list_library(request))?.entries)
    }

    /// `file` is absolute.
    pub async fn import_procfile(
        &self,
        workspace: &Workspace,
        file: &Path,
    ) -> Result<ImportProcfileResponse> {
        let request = ImportProcfileRequest {
            workspace: workspace.bytes(),
            file: file.as_os_str().as_bytes().into(),
        };
        call!(self, ProcessServiceClient.import_procfile(request))
    }
}
