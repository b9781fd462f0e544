//! JavaScript and TypeScript, with JSX.

use tree_sitter::Node;

use super::{
    Lower, children, fields, import, number, pair, quoted, sequence, signed, template, unescape,
};
use crate::term::{Kind, Term};

impl Lower<'_> {
    pub(super) fn script(&mut self, node: Node) -> Option<Term> {
        Some(match node.kind() {
            "program" | "statement_block" | "class_body" => self.whole(node, Kind::Block, ""),
            "expression_statement" => self.whole(node, Kind::Statement, ""),
            "sequence_expression"
            | "lexical_declaration"
            | "variable_declaration"
            | "using_declaration" => sequence(self.all(node)),
            "parenthesized_expression"
            | "as_expression"
            | "satisfies_expression"
            | "non_null_expression"
            | "else_clause"
            | "finally_clause"
            | "template_substitution"
            | "computed_property_name"
            | "instantiation_expression"
            | "jsx_expression" => self.first(node),
            "type_assertion" => self.optional(children(node).pop()),
            "labeled_statement" => self.field(node, "body"),
            "empty_statement"
            | "type_annotation"
            | "interface_declaration"
            | "ambient_declaration"
            | "jsx_closing_element" => Term::absent(),
            "number" => number(self.text(node)),
            "true" | "false" => Term::boolean(node.kind() == "true"),
            "null" => Term::nil(),
            "undefined" => Term::leaf(Kind::Nil, "undefined"),
            "string" => quoted(self.text(node)),
            "regex" => Term::leaf(Kind::Regex, self.field_text(node, "pattern")),
            "jsx_text" => Term::string(
                &self
                    .text(node)
                    .split_whitespace()
                    .collect::<Vec<_>>()
                    .join(" "),
            ),
            "template_string" => {
                let piece = |child: Node| match child.kind() {
                    "template_substitution" => Term::new(Kind::Await, "", vec![self.term(child)]),
                    _ => Term::string(&unescape(self.text(child))),
                };
                template(children(node).into_iter().map(piece).collect())
            }
            "array" | "array_pattern" | "arguments" | "formal_parameters" => {
                self.whole(node, Kind::List, "")
            }
            "object" | "object_pattern" => {
                let entries = children(node)
                    .into_iter()
                    .map(|entry| self.script_entry(entry))
                    .collect();
                self.make(node, Kind::Record, "", entries)
            }
            "spread_element" | "rest_pattern" => self.whole(node, Kind::Spread, ""),
            "assignment_pattern" | "object_assignment_pattern" => {
                self.script_default(node, "left", "right")
            }
            "required_parameter" | "optional_parameter" => {
                self.script_default(node, "pattern", "value")
            }
            "member_expression" => self.pick(
                node,
                Kind::Member,
                self.field_text(node, "property"),
                &["object"],
            ),
            "subscript_expression" => self.pick(node, Kind::Index, "", &["object", "index"]),
            "call_expression" => self.script_call(node),
            "new_expression" => self.call(node, "constructor"),
            "await_expression" => self.whole(node, Kind::Await, ""),
            "unary_expression" => match (
                self.field_text(node, "operator"),
                self.field(node, "argument"),
            ) {
                ("typeof", operand) => Term::apply("type", &operand),
                ("void", operand) => self.make(node, Kind::Statement, "", vec![operand]),
                (operator, operand) => signed(operator, operand),
            },
            "binary_expression" => match self.field_text(node, "operator") {
                "==" => Term::binary("~=", self.field(node, "left"), self.field(node, "right")),
                "!=" => Term::binary("~=", self.field(node, "left"), self.field(node, "right"))
                    .negated(),
                _ => self.binary(node),
            },
            "variable_declarator" => self.pick(node, Kind::Let, "", &["name", "value"]),
            "field_definition" => self.pick(node, Kind::Let, "", &["property", "value"]),
            "assignment_expression" => self.pick(node, Kind::Assign, "", &["left", "right"]),
            "augmented_assignment_expression" => {
                let (target, value) = (self.field(node, "left"), self.field(node, "right"));
                self.update(node, target, value)
            }
            "update_expression" => {
                let target = self.field(node, "argument");
                let operator = self.field_text(node, "operator").get(..1)?;
                let value = Term::binary(operator, target.clone(), Term::number(1.0));
                self.make(node, Kind::Assign, "", vec![target, value])
            }
            "function_declaration" | "generator_function_declaration" | "method_definition" => {
                self.script_function(node, self.field_text(node, "name"))
            }
            "arrow_function" | "function_expression" | "generator_function" => {
                self.script_function(node, "")
            }
            "class" | "class_declaration" | "abstract_class_declaration" => {
                let kids = vec![Term::absent(), self.field(node, "body")];
                self.make(node, Kind::Class, self.field_text(node, "name"), kids)
            }
            "if_statement" | "ternary_expression" => self.pick(
                node,
                Kind::If,
                "",
                &["condition", "consequence", "alternative"],
            ),
            "switch_statement" => self.script_switch(node)?,
            "for_in_statement" => {
                let mut iterable = self.field(node, "right");
                if self.field_text(node, "operator") == "in" {
                    iterable = Term::apply("keys", &iterable);
                }
                let kids = vec![self.field(node, "left"), iterable, self.field(node, "body")];
                self.make(node, Kind::For, "", kids)
            }
            "for_statement" => {
                let [start, condition, step, body] =
                    ["initializer", "condition", "increment", "body"]
                        .map(|field| self.field(node, field));
                let condition = if condition.kind == Kind::Statement {
                    condition.kid(0).clone()
                } else {
                    condition
                };
                self.counted(node, start, condition, step, body)
            }
            "while_statement" => self.pick(node, Kind::While, "", &["condition", "body"]),
            "try_statement" => {
                let mut kids = vec![
                    self.field(node, "body"),
                    Term::absent(),
                    self.field(node, "finalizer"),
                ];
                let handler = node.child_by_field_name("handler");
                kids.extend(handler.map(|handler| {
                    self.pick(handler, Kind::Handler, "", &["types", "parameter", "body"])
                }));
                self.make(node, Kind::Try, "", kids)
            }
            "return_statement" => self.whole(node, Kind::Return, ""),
            "break_statement" => self.make(node, Kind::Jump, "break", Vec::new()),
            "continue_statement" => self.make(node, Kind::Jump, "continue", Vec::new()),
            "throw_statement" => self.whole(node, Kind::Throw, ""),
            "import_statement" => self.script_import(node),
            "export_statement" => match node.child_by_field_name("value") {
                Some(value) => {
                    let kids = vec![Term::name("default"), self.term(value)];
                    self.make(node, Kind::Let, "", kids)
                }
                None if node.child_by_field_name("source").is_some() => {
                    import(&self.field(node, "source").text, "*", None)
                }
                None => self.field(node, "declaration"),
            },
            _ => return None,
        })
    }

    fn script_call(&mut self, node: Node) -> Term {
        let call = self.call(node, "function");
        // The types are all that `expectType<T>(x)` and its kin check.
        let name = call.last_name();
        let checks_types = name.contains("Type") || name.starts_with("assert");
        match node
            .child_by_field_name("type_arguments")
            .filter(|_| checks_types)
        {
            Some(types) => {
                let words = self
                    .text(types)
                    .split(|letter: char| !letter.is_alphanumeric());
                let types = Term::new(
                    Kind::Other,
                    "types",
                    words
                        .filter(|word| !word.is_empty())
                        .map(Term::string)
                        .collect(),
                );
                call.with_kids(call.kids.iter().cloned().chain([types]).collect())
            }
            None => call,
        }
    }

    fn script_entry(&mut self, entry: Node) -> Term {
        match entry.kind() {
            "pair" | "pair_pattern" => match entry.child_by_field_name("key") {
                Some(key) if key.kind() == "property_identifier" => {
                    let kids = vec![Term::string(self.text(key)), self.field(entry, "value")];
                    self.make(entry, Kind::Pair, "", kids)
                }
                _ => self.pick(entry, Kind::Pair, "", &["key", "value"]),
            },
            "method_definition" => pair(
                self.field_text(entry, "name"),
                self.script_function(entry, ""),
            ),
            _ => match self.term(entry) {
                spread if spread.kind == Kind::Spread => spread,
                shorthand => pair(&shorthand.text.clone(), shorthand),
            },
        }
    }

    fn script_default(&mut self, node: Node, pattern: &str, default: &str) -> Term {
        match (self.field(node, pattern), self.field(node, default)) {
            (name, default) if name.kind == Kind::Name && default.exists() => {
                Term::new(Kind::Named, &name.text, vec![default])
            }
            (pattern, _) => pattern,
        }
    }

    fn script_function(&mut self, node: Node, name: &str) -> Term {
        let parameters = match node.child_by_field_name("parameter") {
            Some(only) => Term::list(vec![self.term(only)]),
            None => self.field(node, "parameters"),
        };
        let mut body = self.field(node, "body");
        if !body.is(Kind::Block, "") {
            body = self.make(node, Kind::Return, "", vec![body]);
        }
        let is_async = self.text(node).starts_with("async");
        let marks = Term::list(Vec::from_iter(is_async.then(|| Term::name("async"))));
        self.make(node, Kind::Function, name, vec![parameters, body, marks])
    }

    fn script_switch(&mut self, node: Node) -> Option<Term> {
        let subject = self.field(node, "value");
        let (mut kids, mut otherwise) = (Vec::new(), None);
        for case in children(node.child_by_field_name("body")?) {
            let statements = fields(case, "body")
                .into_iter()
                .filter(|statement| statement.kind() != "break_statement");
            let body = statements.map(|statement| self.term(statement)).collect();
            let body = self.make(case, Kind::Block, "", body);
            match self.field(case, "value") {
                value if value.exists() => {
                    kids.extend([Term::binary("==", subject.clone(), value), body])
                }
                _ => otherwise = Some(body),
            }
        }
        kids.extend(otherwise);
        Some(self.make(node, Kind::If, "", kids))
    }

    fn script_import(&mut self, node: Node) -> Term {
        let module = self.field(node, "source");
        let clauses = children(node)
            .into_iter()
            .filter(|child| child.kind() == "import_clause");
        let mut imports = Vec::new();
        for part in clauses.flat_map(children) {
            match part.kind() {
                "identifier" => {
                    imports.push(import(&module.text, self.text(part), Some("default")))
                }
                "namespace_import" => {
                    imports.push(import(&module.text, &self.first(part).text, None))
                }
                _ => imports.extend(children(part).into_iter().map(|specifier| {
                    let name = self.field_text(specifier, "name");
                    let alias = specifier
                        .child_by_field_name("alias")
                        .map_or(name, |alias| self.text(alias));
                    import(&module.text, alias, Some(name))
                })),
            }
        }
        sequence(imports)
    }
}
