//! A sequence classifier that `transformers` saved, run on the CPU.

mod labels;
mod network;
mod tokens;

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use belay_content::{Classifier, Reading};
use labels::Labels;
use network::{Family, Network};
use serde_json::Value;
use tokens::Tokens;

use crate::{Error, Reader, Result, hub::Repository, windows};

/// Attention costs the square of it, and few classifiers were trained on more.
const USUAL_WINDOW: usize = 512;

pub enum Files {
    Folder(PathBuf),
    Hub(Repository),
}

pub struct Local {
    network: Network,
    tokens: Tokens,
    labels: Labels,
    /// Without the tokens that mark its ends.
    window: usize,
    identity: String,
}

impl Files {
    fn first_of(&mut self, names: &[&str]) -> Result<Option<PathBuf>> {
        match self {
            Self::Folder(dir) => Ok(names.iter().map(|it| dir.join(it)).find(|it| it.is_file())),
            Self::Hub(repository) => repository.first_of(names),
        }
    }

    fn needed(&mut self, names: &[&str], remedy: &str) -> Result<PathBuf> {
        let missing = || Error::Unsupported(format!("it has no {}; {remedy}", names.join(" or ")));
        self.first_of(names)?.ok_or_else(missing)
    }
}

impl Local {
    /// The weights come last, so that a mistake in the settings costs no download.
    pub fn load(mut files: Files, classifier: &Classifier) -> Result<Self> {
        let config_file = files.needed(&["config.json"], "check `model` and `revision`")?;
        let config = read_json("config.json", &config_file)?;
        let family = Family::of(&config)?;
        let labels = Labels::new(&config, classifier)?;
        let longest =
            (config["max_position_embeddings"].as_u64()).map_or(USUAL_WINDOW, |it| it as usize);
        let window = classifier.window.unwrap_or(USUAL_WINDOW.min(longest));
        if window > longest {
            let problem = format!("it reads at most {longest} tokens at once; lower `window`");
            return Err(Error::Unsupported(problem));
        }
        let resave = "save it again with a recent `transformers`";
        let vocabulary = files.needed(&["tokenizer.json", "vocab.txt"], resave)?;
        let tokens = if vocabulary.ends_with("vocab.txt") {
            let settings = files.first_of(&["tokenizer_config.json"])?;
            let settings = settings.map(|it| read_json("tokenizer_config.json", &it));
            Tokens::from_vocabulary(&vocabulary, &settings.transpose()?.unwrap_or_default())?
        } else {
            Tokens::from_file(&vocabulary)?
        };
        let weights = files.needed(&["model.safetensors", "pytorch_model.bin"], resave)?;
        let stamp = |it: fs::Metadata| (it.ino(), it.len(), it.mtime(), it.mtime_nsec());
        let stamps = [&config_file, &vocabulary, &weights].map(|it| it.metadata().ok().map(stamp));
        Ok(Self {
            network: Network::load(family, config, &weights, labels.len())?,
            window: window.saturating_sub(tokens.marks()).max(1),
            tokens,
            labels,
            identity: format!("{stamps:?}"),
        })
    }
}

impl Reader for Local {
    fn identity(&self) -> String {
        self.identity.clone()
    }

    fn read(&mut self, text: &str) -> Result<Reading> {
        let ids = self.tokens.of(text)?;
        windows::strictest(windows::ranges(ids.len(), self.window).map(|range| {
            let logits = self.network.logits(&self.tokens.marked(&ids[range]))?;
            let (class, score) = self.labels.judge(&logits)?;
            Ok((class, Some(score)))
        }))
    }
}

fn read_json(name: &'static str, path: &Path) -> Result<Value> {
    let text = fs::read_to_string(path).map_err(Error::io("read", path))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(Error::damaged(name))
}
