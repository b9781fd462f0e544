use std::os::unix::ffi::OsStrExt;

use belay_fleet::{catalog::Standing, shelf::Source};
use belay_proto::v1::{self as pb, crew_service_server::CrewService};
use belay_settings::Layer;
use tonic::Request;

use super::{Reply, Service, path};
use crate::{config::RepositoryCrews, error::Error, workspace::resolve};

#[tonic::async_trait]
impl CrewService for Service {
    async fn list_crews(
        &self,
        request: Request<pb::ListCrewsRequest>,
    ) -> Reply<pb::ListCrewsResponse> {
        self.unary(request, |engine, _, asked| {
            let catalog = engine.catalog(&resolve(&path(asked.workspace))?)?;
            let (mut all, name) = (catalog.all(), asked.name.to_lowercase());
            all.retain(|(it, _)| name.is_empty() || it.name == name);
            if all.is_empty() {
                return Err(Error::NotFound {
                    problem: format!("there is no crew or profile {name:?}"),
                    hint: "`belayctl fleet crews` lists them",
                });
            }
            let definitions = all.into_iter().map(|it| definition(it, !name.is_empty()));
            Ok(pb::ListCrewsResponse {
                definitions: definitions.collect(),
            })
        })
        .await
    }
}

fn definition((source, standing): (&Source, Standing), with_text: bool) -> pb::CrewDefinition {
    let (description, problem) = match source.description() {
        Ok(description) => (description, String::new()),
        Err(error) => (String::new(), error.to_string()),
    };
    let state = match standing {
        Standing::InForce => "in_force",
        Standing::Overridden => "overridden",
        Standing::Untrusted => "untrusted",
    };
    let text = source.text.as_deref().ok().filter(|_| with_text);
    pb::CrewDefinition {
        kind: source.kind.name().into(),
        name: source.name.clone(),
        origin: source.layer.name().into(),
        file: match source.layer {
            Layer::Builtin => Vec::new(),
            _ => source.file.as_os_str().as_bytes().into(),
        },
        state: state.into(),
        description,
        problem,
        text: text.unwrap_or_default().into(),
    }
}

/// Every line is shown: a prompt steers an agent as much as a key does.
pub(super) fn proposal(crews: RepositoryCrews) -> Option<pb::Proposal> {
    let RepositoryCrews {
        shelf,
        digest,
        trusted,
    } = crews.proposes().then_some(crews)?;
    let state = match trusted {
        true => pb::SettingState::InForce,
        false => pb::SettingState::Untrusted,
    };
    let mut settings = Vec::new();
    let texts = (shelf.sources.iter().map(|it| (&*it.file, it.text.as_ref())))
        .chain(shelf.problem.iter().map(|it| (it.file(), Err(it))));
    for (file, text) in texts {
        let text = text
            .cloned()
            .unwrap_or_else(|it| format!("(not read: {it})"));
        let lines = text.lines().filter(|it| !it.trim().is_empty());
        settings.extend(lines.map(|line| {
            pb::Setting {
                key: file
                    .strip_prefix(&shelf.dir)
                    .unwrap_or(file)
                    .display()
                    .to_string(),
                value_json: serde_json::Value::from(line).to_string(),
                origin: Some(pb::Origin {
                    layer: Layer::Repository.name().into(),
                    file: file.display().to_string(),
                }),
                state: state.into(),
            }
        }));
    }
    Some(pb::Proposal {
        file: shelf.dir.as_os_str().as_bytes().into(),
        digest,
        settings,
        trusted,
    })
}
