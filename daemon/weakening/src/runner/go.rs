//! What `go test` runs.

use super::{
    options::Options,
    pattern::Pattern,
    reader::Context,
    run::{Filter, Run, Runner},
    words::split,
};

const VALUED: &str = "-run -skip -tags -count -timeout -bench -benchtime -coverprofile -covermode -coverpkg -cpu -p -parallel -exec \
    -list -o -ldflags -gcflags -mod -vet -shuffle -fuzz -fuzztime -cpuprofile -memprofile -C";

pub fn test(words: &[String], context: &Context) -> Run {
    let one_dash = |word: &String| match word.strip_prefix("--").or(word.strip_prefix("-test.")) {
        Some(name) if !name.is_empty() => format!("-{name}"),
        _ => word.clone(),
    };
    let words: Vec<_> = split(context.variable("GOFLAGS"))
        .iter()
        .chain(words)
        .map(one_dash)
        .collect();
    let options = Options::new(&words, VALUED);
    let here = &super::words::entered(&context.directory, options.last("-C").unwrap_or_default());
    let mut run = Run::new(Runner::Go, here);
    let package = |name: &String| match name.strip_suffix("...") {
        _ if !name.starts_with('.') && !name.ends_with(".go") => Pattern::under(here, ""),
        Some(root) => Pattern::under(here, root),
        None => Pattern::directly_in(here, name),
    };
    let has_unknown = words
        .iter()
        .any(|word| *word == super::run::UNKNOWN.to_string());
    match options.operands.is_empty() {
        true if has_unknown => {}
        true => run.require([Pattern::directly_in(here, ".")]),
        false => run.require(options.operands.iter().map(package)),
    }
    let directories = |expression: &str| {
        Pattern::regex(here, &format!("({}).*", expression.replace('$', "/[^/]*$")))
    };
    run.excluded
        .extend(options.values("-drop").map(directories));
    run.require(options.values("-keep").map(directories));
    let tags = options
        .values("-tags")
        .flat_map(|tags| tags.split([',', ' ']));
    run.choices
        .extend(tags.map(|tag| ("tags".to_owned(), tag.to_owned())));
    options
        .last("-run")
        .into_iter()
        .for_each(|expression| run.only(expression));
    options
        .last("-skip")
        .into_iter()
        .for_each(|expression| run.without(expression));
    run.filters.extend(
        options
            .has("-short")
            .then(|| Filter::Without("testing.Short()".to_owned())),
    );
    options.restrict(&mut run, ["-c -list -n", "-update", ""]);
    if options.last("-count") == Some("0") || options.last("-exec").is_some_and(is_no_op) {
        run.mute("the test binary runs no test");
    }
    run
}

/// Whether a program that is to start a test binary would succeed without it, or whatever it does.
pub fn is_no_op(command: &str) -> bool {
    let program = command.split(' ').next().unwrap_or_default();
    matches!(crate::role::file_name(program), "true" | "echo" | ":")
        || command.contains("exit 0")
        || command.contains("|| true")
}
