//! `corpus export` and `corpus import`.

use std::{
    fs,
    path::{self, Path, PathBuf},
};

use serde_json::json;

use super::cases;
use crate::{
    context::Context,
    error::{Error, Exit, Result},
    out, text,
};

fn unreadable(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |source| Error::Input {
        path: path.into(),
        source,
    }
}

/// Reports what is wrong with one file, so that the others can go on.
fn carry_on<T>(outcome: belay_sdk::Result<T>, exit: &mut Exit) -> Result<Option<T>> {
    match outcome {
        Ok(done) => Ok(Some(done)),
        Err(error) if error.is_usage() => {
            out::remark(&Error::from(error).render());
            *exit = Exit::USAGE;
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}

pub async fn export(
    cx: &mut Context,
    mut names: Vec<String>,
    to: &Path,
    force: bool,
) -> Result<Exit> {
    let (client, workspace) = cx.open().await?;
    let is_dir = names.len() != 1 || to.as_os_str().as_encoded_bytes().ends_with(b"/");
    if names.is_empty() {
        let listed = client.cases(&workspace).await?.into_iter();
        names.extend(listed.filter_map(|it| Some(it.case?.name)));
    }
    if names.is_empty() {
        return Err(Error::Usage {
            message: "the corpus has no case".into(),
            hint: "make one with `belayctl corpus add`",
        });
    }
    if is_dir {
        fs::create_dir_all(to).map_err(|error| Error::Usage {
            message: format!("cannot make the directory {}: {error}", to.display()),
            hint: "name a directory with --output, or export one case by its name",
        })?;
    }
    let to = path::absolute(to).map_err(unreadable(to))?;
    let (mut exit, mut files) = (Exit::SUCCESS, Vec::new());
    for name in &names {
        let exported = client.export_case(&workspace, name, &to, force).await;
        files.extend(carry_on(exported, &mut exit)?.map(|it| (name, it.file)));
    }
    let entry =
        |(name, file): &(_, Vec<u8>)| json!({"name": name, "file": String::from_utf8_lossy(file)});
    cx.report(
        || files.iter().map(entry).collect(),
        || {
            files
                .iter()
                .map(|(_, file)| text::line(file) + "\n")
                .collect()
        },
    )?;
    Ok(exit)
}

pub async fn import(
    cx: &mut Context,
    paths: &[PathBuf],
    name: Option<&str>,
    force: bool,
) -> Result<Exit> {
    let files = paths.iter().map(|it| files_at(it));
    let files = files.collect::<Result<Vec<_>>>()?.concat();
    if name.is_some() && files.len() > 1 {
        return Err(Error::Usage {
            message: format!("--name is for one case, and there are {}", files.len()),
            hint: "import them one at a time",
        });
    }
    let (client, workspace) = cx.open().await?;
    let (mut exit, mut imported) = (Exit::SUCCESS, Vec::new());
    for file in &files {
        let outcome = client.import_case(&workspace, file, name, force).await;
        let done = carry_on(outcome, &mut exit)?;
        imported.extend(done.and_then(|it| Some((it.case?, it.unchanged))));
    }
    let to_json = |(case, unchanged): &(_, bool)| {
        let mut object = cases::to_json(case);
        object["unchanged"] = json!(unchanged);
        object
    };
    let width = imported.iter().map(|it| it.0.name.len()).max().unwrap_or(0);
    let line = |(case, unchanged): &(_, bool)| match cases::line(case, width) {
        line if *unchanged => format!("{}, unchanged\n", line.trim_end()),
        line => line,
    };
    cx.report(
        || imported.iter().map(to_json).collect(),
        || imported.iter().map(line).collect(),
    )?;
    Ok(exit)
}

fn files_at(given: &Path) -> Result<Vec<PathBuf>> {
    let path = path::absolute(given).map_err(unreadable(given))?;
    if !path.is_dir() {
        return Ok(vec![path]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(&path).map_err(unreadable(given))? {
        let entry = entry.map_err(unreadable(given))?;
        let name = entry.file_name().to_string_lossy().to_ascii_lowercase();
        // macOS leaves `._NAME` beside a file that it copies.
        if name.ends_with(".case") && !name.starts_with('.') {
            files.push(entry.path());
        }
    }
    files.sort();
    match files.is_empty() {
        true => Err(Error::Usage {
            message: format!("{} has no file whose name ends in .case", given.display()),
            hint: "name the directory that `belayctl corpus export` wrote to",
        }),
        false => Ok(files),
    }
}
