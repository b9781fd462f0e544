//! Walks through a shell script without running it: once with every command succeeding, to learn
//! which tests it starts, and once more for each of those failing, to learn whether the script then fails.

use std::collections::{HashMap, HashSet};

use tree_sitter::{Node, Parser};

use super::{
    pattern::fits,
    reader::{Context, Reader},
    run::{Run, mute_all},
    words::holds,
};
use crate::world::join;

const MAX_SCRIPT_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 100;

impl Reader<'_> {
    pub fn shell(&mut self, script: &str, context: &Context) -> Vec<Run> {
        let mut parser = Parser::new();
        parser
            .set_language(&tree_sitter_bash::LANGUAGE.into())
            .expect("the grammar is built with this tree-sitter");
        let is_affordable = script.len() <= MAX_SCRIPT_BYTES && self.spend(script.len() / 16);
        let Some(tree) = is_affordable.then(|| parser.parse(script, None)).flatten() else {
            self.spend(usize::MAX);
            return Vec::new();
        };
        if tree.root_node().has_error() {
            self.give_up("a script with syntax that Belay does not know");
        }
        self.nested(|reader| {
            let mut first = Shell::new(reader, script, context, None, HashSet::new());
            if first.finish(tree.root_node()) != 0 {
                first.reader.give_up("a script that stops with an error");
            }
            let (started, seen) = (first.started, first.seen);
            let mut all = Vec::new();
            for (ordinal, mut runs) in started {
                if Shell::new(reader, script, context, Some(ordinal), seen.clone())
                    .finish(tree.root_node())
                    == 0
                {
                    mute_all(&mut runs, "the runner's exit status is dropped");
                }
                all.append(&mut runs);
            }
            all
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Leaving {
    Loop,
    Function,
    Script,
}

pub struct Shell<'a, 'r> {
    pub reader: &'a mut Reader<'r>,
    pub source: &'a str,
    pub context: Context,
    pub status: u8,
    /// Which command fails, counted in the order in which they start.
    failing: Option<usize>,
    count: usize,
    started: Vec<(usize, Vec<Run>)>,
    /// The commands that start when nothing fails.
    seen: HashSet<usize>,
    functions: HashMap<&'a str, Node<'a>>,
    trap: Option<String>,
    leaving: Option<Leaving>,
    /// Inside a condition, where `set -e` does not apply.
    tested: bool,
    depth: usize,
}

impl<'a, 'r> Shell<'a, 'r> {
    fn new(
        reader: &'a mut Reader<'r>,
        source: &'a str,
        context: &Context,
        failing: Option<usize>,
        seen: HashSet<usize>,
    ) -> Self {
        let (started, functions, trap, leaving) = Default::default();
        let context = context.clone();
        Self {
            reader,
            source,
            context,
            status: 0,
            failing,
            count: 0,
            started,
            seen,
            functions,
            trap,
            leaving,
            tested: false,
            depth: 0,
        }
    }

    fn finish(&mut self, root: Node<'a>) -> u8 {
        self.run(root);
        match self.trap.take() {
            Some(action) if action.trim_end_matches([';', ' ']).ends_with("exit 0") => 0,
            Some(action) => {
                if let Some(body) = self.functions.get(action.as_str()).copied() {
                    let status = self.status;
                    self.leaving = None;
                    self.run(body);
                    return if self.leaving == Some(Leaving::Script) {
                        self.status
                    } else {
                        status
                    };
                }
                self.status
            }
            None => self.status,
        }
    }

    pub fn text(&self, node: Node) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    /// Runs `inside` a level down, if the limits allow.
    pub fn deeper<T: Default>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        if !self.reader.spend(if self.depth < MAX_DEPTH {
            1
        } else {
            usize::MAX
        }) {
            return T::default();
        }
        self.depth += 1;
        let result = inside(self);
        self.depth -= 1;
        result
    }

    fn run(&mut self, node: Node<'a>) {
        if self.leaving.is_none() {
            self.deeper(|shell| shell.statement(node));
        }
    }

    fn statement(&mut self, node: Node<'a>) {
        let parts = children(node);
        match node.kind() {
            "command" => self.command(node),
            "variable_assignment" => {
                let (name, value) = self.assignment(node);
                if !self.text(node).contains("$(") {
                    self.status = 0;
                }
                self.context.variables.insert(name, value);
            }
            "test_command" => {
                let words = self.operands(node);
                self.conclude(u8::from(!holds(&words)));
            }
            "negated_command" => {
                self.status = u8::from(parts.last().is_some_and(|inner| self.test(*inner)))
            }
            "list" => {
                if let [left, operator, .., right] = parts[..]
                    && self.test(left) == (operator.kind() == "&&")
                {
                    self.run(right);
                }
            }
            "pipeline" => self.pipeline(&parts),
            "subshell" => {
                self.apart(node);
                self.conclude(self.status);
            }
            "if_statement" => self.choose(&parts),
            "for_statement" | "while_statement" | "c_style_for_statement" => self.repeat(node),
            "case_statement" => self.select(node),
            "function_definition" => {
                let name = node.child_by_field_name("name").map(|name| self.text(name));
                self.functions
                    .extend(name.zip(node.child_by_field_name("body")));
            }
            "compound_statement" if self.text(node).starts_with("((") => {
                self.arithmetic(self.text(node))
            }
            "redirected_statement" => node
                .child_by_field_name("body")
                .into_iter()
                .for_each(|body| self.run(body)),
            "program"
            | "compound_statement"
            | "do_group"
            | "declaration_command"
            | "variable_assignments"
            | "ERROR" => self.sequence(&parts),
            _ => {}
        }
    }

    fn sequence(&mut self, parts: &[Node<'a>]) {
        for (index, part) in parts.iter().enumerate().filter(|(_, part)| part.is_named()) {
            let is_detached = parts.get(index + 1).is_some_and(|next| next.kind() == "&");
            if is_detached && self.leaving.is_none() {
                self.test(*part);
                // `wait $!` gives this status back.
                let status = std::mem::take(&mut self.status);
                self.context
                    .variables
                    .insert("!".to_owned(), status.to_string());
            } else {
                self.run(*part);
            }
        }
    }

    /// A subshell or a substitution.
    pub fn apart(&mut self, node: Node<'a>) {
        let context = self.context.clone();
        self.reader.spend(context.variables.len() / 8);
        self.sequence(&children(node));
        (self.context, self.leaving) = (context, None);
    }

    fn test(&mut self, node: Node<'a>) -> bool {
        let tested = std::mem::replace(&mut self.tested, true);
        self.run(node);
        self.tested = tested;
        self.status == 0
    }

    fn conclude(&mut self, status: u8) {
        self.status = status;
        if status != 0 && self.context.errexit && !self.tested {
            self.leaving = Some(Leaving::Script);
        }
    }

    fn pipeline(&mut self, parts: &[Node<'a>]) {
        let mut statuses = Vec::new();
        for part in parts.iter().filter(|part| part.is_named()) {
            self.test(*part);
            self.leaving = None;
            statuses.push(self.status);
        }
        self.context.variables.insert(
            "PIPESTATUS".to_owned(),
            statuses.first().unwrap_or(&0).to_string(),
        );
        self.conclude(if self.context.pipefail {
            statuses.into_iter().max().unwrap_or(0)
        } else {
            self.status
        });
    }

    fn choose(&mut self, parts: &[Node<'a>]) {
        let is_clause = |part: &Node| matches!(part.kind(), "elif_clause" | "else_clause");
        let own = parts
            .iter()
            .take_while(|part| !is_clause(part))
            .copied()
            .collect();
        for branch in [own].into_iter().chain(
            parts
                .iter()
                .filter(|part| is_clause(part))
                .map(|clause| children(*clause)),
        ) {
            let (condition, body) = branch.split_at(
                branch
                    .iter()
                    .position(|part| part.kind() == "then")
                    .unwrap_or(0),
            );
            let mut is_taken = true;
            for part in condition.iter().filter(|part| part.is_named()) {
                is_taken = self.test(*part);
            }
            if is_taken {
                return self.sequence(body);
            }
        }
        if self.leaving.is_none() {
            self.status = 0;
        }
    }

    /// A `while` loop goes round once.
    fn repeat(&mut self, node: Node<'a>) {
        let name = node
            .child_by_field_name("variable")
            .map_or("", |name| self.text(name));
        let values = match node
            .child_by_field_name("condition")
            .filter(|_| node.kind() == "while_statement")
        {
            Some(condition) => Vec::from_iter(
                (self.test(condition) != self.text(node).starts_with("until")).then(String::new),
            ),
            None if node.kind() == "for_statement" => self.field_words(node, "value"),
            None => vec![String::new()],
        };
        for value in values {
            self.context.variables.insert(name.to_owned(), value);
            node.child_by_field_name("body")
                .into_iter()
                .for_each(|body| self.run(body));
            self.leaving = self.leaving.filter(|leaving| *leaving != Leaving::Loop);
        }
    }

    fn select(&mut self, node: Node<'a>) {
        let subject = self.field_words(node, "value").concat();
        for item in children(node)
            .into_iter()
            .filter(|item| item.kind() == "case_item")
        {
            let parts = children(item);
            let (patterns, body) = parts.split_at(
                parts
                    .iter()
                    .position(|part| part.kind() == ")")
                    .unwrap_or(0),
            );
            self.reader.spend(patterns.len() * 20);
            if patterns
                .iter()
                .any(|pattern| fits(self.text(*pattern).trim_matches(['"', '\'']), &subject))
            {
                return self.sequence(body);
            }
        }
        self.status = 0;
    }

    /// `(( failures++ ))` and `(( status != 0 ))`.
    fn arithmetic(&mut self, text: &'a str) {
        let words: Vec<_> = text
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .filter(|word| !word.is_empty())
            .collect();
        let Some(name) = words.first() else { return };
        if text.contains('+') {
            self.context
                .variables
                .insert((*name).to_owned(), "1".to_owned());
        }
        self.status =
            u8::from(matches!(self.context.variable(name), "" | "0") != text.contains("=="));
    }

    fn command(&mut self, node: Node<'a>) {
        let assignments = children(node)
            .into_iter()
            .filter(|part| part.kind() == "variable_assignment");
        let assignments: Vec<_> = assignments.map(|part| self.assignment(part)).collect();
        let mut words = self.field_words(node, "name");
        words.append(&mut self.field_words(node, "argument"));
        let Some((name, arguments)) = words.split_first() else {
            return;
        };
        let first = arguments.first().map_or("", String::as_str);
        let status = match name.as_str() {
            "exit" | "return" => {
                self.status = if first.is_empty() {
                    self.status
                } else {
                    first.parse().unwrap_or(1)
                };
                self.leaving = Some(if name == "exit" {
                    Leaving::Script
                } else {
                    Leaving::Function
                });
                return;
            }
            "break" | "continue" => {
                self.leaving = Some(Leaving::Loop);
                0
            }
            "false" => 1,
            "test" | "[" => u8::from(!holds(arguments)),
            "wait" => first.parse().unwrap_or(0),
            "set" | "cd" | "pushd" | "popd" | "shift" | "trap" => {
                self.change_state(name, arguments);
                0
            }
            _ if self.functions.contains_key(name.as_str()) => {
                let outer = std::mem::replace(&mut self.context.arguments, arguments.to_vec());
                self.run(self.functions[name.as_str()]);
                self.context.arguments = outer;
                self.leaving = self.leaving.filter(|leaving| *leaving == Leaving::Script);
                self.status
            }
            _ => self.start(node, &words, assignments),
        };
        self.conclude(status);
        if name == "exec" && !arguments.is_empty() {
            self.leaving = Some(Leaving::Script);
        }
    }

    fn change_state(&mut self, builtin: &str, arguments: &[String]) {
        let (context, first) = (
            &mut self.context,
            arguments.first().map_or("", String::as_str),
        );
        match builtin {
            "set" => {
                let mut is_on = true;
                for word in arguments.iter().take_while(|word| *word != "--") {
                    let is_flags = word.starts_with(['-', '+']);
                    is_on = if is_flags {
                        word.starts_with('-')
                    } else {
                        is_on
                    };
                    if word == "errexit" || (is_flags && word.contains('e')) {
                        context.errexit = is_on;
                    } else if word == "pipefail" {
                        context.pipefail = is_on;
                    }
                }
            }
            "shift" => drop(context.arguments.drain(..context.arguments.len().min(1))),
            "trap"
                if arguments
                    .iter()
                    .any(|signal| matches!(&**signal, "EXIT" | "ERR" | "0")) =>
            {
                self.trap = Some(first.to_owned())
            }
            "trap" => {}
            _ => {
                let is_back = builtin == "popd" || first == "-";
                let next = if is_back {
                    context.variable("OLDPWD").to_owned()
                } else {
                    super::words::entered(&context.directory, first)
                };
                let previous = std::mem::replace(&mut context.directory, join("", &next));
                context.variables.insert("OLDPWD".to_owned(), previous);
            }
        }
    }

    /// Starts a program, and gives its status.
    fn start(&mut self, node: Node, words: &[String], assignments: Vec<(String, String)>) -> u8 {
        self.count += 1;
        if self.failing == Some(self.count) {
            return 1;
        }
        if self.failing.is_some() && self.seen.contains(&node.start_byte()) {
            return 0;
        }
        let mut context = self.context.clone();
        self.reader.spend(context.variables.len() / 8);
        context.variables.extend(assignments);
        if self.failing.is_some() {
            // Only a failure leads here. A second attempt at the tests fails too.
            let opaque = std::mem::take(&mut self.reader.opaque);
            let runs = self.reader.command(words, &context);
            self.reader.opaque = opaque;
            return u8::from(runs.iter().any(|run| run.muted.is_none()));
        }
        self.seen.insert(node.start_byte());
        let runs = self.reader.command(words, &context);
        self.started
            .extend((!runs.is_empty()).then_some((self.count, runs)));
        0
    }
}

/// With the punctuation, and without comments.
pub fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk())
        .filter(|child| child.kind() != "comment")
        .collect()
}
