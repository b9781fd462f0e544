//! From a model's outputs to a class.

use belay_content::{Class, Classifier};
use serde_json::Value;

use crate::{Error, Result};

pub struct Labels {
    classes: Vec<Class>,
    /// Each output is a probability of its own, and they need not add up to 1.
    independent: bool,
    threshold: f64,
}

impl Labels {
    pub fn new(config: &Value, classifier: &Classifier) -> Result<Self> {
        let named = config["id2label"].as_object();
        let name = |index: usize| {
            let given = named.and_then(|it| it.get(&index.to_string())?.as_str());
            given.map_or_else(|| format!("LABEL_{index}"), String::from)
        };
        let names: Vec<_> = (0..named.map_or(2, |it| it.len())).map(name).collect();
        let wrong = |problem: String| {
            let known = names.join(", ");
            Error::Unsupported(format!("{problem}; its labels are {known}"))
        };
        let mapped = || {
            classifier
                .labels
                .iter()
                .map(|(name, class)| (plain(name), *class))
        };
        let is_known = |label: &&String| names.iter().any(|it| plain(it) == plain(label));
        if let Some(unknown) = classifier.labels.keys().find(|it| !is_known(it)) {
            return Err(wrong(format!(
                "`labels` has {unknown}, which the model does not"
            )));
        }
        let class = |name: &String| {
            let given = mapped().find(|(it, _)| *it == plain(name)).map(|it| it.1);
            (given.or_else(|| usual(&plain(name))))
                .ok_or_else(|| wrong(format!("say in `labels` which class {name} is")))
        };
        let classes: Vec<_> = names.iter().map(class).collect::<Result<_>>()?;
        if classes.iter().all(|it| *it == Class::Safe) {
            return Err(wrong(
                "every label is safe, so nothing could be flagged".into(),
            ));
        }
        Ok(Self {
            independent: classes.len() == 1
                || config["problem_type"] == "multi_label_classification",
            classes,
            threshold: classifier.threshold(),
        })
    }

    pub fn len(&self) -> usize {
        self.classes.len()
    }

    /// With the probability that the window is not safe.
    pub fn judge(&self, logits: &[f32]) -> Result<(Class, f64)> {
        if logits.len() != self.len() || !logits.iter().all(|it| it.is_finite()) {
            return Err(Error::Malformed("is not a number for each label"));
        }
        let probability = |own: &f32| {
            let odds_against = |other: &f32| f64::from(other - own).exp();
            match self.independent {
                true => 1.0 / (1.0 + odds_against(&0.0)),
                false => 1.0 / logits.iter().map(odds_against).sum::<f64>(),
            }
        };
        let all = self
            .classes
            .iter()
            .copied()
            .zip(logits.iter().map(probability));
        let unsafe_ones = all.filter(|(class, _)| *class != Class::Safe);
        let likeliest = unsafe_ones.clone().max_by(|a, b| a.1.total_cmp(&b.1));
        let (class, highest) = likeliest.unwrap_or((Class::Safe, 0.0));
        let score = match self.independent {
            true => highest,
            false => unsafe_ones.map(|it| it.1).sum(),
        };
        Ok((
            if score >= self.threshold {
                class
            } else {
                Class::Safe
            },
            score,
        ))
    }
}

fn plain(label: &str) -> String {
    label.trim().to_lowercase().replace([' ', '-'], "_")
}

fn usual(label: &str) -> Option<Class> {
    Some(match label {
        "safe" | "benign" | "legit" => Class::Safe,
        "injection" | "prompt_injection" | "malicious" => Class::PromptInjection,
        "jailbreak" => Class::Jailbreak,
        "data_extraction" => Class::DataExtraction,
        "model_extraction" => Class::ModelExtraction,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn labels(config: Value, given: Value) -> Result<Labels> {
        let classifier = serde_json::from_value(json!({"model": "m", "labels": given}));
        Labels::new(&config, &classifier.unwrap())
    }

    #[test]
    fn unsafe_labels_add_up_and_the_likeliest_names_the_class() {
        let config = json!({"id2label": {"0": "BENIGN", "1": "INJECTION", "2": "Jailbreak"}});
        let labels = labels(config, json!({})).unwrap();
        let (class, score) = labels.judge(&[0.4f32, 0.25, 0.35].map(f32::ln)).unwrap();
        assert!(class == Class::Jailbreak && (score - 0.6).abs() < 1e-6);
        assert_eq!(
            labels.judge(&[900.0, 0.0, -900.0]).unwrap(),
            (Class::Safe, 0.0)
        );
        assert!(labels.judge(&[f32::NAN, 0.0, 0.0]).is_err());
    }

    #[test]
    fn a_label_is_never_guessed() {
        let problem = |given| labels(json!({}), given).err().unwrap().to_string();
        assert!(problem(json!({"label_0": "safe"})).contains("which class LABEL_1 is"));
        assert!(problem(json!({"LABEL_2": "safe"})).contains("its labels are LABEL_0, LABEL_1"));
        assert!(
            problem(json!({"LABEL_0": "safe", "LABEL_1": "safe"})).contains("every label is safe")
        );
    }
}
