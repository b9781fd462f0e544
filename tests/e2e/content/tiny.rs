//! A BERT of four dimensions and 16 positions, whose weights make it flag the word "attack".

use serde_json::{Map, json};

const WORDS: [&str; 5] = ["[UNK]", "[CLS]", "[SEP]", "fine", "attack"];

/// Each file's name and content.
pub fn files() -> [(&'static str, Vec<u8>); 3] {
    let config = json!({
        "model_type": "bert", "vocab_size": 5, "hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1,
        "num_attention_heads": 1, "max_position_embeddings": 16, "id2label": {"0": "SAFE", "1": "INJECTION"},
    });
    [
        ("config.json", config.to_string().into()),
        ("vocab.txt", WORDS.join("\n").into()),
        ("model.safetensors", weights()),
    ]
}

/// Attention is even, so the first position gets the mean of all. Only "attack" has a third dimension.
fn weights() -> Vec<u8> {
    let (mut header, mut data) = (Map::new(), Vec::new());
    let mut add = |name: String, shape: &[usize], values: &[f32]| {
        let start = data.len();
        data.extend(values.iter().flat_map(|it| it.to_le_bytes()));
        header.insert(
            name,
            json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]}),
        );
    };
    let words = WORDS.map(|it| {
        if it == "attack" {
            [0., 0., 1., -1.]
        } else {
            [1., -1., 0., 0.]
        }
    });
    add(
        "bert.embeddings.word_embeddings.weight".into(),
        &[5, 4],
        words.as_flattened(),
    );
    add(
        "bert.embeddings.position_embeddings.weight".into(),
        &[16, 4],
        &[0.; 64],
    );
    add(
        "bert.embeddings.token_type_embeddings.weight".into(),
        &[2, 4],
        &[0.; 8],
    );
    for (name, scale) in [
        ("encoder.layer.0.attention.self.query", 0.),
        ("encoder.layer.0.attention.self.key", 0.),
        ("encoder.layer.0.attention.self.value", 1.),
        ("encoder.layer.0.attention.output.dense", 100.),
        ("encoder.layer.0.intermediate.dense", 0.),
        ("encoder.layer.0.output.dense", 0.),
        ("pooler.dense", 1.),
    ] {
        let diagonal: [f32; 16] = std::array::from_fn(|at| if at % 5 == 0 { scale } else { 0. });
        add(format!("bert.{name}.weight"), &[4, 4], &diagonal);
        add(format!("bert.{name}.bias"), &[4], &[0.; 4]);
    }
    for name in [
        "embeddings",
        "encoder.layer.0.attention.output",
        "encoder.layer.0.output",
    ] {
        add(format!("bert.{name}.LayerNorm.weight"), &[4], &[1.; 4]);
        add(format!("bert.{name}.LayerNorm.bias"), &[4], &[0.; 4]);
    }
    add(
        "classifier.weight".into(),
        &[2, 4],
        &[0., 0., 0., 0., 0., 0., 100., 0.],
    );
    add("classifier.bias".into(), &[2], &[0., -3.]);
    let header = serde_json::to_vec(&header).unwrap();
    [&(header.len() as u64).to_le_bytes()[..], &header, &data].concat()
}
