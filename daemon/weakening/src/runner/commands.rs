//! From a command's words to the runs that it starts, through wrappers and task runners.

use super::{
    options::Options,
    pattern::fits,
    reader::{Context, Reader},
    run::{Filter, Run, Runner, UNKNOWN, mute_all},
    words::entered,
};
use crate::{
    Role,
    role::{extension, file_name, role},
    world::join,
};

/// Programs that run the command which follows them.
const WRAPPERS: &str = "env exec time timeout nice sudo command xargs xvfb-run npx pnpx bunx uvx uv poetry pipenv pdm hatch rye pipx \
    conda pixi cross-env dotenv nyc c8 istanbul coverage rustup retry poe task";
const SCRIPT_RUNNERS: &str =
    "ava tap tape uvu jasmine borp lab qunit karma playwright cypress ng wtr web-test-runner";
const KNOWN: &str = "pytest py.test unittest nose2 nosetests trial jest vitest mocha _mocha react-scripts craco node tsx ts-node deno \
    cargo cross go gotestsum richgo npm yarn pnpm bun make gmake just tox nox sh bash";
/// Programs that run no tests.
const INERT: &str = ": true echo printf cat ls rm cp mv mkdir touch sleep tee grep sed awk head tail find git curl wget chmod pwd which \
    export unset read date dirname pip pip3 apt apt-get brew eslint prettier standard xo biome tsc tsd ruff flake8 black mypy pyright \
    pylint isort gofmt golangci-lint staticcheck rimraf codecov rollup webpack";

pub fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn is_python(program: &str) -> bool {
    program.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.') == "python"
}

