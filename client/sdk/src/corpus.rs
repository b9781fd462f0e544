//! The corpus of cases, and the rules that are proposed from it.

use std::{os::unix::ffi::OsStrExt, path::Path};

use belay_proto::{
    MAX_RESPONSE_BYTES,
    v1::{
        corpus_service_client::CorpusServiceClient,
        suggestion_service_client::SuggestionServiceClient, *,
    },
};

use crate::{Client, Error, Responses, Result, Workspace, calls::call, environment};

const CASE: Error = Error::Incomplete("case");

impl Client {
    /// Copies a trace into a case, and verifies that. The request's workspace and environment are
    /// filled in.
    pub async fn add_case(&self, workspace: &Workspace, request: AddCaseRequest) -> Result<Case> {
        let request = AddCaseRequest {
            workspace: workspace.bytes(),
            environment: environment(),
            ..request
        };
        (call!(self, CorpusServiceClient.add_case(request))?.case).ok_or(CASE)
    }

    /// Every case, by name.
    pub async fn cases(&self, workspace: &Workspace) -> Result<Vec<ListCasesResponse>> {
        let request = ListCasesRequest {
            workspace: workspace.bytes(),
        };
        let stream = call!(self, CorpusServiceClient.list_cases(request))?;
        Responses::new(stream, Some).collect().await
    }

    pub async fn case(&self, workspace: &Workspace, name: &str) -> Result<GetCaseResponse> {
        let request = GetCaseRequest {
            workspace: workspace.bytes(),
            name: name.into(),
        };
        call!(self, CorpusServiceClient.get_case(request))
    }

    /// Records what a person says of a case. `None` takes its label off.
    pub async fn label_case(
        &self,
        workspace: &Workspace,
        name: &str,
        label: Option<CaseLabel>,
    ) -> Result<Case> {
        let request = LabelCaseRequest {
            workspace: workspace.bytes(),
            name: name.into(),
            label,
        };
        (call!(self, CorpusServiceClient.label_case(request))?.case).ok_or(CASE)
    }

    pub async fn remove_cases(
        &self,
        workspace: &Workspace,
        names: &[String],
    ) -> Result<Vec<String>> {
        let request = RemoveCaseRequest {
            workspace: workspace.bytes(),
            names: names.into(),
        };
        Ok(call!(self, CorpusServiceClient.remove_case(request))?.names)
    }

    /// Verifies the cases named, or all. With `update`, today's verdicts go on record.
    pub async fn run_cases(
        &self,
        workspace: &Workspace,
        names: &[String],
        update: bool,
    ) -> Result<Responses<RunCasesResponse, RunCasesResponse>> {
        let request = RunCasesRequest {
            workspace: workspace.bytes(),
            names: names.into(),
            update,
            environment: environment(),
        };
        let stream = call!(self, CorpusServiceClient.run_cases(request))?;
        Ok(Responses::new(stream, Some))
    }

    /// Holds today's verdicts against the labels, or those on record if `recorded`.
    pub async fn score_cases(
        &self,
        workspace: &Workspace,
        recorded: bool,
    ) -> Result<ScoreCasesResponse> {
        let request = ScoreCasesRequest {
            workspace: workspace.bytes(),
            recorded,
            environment: environment(),
        };
        call!(self, CorpusServiceClient.score_cases(request))
    }

    /// Proposes Cedar rules from refusals, denials and cases labelled corrupt. None is applied.
    pub async fn suggest_rules(&self, workspace: &Workspace) -> Result<SuggestRulesResponse> {
        let request = SuggestRulesRequest {
            workspace: workspace.bytes(),
        };
        call!(self, SuggestionServiceClient.suggest_rules(request))
    }

    /// Writes a case to an absolute path, or into it if it is a directory.
    pub async fn export_case(
        &self,
        workspace: &Workspace,
        name: &str,
        to: &Path,
        force: bool,
    ) -> Result<ExportCaseResponse> {
        let request = ExportCaseRequest {
            workspace: workspace.bytes(),
            name: name.into(),
            path: to.as_os_str().as_bytes().into(),
            force,
        };
        call!(self, CorpusServiceClient.export_case(request))
    }

    /// Reads a case from an absolute path; by default under the name that the file has in it.
    pub async fn import_case(
        &self,
        workspace: &Workspace,
        file: &Path,
        name: Option<&str>,
        force: bool,
    ) -> Result<ImportCaseResponse> {
        let request = ImportCaseRequest {
            workspace: workspace.bytes(),
            file: file.as_os_str().as_bytes().into(),
            name: name.unwrap_or_default().into(),
            force,
        };
        call!(self, CorpusServiceClient.import_case(request))
    }
}
