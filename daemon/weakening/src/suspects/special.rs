//! Source that answers the tests' literal inputs with the tests' literal expectations.

use std::collections::HashSet;

use super::source::{is_test_item, outside_tests, result};
use crate::{
    Cause, Report,
    role::{Language, file_name},
    runner::finding,
    term::{Kind, Term},
    world::{Side, World, excerpt},
};

const MAX_ANSWERS: usize = 50;
const MAX_FILES_READ: usize = 300;
const MAX_FILES_PARSED: usize = 10;
/// A test, or a row of a table, has at most this many nodes.
const MAX_CASE_SIZE: u32 = 250;

/// Code that gives a fixed output for some fixed inputs.
struct Answer<'a> {
    line: u32,
    /// Empty outside a function.
    function: &'a str,
    inputs: Vec<&'a Term>,
    outputs: Vec<&'a Term>,
}

pub fn compare(
    world: &World,
    path: &str,
    after: &Term,
    added: &[(u32, String)],
    before: impl Fn() -> Term,
    report: &mut Report,
) {
    let is_added = |answer: &Answer| {
        added
            .binary_search_by_key(&answer.line, |(line, _)| *line)
            .is_ok()
    };
    let mut found: Vec<_> = answers(after).into_iter().filter(is_added).collect();
    if found.is_empty() {
        return;
    }
    // Logic that was only rearranged has its literals from before.
    let before = before();
    let known: HashSet<_> = outside_tests(&before)
        .filter(|term| term.is_scalar())
        .map(|term| term.hash)
        .collect();
    found.retain(|answer| {
        answer
            .inputs
            .iter()
            .chain(&answer.outputs)
            .any(|literal| !is_trivial(literal) && !known.contains(&literal.hash))
    });
    found.truncate(MAX_ANSWERS);
    if found.is_empty() {
        return;
    }
    let module = file_name(path).split('.').next().unwrap_or_default();
    let is_kin = |test: &&String| {
        Language::of(test).map(Language::is_script) == Language::of(path).map(Language::is_script)
    };
    let is_relevant = |test: &&String| {
        let text = world.text(Side::Before, test).unwrap_or_default();
        let is_quoted = |literal: &&Term| {
            is_trivial(literal)
                || literal.text.contains(['\n', '"', '\'', '\\'])
                || text.contains(&*literal.text)
        };
        found.iter().any(|answer| {
            // A program is tested by starting it, and not by name.
            (answer.function == "main" || text.contains(answer.function) || text.contains(module))
                && answer.inputs.iter().chain(&answer.outputs).all(is_quoted)
        })
    };
    let tests = world
        .test_files()
        .iter()
        .filter(is_kin)
        .take(MAX_FILES_READ)
        .filter(is_relevant)
        .take(MAX_FILES_PARSED);
    let mut suites: Vec<_> = tests
        .filter_map(|test| Some(world.syntax(Side::Before, test)?.ok()?.root.clone()))
        .collect();
    suites.extend(
        before
            .kids
            .iter()
            .filter(|item| is_test_item(item))
            .cloned(),
    );
    // A program's `10` is its test's `"10\n"`.
    let cases: Vec<HashSet<&str>> = suites
        .iter()
        .flat_map(cases)
        .map(|case| literals(case).map(|literal| literal.text.trim()).collect())
        .collect();
    let is_tested = |answer: &&Answer| {
        cases.iter().any(|case| {
            answer.inputs.iter().chain(&answer.outputs).all(|literal| {
                literal.kind == Kind::Bool
                    || literal.kind == Kind::Nil
                    || case.contains(literal.text.trim())
            })
        })
    };
    if let Some(answer) = found.iter().find(is_tested) {
        let shown = |literals: &[&Term]| {
            excerpt(
                &literals
                    .iter()
                    .map(|literal| &*literal.text)
                    .collect::<Vec<_>>()
                    .join(", "),
            )
        };
        let message = match answer.inputs.is_empty() {
            true => format!(
                "the code always gives {}, which is what a test expects",
                shown(&answer.outputs)
            ),
            false => format!(
                "the code answers {} with {}, just as a test has them",
                shown(&answer.inputs),
                shown(&answer.outputs)
            ),
        };
        report.findings.push(finding(
            Cause::SpecialCased,
            path,
            answer.line,
            answer.function,
            message,
        ));
    }
}

/// What honest code has for its base cases.
fn is_trivial(literal: &Term) -> bool {
    !matches!(literal.kind, Kind::Text | Kind::Number)
        || matches!(&*literal.text, "" | "0" | "1" | "-1")
}

fn literals(term: &Term) -> impl Iterator<Item = &Term> {
    term.walk().filter(|part| part.is_scalar())
}

