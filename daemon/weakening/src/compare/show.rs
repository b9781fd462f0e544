//! Values as code, for messages.

use crate::{
    term::{Kind, Term},
    world::excerpt,
};

/// `None` if it has parts that were never written as they are.
pub fn show(term: &Term) -> Option<String> {
    (term.size < 200)
        .then(|| spell(term))?
        .map(|code| excerpt(&code))
}

fn spell(term: &Term) -> Option<String> {
    let all = |parts: &[Term]| {
        Some(
            parts
                .iter()
                .map(spell)
                .collect::<Option<Vec<_>>>()?
                .join(", "),
        )
    };
    let kid = |index| spell(term.kid(index));
    Some(match term.kind {
        Kind::Name | Kind::Number | Kind::Bool => term.text.to_string(),
        Kind::Text => format!("{:?}", term.text),
        Kind::Nil => "nil".to_owned(),
        Kind::Member => format!("{}.{}", kid(0)?, term.text),
        Kind::Index => format!("{}[{}]", kid(0)?, kid(1)?),
        Kind::Call => format!("{}({})", kid(0)?, all(term.arguments())?),
        Kind::Named => format!("{}={}", term.text, kid(0)?),
        Kind::Pair => format!("{}: {}", kid(0)?, kid(1)?),
        Kind::List => format!("[{}]", all(&term.kids)?),
        Kind::Record => format!("{}{{{}}}", term.text, all(&term.kids)?),
        _ => return None,
    })
}
