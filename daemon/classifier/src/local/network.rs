//! The three families of model, from tokens to logits.

use std::{collections::HashMap, path::Path};

use candle_core::{DType, Device, IndexOp, Module, Tensor};
use candle_nn::{Linear, VarBuilder, linear};
use candle_transformers::models::{
    bert::{self, BertModel},
    debertav2::DebertaV2SeqClassificationModel,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Error, Result};

/// DistilBERT is BERT under other names, less the token types. Candle's own version approximates GELU,
/// which moves the scores.
const DISTILBERT_WEIGHTS: [(&str, &str); 11] = [
    ("distilbert.", "bert."),
    (".transformer.", ".encoder."),
    (".q_lin.", ".self.query."),
    (".k_lin.", ".self.key."),
    (".v_lin.", ".self.value."),
    (".out_lin.", ".output.dense."),
    (".sa_layer_norm.", ".attention.output.LayerNorm."),
    (".ffn.lin1.", ".intermediate.dense."),
    (".ffn.lin2.", ".output.dense."),
    (".output_layer_norm.", ".output.LayerNorm."),
    ("pre_classifier.", "bert.pooler.dense."),
];
const DISTILBERT_KEYS: [(&str, &str); 5] = [
    ("dim", "hidden_size"),
    ("n_layers", "num_hidden_layers"),
    ("n_heads", "num_attention_heads"),
    ("hidden_dim", "intermediate_size"),
    ("activation", "hidden_act"),
];
/// From checkpoints that began in TensorFlow.
const OLD_WEIGHTS: [(&str, &str); 2] = [(".gamma", ".weight"), (".beta", ".bias")];

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Bert,
    DistilBert,
    Deberta,
}

pub enum Network {
    Bert {
        encoder: Box<BertModel>,
        pooler: Linear,
        activation: fn(&Tensor) -> candle_core::Result<Tensor>,
        classifier: Linear,
    },
    Deberta(Box<DebertaV2SeqClassificationModel>),
}

impl Family {
    pub fn of(config: &Value) -> Result<Self> {
        let mut heads = config["architectures"].as_array().into_iter().flatten();
        let is_other = |it: &Value| {
            !it.as_str()
                .is_some_and(|it| it.ends_with("ForSequenceClassification"))
        };
        let problem = match config["model_type"].as_str().unwrap_or("unknown") {
            _ if heads.any(is_other) => "it is not a sequence classifier".into(),
            "bert" => return Ok(Self::Bert),
            "distilbert" => return Ok(Self::DistilBert),
            "deberta-v2" if config["conv_kernel_size"].as_u64() > Some(0) => {
                "it has a convolution layer, which candle cannot run".into()
            }
            "deberta-v2" => return Ok(Self::Deberta),
            other => format!("its model_type is {other}"),
        };
        let remedy = "choose a BERT, DistilBERT or DeBERTa-v3 classifier";
        Err(Error::Unsupported(format!("{problem}; {remedy}")))
    }
}

impl Network {
    pub fn load(family: Family, mut config: Value, weights: &Path, labels: usize) -> Result<Self> {
        let mut tensors = read(weights, family)?;
        if family == Family::Deberta {
            let weights = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
            let names = (0..labels as u32).map(|it| (it, String::new())).collect();
            config["id2label"] = Value::Null;
            config["label2id"] = Value::Null;
            let config = parse(config)?;
            let model =
                DebertaV2SeqClassificationModel::load(weights.pp("deberta"), &config, Some(names));
            return Ok(Self::Deberta(model?.into()));
        }
        if family == Family::DistilBert {
            for (own, berts) in DISTILBERT_KEYS {
                config[berts] = config[own].take();
            }
            config["type_vocab_size"] = 1.into();
        }
        let config: bert::Config = parse(config)?;
        let size = config.hidden_size;
        if family == Family::DistilBert {
            let none = Tensor::zeros((1, size), DType::F32, &Device::Cpu)?;
            tensors.insert("bert.embeddings.token_type_embeddings.weight".into(), none);
        }
        let weights = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
        Ok(Self::Bert {
            encoder: BertModel::load(weights.pp("bert"), &config)?.into(),
            pooler: linear(size, size, weights.pp("bert.pooler.dense"))?,
            activation: if family == Family::Bert {
                Tensor::tanh
            } else {
                Tensor::relu
            },
            classifier: linear(size, labels, weights.pp("classifier"))?,
        })
    }

    pub fn logits(&self, ids: &[u32]) -> Result<Vec<f32>> {
        let ids = Tensor::new(ids, &Device::Cpu)?.unsqueeze(0)?;
        let logits = match self {
            Self::Bert {
                encoder,
                pooler,
                activation,
                classifier,
            } => {
                let states = encoder.forward(&ids, &ids.zeros_like()?, None)?;
                let first = states.i((.., 0))?.contiguous()?;
                classifier.forward(&activation(&pooler.forward(&first)?)?)?
            }
            Self::Deberta(model) => model.forward(&ids, None, None)?,
        };
        Ok(logits.flatten_all()?.to_vec1()?)
    }
}

/// Candle reads a PyTorch file as data, and runs nothing in it.
fn read(path: &Path, family: Family) -> Result<HashMap<String, Tensor>> {
    let tensors = match path.ends_with("model.safetensors") {
        true => candle_core::safetensors::load(path, &Device::Cpu).map(Vec::from_iter),
        false => candle_core::pickle::read_all(path),
    };
    let own = DISTILBERT_WEIGHTS
        .iter()
        .filter(|_| family == Family::DistilBert);
    let renamed = |(name, tensor): (String, _)| {
        let renames = own.clone().chain(&OLD_WEIGHTS);
        (
            renames.fold(name, |name, (from, to)| name.replace(from, to)),
            tensor,
        )
    };
    Ok((tensors.map_err(Error::damaged("weights"))?.into_iter())
        .map(renamed)
        .collect())
}

/// With the defaults of `transformers` for the keys that a file may leave out.
fn parse<T: DeserializeOwned>(mut config: Value) -> Result<T> {
    let is_deberta = config["model_type"] == "deberta-v2";
    let defaults = json!({
        "hidden_act": "gelu", "hidden_dropout_prob": 0.1, "attention_probs_dropout_prob": 0.1,
        "initializer_range": 0.02, "max_position_embeddings": 512, "pad_token_id": 0,
        "layer_norm_eps": if is_deberta { 1e-7 } else { 1e-12 },
        "type_vocab_size": if is_deberta { 0 } else { 2 },
        "relative_attention": false, "max_relative_positions": -1, "position_biased_input": true,
        "pos_att_type": [], "pooler_dropout": 0, "pooler_hidden_act": "gelu",
        "pooler_hidden_size": config["hidden_size"],
    });
    for (key, value) in defaults.as_object().into_iter().flatten() {
        if config[key].is_null() {
            config[key] = value.clone();
        }
    }
    serde_json::from_value(config).map_err(Error::damaged("config.json"))
}