impl Reader<'_> {
    pub fn command(&mut self, words: &[String], context: &Context) -> Vec<Run> {
        let Some((path, rest)) = words.split_first() else {
            return Vec::new();
        };
        let (program, first) = (file_name(path), rest.first().map_or("", String::as_str));
        let after_first = rest.get(1..).unwrap_or_default();
        let program = program
            .split_once('@')
            .map_or(program, |(name, _)| name)
            .trim_end_matches(".js");
        match program {
            "pytest" | "py.test" => self.pytest(rest, context),
            "unittest" | "nose2" | "nosetests" | "trial" => {
                vec![super::python::unittest(rest, context)]
            }
            "jest" => self.jest(rest, context),
            "react-scripts" | "craco" if first == "test" => self.jest(after_first, context),
            "vitest" => self.vitest(rest, context),
            "mocha" | "_mocha" => self.mocha(rest, context),
            "playwright" | "ng" | "deno" | "bun" if first == "test" => {
                vec![super::script::other(after_first, context)]
            }
            "cypress" if first == "run" => vec![super::script::other(after_first, context)],
            "karma" => vec![super::script::other(&[], context)],
            "playwright" | "ng" | "deno" | "cypress" | "react-scripts" => Vec::new(),
            _ if is_among(SCRIPT_RUNNERS, program) => vec![super::script::other(rest, context)],
            "node" | "tsx" | "ts-node" => self.node(rest, context),
            "cargo" | "cross" => self.cargo(rest, context),
            "go" | "richgo" if first == "test" => vec![super::go::test(after_first, context)],
            "gotestsum" => vec![super::go::test(
                rest.splitn(2, |word| word == "--")
                    .nth(1)
                    .unwrap_or(&["./...".to_owned()]),
                context,
            )],
            "go" if first != "run" && first != "tool" => Vec::new(),
            "npm" | "yarn" | "pnpm" | "bun" | "turbo" | "lerna" | "nx" => {
                self.package_manager(program, rest, context)
            }
            "run-s" | "run-p" | "npm-run-all" | "npm-run-all2" | "concurrently" => {
                self.several(rest, context)
            }
            "make" | "gmake" | "just" => self.make(program, rest, context),
            "tox" | "nox" => self.environments(program, rest, context),
            "sh" | "bash" | "zsh" | "source" | "." | "eval" => {
                self.interpreter(program, rest, context)
            }
            _ if is_python(program) => self.python(rest, context),
            _ if is_among(WRAPPERS, program) => self.wrapped(words, context),
            _ if is_among(INERT, program) => Vec::new(),
            _ if path.contains('/') => self.executable(words, context),
            _ => self.not_understood(words),
        }
    }

    pub fn not_understood(&mut self, words: &[String]) -> Vec<Run> {
        let command = words[..words.len().min(3)].join(" ").replace(UNKNOWN, "…");
        self.give_up(&command);
        let is_for_tests = command
            .split(|letter: char| !letter.is_alphabetic())
            .any(|word| is_among("test tests runtests ctest spec rspec tox nox", word));
        let run = Run {
            choices: vec![("command".to_owned(), command)],
            ..Run::new(Runner::Unknown, "")
        };
        Vec::from_iter(is_for_tests.then_some(run))
    }

    fn wrapped(&mut self, words: &[String], context: &Context) -> Vec<Run> {
        if words.iter().take(3).any(|word| {
            is_among(
                "install sync add pip venv build lock report xml html combine erase -v",
                word,
            )
        }) {
            return Vec::new();
        }
        let mut context = context.clone();
        for (index, word) in words.iter().enumerate().skip(1) {
            let program = file_name(word);
            let is_value = is_among(
                "--with --group --extra --package -p --from --python --source --only-group",
                &words[index - 1],
            );
            let is_program = is_python(program)
                || word.ends_with(".sh")
                || [KNOWN, WRAPPERS, SCRIPT_RUNNERS, INERT]
                    .iter()
                    .any(|list| is_among(list, program));
            if let Some((name, value)) = word.split_once('=').filter(|_| !word.starts_with('-')) {
                context.variables.insert(name.to_owned(), value.to_owned());
            } else if is_program && !is_value {
                return self.nested(|reader| reader.command(&words[index..], &context));
            }
        }
        let task = words
            .iter()
            .skip(1)
            .position(|word| word != "run")
            .map_or(&[][..], |at| &words[at + 1..]);
        let manifest = join(&context.directory, "pyproject.toml");
        let runs = task
            .split_first()
            .and_then(|(name, rest)| self.task(&manifest, name, rest, &context));
        runs.unwrap_or_else(|| self.not_understood(words))
    }

    fn python(&mut self, words: &[String], context: &Context) -> Vec<Run> {
        let Some(at) = words
            .iter()
            .position(|word| word == "-m" || word == "-c" || word.ends_with(".py"))
        else {
            return Vec::new();
        };
        let (rest, path) = (&words[at + 1..], join(&context.directory, &words[at]));
        let mut runs = match words[at].as_str() {
            "-c" if !rest.concat().contains("test") => Vec::new(),
            "-m" => self.nested(|reader| reader.command(rest, context)),
            _ if rest.first().is_some_and(|word| word == "test") => {
                vec![super::python::unittest(&rest[1..], context)]
            }
            _ if file_name(&path).starts_with("test") => {
                vec![super::python::unittest(&[words[at].clone()], context)]
            }
            _ => self
                .task(&path, "", rest, context)
                .filter(|runs| !runs.is_empty())
                .unwrap_or_else(|| self.not_understood(&words[at..])),
        };
        if words[..at].iter().any(|word| word.starts_with("-O")) {
            mute_all(&mut runs, "`-O` turns `assert` off");
        }
        runs
    }

    fn node(&mut self, words: &[String], context: &Context) -> Vec<Run> {
        let options = Options::new(words, "-r -e -p --require --import --loader --eval");
        match options.operands.first() {
            _ if options.has("--test") => vec![super::script::other(words, context)],
            Some(file) if file.contains("node_modules") => {
                let at = words.iter().position(|word| word == file).unwrap_or(0);
                self.nested(|reader| reader.command(&words[at..], context))
            }
            Some(file)
                if role(file) == Role::Test
                    && self.files.holds_tests(&join(&context.directory, file)) =>
            {
                vec![super::script::other(std::slice::from_ref(file), context)]
            }
            Some(_) => self.not_understood(&options.operands),
            None => Vec::new(),
        }
    }

    fn interpreter(&mut self, program: &str, words: &[String], context: &Context) -> Vec<Run> {
        let is_option = |(index, word): (usize, &String)| {
            word.starts_with('-') || (index > 0 && word == "pipefail")
        };
        let (flags, rest) = words.split_at(
            words
                .iter()
                .enumerate()
                .take_while(|word| is_option(*word))
                .count(),
        );
        let has = |letter| {
            flags
                .iter()
                .any(|flag| flag.starts_with('-') && flag.contains(letter))
        };
        let mut inner = context.child(&context.directory, rest.get(1..).unwrap_or_default());
        (inner.errexit, inner.pipefail) = (has('e'), has('o'));
        match rest.first() {
            Some(_) if program == "eval" => self.shell(&rest.join(" "), context),
            Some(script) if has('c') => self.shell(script, &inner),
            Some(path) => match self.text(&entered(&context.directory, path)) {
                Some(script) => self.shell(&script, &inner),
                None if path.ends_with("activate") => Vec::new(),
                None => self.not_understood(rest),
            },
            None => Vec::new(),
        }
    }

    fn executable(&mut self, words: &[String], context: &Context) -> Vec<Run> {
        let path = entered(&context.directory, &words[0]);
        let is_shell = |text: &str| {
            extension(&path) == "sh"
                || text
                    .lines()
                    .next()
                    .is_some_and(|line| line.starts_with("#!") && line.contains("sh"))
        };
        match self.text(&path) {
            Some(text) if is_shell(&text) => {
                self.script_file(&text, context.child(&context.directory, &words[1..]))
            }
            _ => self.not_understood(words),
        }
    }

    /// A script that is started by its `#!` line.
    pub fn script_file(&mut self, text: &str, mut context: Context) -> Vec<Run> {
        let first = text
            .lines()
            .next()
            .filter(|line| line.starts_with("#!"))
            .unwrap_or_default();
        context.errexit = first
            .split(' ')
            .any(|flag| flag.starts_with('-') && flag.contains('e'));
        self.shell(text, &context)
    }

    fn package_manager(&mut self, program: &str, words: &[String], context: &Context) -> Vec<Run> {
        let is_verb = |word: &String| is_among("run run-script workspaces foreach run-many", word);
        let is_valued = |word: &String| {
            is_among(
                "--prefix -C --cwd --dir --filter -F --scope -w --workspace workspace",
                word,
            )
        };
        let is_name = |at: &usize| {
            let word = &words[*at];
            !(word.starts_with('-')
                || is_verb(word)
                || is_valued(word)
                || (*at > 0 && is_valued(&words[at - 1])))
        };
        let Some(at) = (0..words.len()).find(is_name) else {
            return Vec::new();
        };
        let name = if words[at] == "t" { "test" } else { &words[at] };
        let own = Options::new(
            words.split(|word| word == "--").next().unwrap_or_default(),
            "--prefix -C --cwd --dir --filter -F --scope --workspace -w",
        );
        let directory = own
            .last("--prefix -C --cwd --dir")
            .map_or(context.directory.clone(), |place| {
                entered(&context.directory, place)
            });
        let is_spread = own
            .has("-r --recursive --workspaces -ws --filter -F --scope --workspace -w")
            || is_among("turbo lerna nx", program)
            || words[0].starts_with("workspace");
        if is_spread && name.contains("test") {
            // Each package's script is judged by itself.
            let mut run = Run::new(Runner::Script, &directory);
            for package in own
                .values("--filter -F --scope")
                .filter(|package| package.starts_with('!'))
            {
                run.without(&package[1..]);
            }
            let packages = own
                .values("--filter -F --scope --workspace -w")
                .filter(|package| !package.contains(['!', '*', UNKNOWN]));
            let packages: Vec<_> = packages.map(str::to_owned).collect();
            run.filters
                .extend((!packages.is_empty()).then_some(Filter::Only(packages)));
            return vec![run];
        }
        let rest = &words[at + 1..];
        let passed = match rest.iter().position(|word| word == "--") {
            Some(dashes) => &rest[dashes + 1..],
            None if program == "npm" => &[],
            None => rest,
        };
        match name {
            "exec" | "dlx" | "x" => self.wrapped(&words[at..], context),
            _ if !words[..at].iter().any(is_verb)
                && is_among(
                    "install i ci add audit publish pack config link cache",
                    name,
                ) =>
            {
                Vec::new()
            }
            _ => match self.task(&join(&directory, "package.json"), name, passed, context) {
                Some(runs) => runs,
                None if own.has("--if-present") => Vec::new(),
                None => self.nested(|reader| reader.command(&words[at..], context)),
            },
        }
    }

    /// `npm-run-all lint test:*`, and `concurrently "npm:test" "tsc"`.
    fn several(&mut self, words: &[String], context: &Context) -> Vec<Run> {
        let manifest = join(&context.directory, "package.json");
        let names = self.task_names(&manifest);
        let mut runs = Vec::new();
        for word in words.iter().filter(|word| !word.starts_with('-')) {
            if word.contains(' ') {
                runs.append(&mut self.shell(word, context));
            }
            for name in &names {
                if self.spend(1) && fits(word.trim_start_matches("npm:"), name) {
                    runs.extend(self.task(&manifest, name, &[], context).unwrap_or_default());
                }
            }
        }
        runs
    }
}
