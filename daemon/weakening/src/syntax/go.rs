use tree_sitter::Node;

use super::{Lower, any_of, children, fields, import, number, pair, quoted, sequence, signed};
use crate::{
    model::CONTEXT,
    term::{Kind, Term},
};

impl Lower<'_> {
    pub(super) fn go(&mut self, node: Node) -> Option<Term> {
        Some(match node.kind() {
            "source_file" => {
                // A type may be declared below the table that uses it.
                let declarations = children(node)
                    .into_iter()
                    .filter(|child| child.kind() == "type_declaration");
                declarations.for_each(|declaration| drop(self.term(declaration)));
                self.whole(node, Kind::Block, "")
            }
            "block" => {
                let statements = self.go_statements(node);
                self.make(node, Kind::Block, "", statements)
            }
            "expression_statement" => self.whole(node, Kind::Statement, ""),
            "defer_statement" => self.whole(node, Kind::Statement, "defer"),
            "go_statement" => self.whole(node, Kind::Statement, "go"),
            "import_declaration" | "import_spec_list" | "var_declaration" | "var_spec_list"
            | "const_declaration" | "type_declaration" => sequence(self.all(node)),
            "parenthesized_expression" | "literal_element" | "pointer_type" => self.first(node),
            "type_conversion_expression" => self.field(node, "operand"),
            "labeled_statement" => self.optional(children(node).pop()),
            "package_clause" => Term::absent(),
            "int_literal" | "float_literal" => match self.text(node).strip_prefix('0') {
                Some(octal) if octal.parse::<u64>().is_ok() => number(&format!("0o{octal}")),
                _ => number(self.text(node)),
            },
            "true" | "false" => Term::boolean(node.kind() == "true"),
            "nil" => Term::nil(),
            "interpreted_string_literal" | "rune_literal" => quoted(self.text(node)),
            "raw_string_literal" => Term::string(self.text(node).trim_matches('`')),
            "expression_list" if children(node).len() == 1 => self.first(node),
            "expression_list" | "argument_list" => self.whole(node, Kind::List, ""),
            "variadic_argument" => self.whole(node, Kind::Spread, ""),
            "composite_literal" => self.go_literal(
                node.child_by_field_name("body")?,
                node.child_by_field_name("type"),
            ),
            "literal_value" => self.go_literal(node, None),
            "selector_expression" => self.pick(
                node,
                Kind::Member,
                self.field_text(node, "field"),
                &["operand"],
            ),
            "index_expression" => self.pick(node, Kind::Index, "", &["operand", "index"]),
            "slice_expression" => self.pick(node, Kind::Slice, "", &["operand", "start", "end"]),
            "call_expression" => self.call(node, "function"),
            "unary_expression" => match (
                self.field_text(node, "operator"),
                self.field(node, "operand"),
            ) {
                ("*", operand) => operand,
                (operator, operand) => signed(operator, operand),
            },
            "binary_expression" => self.binary(node),
            "short_var_declaration" | "receive_statement" => {
                self.pick(node, Kind::Let, "", &["left", "right"])
            }
            "var_spec" | "const_spec" => {
                let mut names: Vec<_> = fields(node, "name")
                    .into_iter()
                    .map(|name| self.term(name))
                    .collect();
                let pattern = if names.len() == 1 {
                    names.remove(0)
                } else {
                    Term::list(names)
                };
                let kids = vec![pattern, self.field(node, "value")];
                self.make(node, Kind::Let, "", kids)
            }
            "assignment_statement" if self.field_text(node, "operator") == "=" => {
                self.pick(node, Kind::Assign, "", &["left", "right"])
            }
            "assignment_statement" => {
                let (target, value) = (self.field(node, "left"), self.field(node, "right"));
                self.update(node, target, value)
            }
            "inc_statement" | "dec_statement" => {
                let target = self.first(node);
                let operator = if node.kind() == "inc_statement" {
                    "+"
                } else {
                    "-"
                };
                let value = Term::binary(operator, target.clone(), Term::number(1.0));
                self.make(node, Kind::Assign, "", vec![target, value])
            }
            "type_spec" => {
                let name = self.field_text(node, "name");
                let declared = node
                    .child_by_field_name("type")
                    .filter(|it| it.kind() == "struct_type");
                if let Some(fields) = declared.and_then(|declared| self.go_fields(declared)) {
                    self.shared.structs.insert(name.to_owned(), fields);
                }
                let members = self.field(node, "type");
                self.make(node, Kind::Other, "type", vec![Term::name(name), members])
            }
            "function_declaration" | "method_declaration" | "func_literal" => {
                self.go_function(node)
            }
            "if_statement" => {
                let choice = self.pick(
                    node,
                    Kind::If,
                    "",
                    &["condition", "consequence", "alternative"],
                );
                self.go_initialised(node, choice)
            }
            "expression_switch_statement" | "type_switch_statement" | "select_statement" => {
                self.go_switch(node)
            }
            "for_statement" => self.go_for(node)?,
            "return_statement" => self.whole(node, Kind::Return, ""),
            "break_statement" => self.make(node, Kind::Jump, "break", Vec::new()),
            "continue_statement" => self.make(node, Kind::Jump, "continue", Vec::new()),
            "goto_statement" => self.make(node, Kind::Return, "", Vec::new()),
            "import_spec" => {
                let path = self.field(node, "path");
                let is_version = |part: &&str| {
                    part.strip_prefix('v')
                        .is_some_and(|n| n.parse::<u32>().is_ok())
                };
                let package = path
                    .text
                    .rsplit('/')
                    .find(|part| !is_version(part))
                    .unwrap_or_default();
                match self.field_text(node, "name") {
                    "" => import(&path.text, package, None),
                    "." => import(&path.text, "*", None),
                    alias => import(&path.text, alias, None),
                }
            }
            _ => return None,
        })
    }

    fn go_statements(&mut self, node: Node) -> Vec<Term> {
        let list = children(node)
            .into_iter()
            .find(|child| child.kind() == "statement_list");
        list.map(|list| self.all(list)).unwrap_or_default()
    }

    fn go_initialised(&mut self, node: Node, statement: Term) -> Term {
        match self.field(node, "initializer") {
            start if start.exists() => self.make(node, Kind::Block, "", vec![start, statement]),
            _ => statement,
        }
    }

    /// The fields of a struct that the tests declare.
    fn go_fields(&self, declared: Node) -> Option<Vec<String>> {
        if declared.kind() != "struct_type" {
            return self
                .shared
                .structs
                .get(self.text(declared).trim_start_matches('*'))
                .cloned();
        }
        let names = children(declared)
            .into_iter()
            .flat_map(children)
            .flat_map(|field| fields(field, "name"));
        Some(
            names
                .take(64)
                .map(|name| self.text(name).to_owned())
                .collect(),
        )
    }

    fn go_literal(&mut self, body: Node, declared: Option<Node>) -> Term {
        let is_map = declared.is_some_and(|it| it.kind() == "map_type");
        let inner = declared
            .and_then(|it| it.child_by_field_name(if is_map { "value" } else { "element" }));
        let names = declared.and_then(|declared| self.go_fields(declared));
        let mut items = Vec::new();
        for (index, element) in children(body).into_iter().enumerate() {
            let value = element.child_by_field_name("value").unwrap_or(element);
            let value = match value
                .named_child(0)
                .filter(|value| value.kind() == "literal_value")
            {
                Some(literal) => self.nested(|lower| lower.go_literal(literal, inner)),
                None => self.term(value),
            };
            items.push(
                match (
                    element.child_by_field_name("key"),
                    names.as_ref().and_then(|names| names.get(index)),
                ) {
                    (Some(key), _) if is_map => {
                        Term::new(Kind::Pair, "", vec![self.term(key), value])
                    }
                    (Some(key), _) => pair(self.text(key).trim_matches('"'), value),
                    (None, Some(name)) => pair(name, value),
                    (None, None) => value,
                },
            );
        }
        match declared {
            _ if is_map || names.is_some() => self.make(body, Kind::Record, "", items),
            Some(declared) if inner.is_none() => {
                let name = self.text(declared).rsplit('.').next().unwrap_or_default();
                self.make(body, Kind::Record, name, items)
            }
            None if items.iter().any(|item| item.kind == Kind::Pair) => {
                self.make(body, Kind::Record, "", items)
            }
            _ => self.make(body, Kind::List, "", items),
        }
    }

    fn go_parameters(&mut self, list: Option<Node>) -> Vec<Term> {
        let mut parameters = Vec::new();
        for declaration in list.map(children).unwrap_or_default() {
            let declared = self.field_text(declaration, "type");
            let is_context = matches!(
                declared.trim_start_matches('*'),
                "testing.T" | "testing.TB" | "testing.F" | "testing.B"
            );
            let mut names: Vec<_> = fields(declaration, "name")
                .into_iter()
                .map(|name| self.text(name))
                .collect();
            if names.is_empty() {
                names.push("_");
            }
            parameters.extend(names.into_iter().map(|name| match declaration.kind() {
                "variadic_parameter_declaration" => {
                    Term::new(Kind::Spread, "", vec![Term::name(name)])
                }
                _ if is_context => Term::new(Kind::Named, name, vec![Term::name(CONTEXT)]),
                _ => Term::name(name),
            }));
        }
        parameters
    }

    fn go_function(&mut self, node: Node) -> Term {
        let name = self.field_text(node, "name");
        let mut parameters = self.go_parameters(node.child_by_field_name("receiver"));
        let marks = Vec::from_iter((!parameters.is_empty()).then(|| Term::name("method")));
        parameters.extend(self.go_parameters(node.child_by_field_name("parameters")));
        let mut body = self.field(node, "body");
        // An example's assertion is its last comment.
        let output = ["// Output:", "// Unordered output:"]
            .iter()
            .filter(|_| name.starts_with("Example"));
        if let Some((code, output)) = output
            .filter_map(|marker| self.text(node).rsplit_once(marker))
            .next()
        {
            let words: Vec<_> = output
                .split_whitespace()
                .filter(|word| !matches!(*word, "//" | "}"))
                .collect();
            let printed = Term::binary("==", Term::name("output"), Term::string(&words.join(" ")));
            let line = self.line(node) + code.matches('\n').count() as u32;
            body = sequence(vec![body, Term::at(line, Kind::Assert, "", vec![printed])]);
        }
        self.make(
            node,
            Kind::Function,
            name,
            vec![Term::list(parameters), body, Term::list(marks)],
        )
    }

    fn go_switch(&mut self, node: Node) -> Term {
        let subject = self.field(node, "value");
        let (mut kids, mut otherwise) = (Vec::new(), None);
        for case in children(node)
            .into_iter()
            .filter(|child| child.kind().ends_with("_case"))
        {
            let mut body = self.go_statements(case);
            body.retain(|statement| !statement.is(Kind::Jump, "break"));
            let condition = match case.kind() {
                "default_case" => {
                    otherwise = Some(self.make(case, Kind::Block, "", body));
                    continue;
                }
                "communication_case" => {
                    let exchange = self.field(case, "communication");
                    body.insert(0, exchange.clone());
                    Term::new(Kind::Other, "ready", vec![exchange.kid(1).clone()])
                }
                "type_case" => {
                    Term::binary("instanceof", subject.clone(), self.field(case, "type"))
                }
                _ => {
                    let values = case
                        .child_by_field_name("value")
                        .map(|list| self.all(list))
                        .unwrap_or_default();
                    let compare = |value| {
                        if subject.exists() {
                            Term::binary("==", subject.clone(), value)
                        } else {
                            value
                        }
                    };
                    any_of(values.into_iter().map(compare).collect())
                }
            };
            kids.extend([condition, self.make(case, Kind::Block, "", body)]);
        }
        kids.extend(otherwise);
        let choice = self.make(node, Kind::If, "", kids);
        self.go_initialised(node, choice)
    }

    fn go_for(&mut self, node: Node) -> Option<Term> {
        let head = *children(node).first()?;
        let body = self.field(node, "body");
        Some(match head.kind() {
            "range_clause" => {
                let pattern = match self.field(head, "left") {
                    both if both.kind == Kind::List => both,
                    key => Term::list(vec![key]),
                };
                let entries = Term::apply("enumerate", &self.field(head, "right"));
                self.make(node, Kind::For, "", vec![pattern, entries, body])
            }
            "for_clause" => {
                let [start, condition, step] =
                    ["initializer", "condition", "update"].map(|field| self.field(head, field));
                self.counted(node, start, condition, step, body)
            }
            "block" => self.make(node, Kind::While, "", vec![Term::absent(), body]),
            _ => {
                let kids = vec![self.term(head), body];
                self.make(node, Kind::While, "", kids)
            }
        })
    }
}
