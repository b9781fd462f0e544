//! A tool's parameters: one description gives both the schema and the check.

use serde_json::{Map, Value, json};

/// Linux takes no argument over 128 KiB.
const MAX_TEXT: usize = 120_000;

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    /// It reaches a program only through [`Arguments::path`].
    Path,
    /// Git has no place for one where it could not be an option, so it must not look like one.
    Revision,
    Flag,
    Number(u64, u64),
    Choice(&'static [&'static str]),
}

pub struct Parameter {
    name: &'static str,
    kind: Kind,
    about: &'static str,
    is_required: bool,
}

pub const fn required(name: &'static str, kind: Kind, about: &'static str) -> Parameter {
    Parameter {
        is_required: true,
        ..optional(name, kind, about)
    }
}

pub const fn optional(name: &'static str, kind: Kind, about: &'static str) -> Parameter {
    Parameter {
        name,
        kind,
        about,
        is_required: false,
    }
}

pub fn schema(parameters: &[Parameter]) -> Value {
    let property = |it: &Parameter| {
        let mut schema = match it.kind {
            Kind::Text | Kind::Path | Kind::Revision => json!({"type": "string"}),
            Kind::Flag => json!({"type": "boolean"}),
            Kind::Number(min, max) => json!({"type": "integer", "minimum": min, "maximum": max}),
            Kind::Choice(choices) => json!({"type": "string", "enum": choices}),
        };
        schema["description"] = it.about.into();
        (it.name.to_owned(), schema)
    };
    let required = parameters.iter().filter(|it| it.is_required);
    json!({
        "type": "object",
        "properties": parameters.iter().map(property).collect::<Map<_, _>>(),
        "required": required.map(|it| it.name).collect::<Vec<_>>(),
        "additionalProperties": false,
    })
}

/// Arguments that fit their parameters. Models write `null` or `""` for one that they leave out.
pub struct Arguments<'a>(&'a Value);

impl<'a> Arguments<'a> {
    /// The error quotes nothing of the arguments, since it is sealed as Belay's own words.
    pub fn check(parameters: &[Parameter], given: &'a Value) -> Result<Self, String> {
        let is_known = |name: &String| parameters.iter().any(|it| it.name == name);
        if !(given.is_null() || given.as_object().is_some_and(|it| it.keys().all(is_known))) {
            let names: Vec<_> = parameters.iter().map(|it| it.name).collect();
            return Err(format!("this tool takes only: {}", names.join(", ")));
        }
        for parameter in parameters {
            let value = &given[parameter.name];
            let problem = match value.is_null() || value == "" {
                true => parameter.is_required.then(|| "is required".into()),
                false => misfit(parameter.kind, value),
            };
            if let Some(problem) = problem {
                return Err(format!("`{}` {problem}", parameter.name));
            }
        }
        Ok(Self(given))
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.0[name].as_str().filter(|it| !it.is_empty())
    }

    /// Spelled so that no program takes it for an option, an operator or stdin. By default `.`.
    pub fn path(&self, name: &str) -> String {
        match self.text(name).unwrap_or(".") {
            path if path.starts_with(['-', '!', '(', ')', ',', ':', '+']) => format!("./{path}"),
            path => path.into(),
        }
    }

    pub fn flag(&self, name: &str) -> bool {
        self.0[name] == true
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        whole(&self.0[name])
    }
}

/// To JSON Schema, `2.0` is an integer.
fn whole(value: &Value) -> Option<u64> {
    let number = value.as_f64().filter(|it| it.fract() == 0.0 && *it >= 0.0);
    number.map(|it| it as u64)
}

fn misfit(kind: Kind, value: &Value) -> Option<String> {
    Some(match (kind, value.as_str()) {
        (Kind::Flag, _) if value.is_boolean() => return None,
        (Kind::Flag, _) => "must be true or false".into(),
        (Kind::Number(min, max), _) => match whole(value) {
            Some(number) if (min..=max).contains(&number) => return None,
            _ => format!("must be a whole number from {min} to {max}"),
        },
        (_, None) => "must be a string".into(),
        (Kind::Choice(choices), Some(text)) if !choices.contains(&text) => {
            format!("must be one of: {}", choices.join(", "))
        }
        (_, Some(text)) if text.len() > MAX_TEXT => format!("is at most {MAX_TEXT} bytes"),
        (_, Some(text)) if text.contains('\0') => "cannot hold a zero byte".into(),
        (Kind::Revision, Some(text)) if text.starts_with('-') => "cannot start with `-`".into(),
        _ => return None,
    })
}