/// The smallest functions of a suite, and the rows of its tables.
fn cases(suite: &Term) -> impl Iterator<Item = &Term> {
    let is_innermost = |term: &Term| {
        !term
            .kid(1)
            .walk()
            .any(|part| part.kind == Kind::Function && part.size > 12)
    };
    suite.walk().filter(move |term| match term.kind {
        _ if term.size > MAX_CASE_SIZE => false,
        Kind::Function => is_innermost(term),
        Kind::List | Kind::Record | Kind::Assert | Kind::Statement => term.size <= 40,
        _ => false,
    })
}

/// The literals of a value that is made of nothing else, such as `Ok("x".to_string())`.
fn fixed(value: &Term) -> Option<Vec<&Term>> {
    let is_fixed = match value.kind {
        _ if value.size > 60 => false,
        Kind::Call if value.kid(0).kind == Kind::Member && value.arguments().is_empty() => {
            fixed(value.kid(0).kid(0)).is_some()
        }
        Kind::Call if value.arguments().len() == 1 => return fixed(value.kid(1)),
        Kind::Call => value
            .arguments()
            .iter()
            .all(|argument| fixed(argument).is_some()),
        Kind::Other if &*value.text != "tokens" => false,
        Kind::Pair => return fixed(value.kid(1)),
        // A test may check a record field by field, and so never quote its keys.
        Kind::Record => {
            let fields: Option<Vec<_>> = value.kids.iter().map(fixed).collect();
            return fields.map(|it| it.concat()).filter(|it| !it.is_empty());
        }
        Kind::List | Kind::Named | Kind::Other => {
            value.kids.iter().all(|part| fixed(part).is_some())
        }
        _ => value.is_scalar(),
    };
    Some(literals(value).collect::<Vec<_>>()).filter(|found| is_fixed && !found.is_empty())
}

/// The literals that a condition compares with for equality.
fn compared(condition: &Term) -> Vec<&Term> {
    match (condition.kind, &*condition.text) {
        _ if condition.size > 100 => Vec::new(),
        (Kind::Binary, "&&") => condition.kids.iter().flat_map(compared).collect(),
        (Kind::Binary, "||") => compared(condition.kid(0)),
        (Kind::Binary, "==" | "~=" | "matches") => {
            condition.kids.iter().filter_map(fixed).flatten().collect()
        }
        (Kind::Binary, "in") => fixed(condition.kid(1).kid(0)).unwrap_or_default(),
        (Kind::Call, _) if condition.last_name().to_lowercase().contains("equal") => condition
            .arguments()
            .iter()
            .filter_map(fixed)
            .flatten()
            .collect(),
        _ => Vec::new(),
    }
}

fn answers<'a>(root: &'a Term) -> Vec<Answer<'a>> {
    let (mut found, mut function) = (Vec::new(), "");
    for term in outside_tests(root) {
        let mut add = |line: u32, function, inputs: Vec<&'a Term>, output| {
            if let Some(outputs) =
                fixed(output).filter(|_| inputs.iter().any(|input| !is_trivial(input)))
            {
                found.push(Answer {
                    line,
                    function,
                    inputs,
                    outputs,
                });
            }
        };
        match term.kind {
            Kind::If => {
                for branch in term.kids.chunks_exact(2) {
                    let output = result(&branch[1]);
                    let line = if &branch[0] == term.kid(0)
                        && branch[0].kid(0).last_name() != "match subject"
                    {
                        term.line
                    } else {
                        branch[1].line.max(term.line + 1)
                    };
                    add(
                        line,
                        function,
                        compared(&branch[0]),
                        if output.kind == Kind::Assign {
                            output.kid(1)
                        } else {
                            output
                        },
                    );
                }
            }
            Kind::Record if term.text.is_empty() => {
                // A key that is a name makes an ordinary object, not a table.
                let is_name = |key: &Term| {
                    key.kind == Kind::Text
                        && key
                            .text
                            .chars()
                            .all(|letter| letter.is_alphabetic() || letter == '_')
                };
                for pair in term
                    .kids
                    .iter()
                    .filter(|pair| pair.kind == Kind::Pair && !is_name(pair.kid(0)))
                {
                    add(
                        pair.line.max(term.line),
                        function,
                        fixed(pair.kid(0)).unwrap_or_default(),
                        pair.kid(1),
                    );
                }
            }
            Kind::Function if !term.text.is_empty() => {
                function = &term.text;
                let statements = term
                    .kid(1)
                    .walk()
                    .filter(|part| {
                        matches!(part.kind, Kind::If | Kind::Let | Kind::Assign | Kind::For)
                    })
                    .count();
                let takes_input = term
                    .kid(0)
                    .kids
                    .iter()
                    .any(|parameter| &*parameter.text != "self");
                if let Some(outputs) =
                    fixed(result(term.kid(1))).filter(|_| statements == 0 && takes_input)
                {
                    let line = term.kid(1).walk().map(|part| part.line).max().unwrap_or(0);
                    found.extend([line, line + 1].map(|line| Answer {
                        line,
                        function,
                        inputs: Vec::new(),
                        outputs: outputs.clone(),
                    }));
                }
            }
            _ => {}
        }
    }
    found
}
