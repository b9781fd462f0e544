use tree_sitter::Node;

use super::{Lower, children, import, number, pair, quoted, sequence, signed, unescape};
use crate::term::{Kind, Term};

impl Lower<'_> {
    pub(super) fn rust(&mut self, node: Node) -> Option<Term> {
        Some(match node.kind() {
            "source_file" | "block" | "declaration_list" => self.rust_block(node),
            "expression_statement" => match self.first(node) {
                value if self.text(node).ends_with(';') => {
                    self.make(node, Kind::Statement, "", vec![value])
                }
                value => value,
            },
            "parenthesized_expression"
            | "unsafe_block"
            | "const_block"
            | "else_clause"
            | "type_cast_expression"
            | "generic_function"
            | "generic_type"
            | "generic_type_with_turbofish"
            | "ref_pattern"
            | "parameter" => self.first(node),
            "reference_pattern" | "captured_pattern" | "mut_pattern" => {
                self.optional(children(node).pop())
            }
            "self_parameter" => Term::name("self"),
            "empty_statement" | "label" => Term::absent(),
            "integer_literal" | "float_literal" => number(self.text(node)),
            "negative_literal" => signed("-", self.first(node)),
            "boolean_literal" => Term::boolean(self.text(node) == "true"),
            "char_literal" => quoted(self.text(node).trim_start_matches('b')),
            "string_literal" => {
                let text = self.text(node).trim_start_matches(['b', 'c']);
                Term::string(&unescape(text.get(1..text.len().saturating_sub(1))?))
            }
            "raw_string_literal" => {
                Term::string(node.named_child(0).map_or("", |content| self.text(content)))
            }
            "identifier" if self.text(node) == "None" => Term::nil(),
            "scoped_identifier" | "scoped_type_identifier" => {
                self.pick(node, Kind::Path, self.field_text(node, "name"), &["path"])
            }
            "array_expression" if node.child_by_field_name("length").is_some() => {
                self.whole(node, Kind::Other, "repeat")
            }
            "array_expression" | "tuple_expression" | "unit_expression" | "arguments"
            | "tuple_pattern" | "slice_pattern" | "closure_parameters" => self.rust_list(node),
            "struct_expression" => self.rust_struct(
                node.child_by_field_name("name")?,
                node.child_by_field_name("body")?,
            ),
            "struct_pattern" => self.rust_struct(node.child_by_field_name("type")?, node),
            "tuple_struct_pattern" => {
                let parts = self.rust_list(node);
                self.make(node, Kind::Call, "", parts.kids.to_vec())
            }
            "match_pattern" => match node
                .named_child(0)
                .filter(|_| !self.text(node).starts_with("_ "))
            {
                Some(pattern) => self.term(pattern),
                None => Term::name("_"),
            },
            "field_expression" => self.pick(
                node,
                Kind::Member,
                self.field_text(node, "field"),
                &["value"],
            ),
            "index_expression" => match self.all(node).as_slice() {
                [object, range] if range.kind == Kind::Call && range.last_name() == "range" => self
                    .make(
                        node,
                        Kind::Slice,
                        "",
                        vec![object.clone(), range.kid(1).clone(), range.kid(2).clone()],
                    ),
                kids => self.make(node, Kind::Index, "", kids.to_vec()),
            },
            "range_expression" => self.rust_range(node),
            "call_expression" => self.call(node, "function"),
            "await_expression" => self.whole(node, Kind::Await, ""),
            "try_expression" => {
                let unwrap = self.first(node).member("unwrap");
                self.make(node, Kind::Call, "", vec![unwrap])
            }
            "reference_expression" if self.text(node).starts_with("&mut ") => {
                self.pick(node, Kind::Unary, "&", &["value"])
            }
            "reference_expression" => self.field(node, "value"),
            "unary_expression" => match (self.text(node).get(..1)?, self.first(node)) {
                ("*", operand) => operand,
                (operator, operand) => signed(operator, operand),
            },
            "binary_expression" => self.binary(node),
            "let_condition" => Term::binary(
                "matches",
                self.field(node, "value"),
                self.field(node, "pattern"),
            ),
            "let_chain" => {
                let mut links = self.all(node);
                let last = links.pop()?;
                self.wrap(links, last, |_, link, rest| Term::binary("&&", link, rest))
            }
            "let_declaration" if node.child_by_field_name("alternative").is_some() => {
                let fits = Term::binary(
                    "matches",
                    self.field(node, "value"),
                    self.field(node, "pattern"),
                );
                let kids = vec![fits.negated(), self.field(node, "alternative")];
                self.make(node, Kind::If, "", kids)
            }
            "let_declaration" => {
                let mutable = if self.text(node).starts_with("let mut ") {
                    "mut"
                } else {
                    ""
                };
                self.pick(node, Kind::Let, mutable, &["pattern", "value"])
            }
            "const_item" | "static_item" => self.pick(node, Kind::Let, "item", &["name", "value"]),
            "assignment_expression" => self.pick(node, Kind::Assign, "", &["left", "right"]),
            "compound_assignment_expr" => {
                let (target, value) = (self.field(node, "left"), self.field(node, "right"));
                self.update(node, target, value)
            }
            "closure_expression" => {
                let body = self.pick(node, Kind::Return, "", &["body"]);
                let kids = vec![self.field(node, "parameters"), body, Term::list(Vec::new())];
                self.make(node, Kind::Function, "", kids)
            }
            "async_block" => self.whole(node, Kind::Block, "async"),
            "if_expression" => self.pick(
                node,
                Kind::If,
                "",
                &["condition", "consequence", "alternative"],
            ),
            "match_expression" => self.rust_match(node)?,
            "for_expression" => self.pick(node, Kind::For, "", &["pattern", "value", "body"]),
            "while_expression" | "loop_expression" => {
                self.pick(node, Kind::While, "", &["condition", "body"])
            }
            "return_expression" => self.whole(node, Kind::Return, ""),
            "break_expression" => self.make(node, Kind::Jump, "break", Vec::new()),
            "continue_expression" => self.make(node, Kind::Jump, "continue", Vec::new()),
            "use_declaration" => {
                let mut imports = Vec::new();
                self.rust_use(node.child_by_field_name("argument")?, "", &mut imports);
                sequence(imports)
            }
            "impl_item" | "trait_item" => {
                let kids = vec![
                    self.field(node, "trait"),
                    self.field(node, "body"),
                    Term::absent(),
                    self.field(node, "type"),
                ];
                self.make(node, Kind::Class, "", kids)
            }
            "struct_item" | "enum_item" | "type_item" => {
                if self.shared.in_test && node.kind() == "struct_item" {
                    self.shared
                        .structs
                        .insert(self.field_text(node, "name").to_owned(), Vec::new());
                }
                self.pick(node, Kind::Other, "type", &["name", "body"])
            }
            "macro_invocation" => self.macro_call(node)?,
            "macro_definition" => self.macro_definition(node),
            _ => return None,
        })
    }

    /// `_` is a token, not a node, but holds a place in a pattern.
    fn rust_list(&mut self, node: Node) -> Term {
        let is_item = |child: &Node| {
            (child.is_named() && !child.is_extra() && child.kind() != "attribute_item")
                || child.kind() == "_"
        };
        let items: Vec<_> = node.children(&mut node.walk()).filter(is_item).collect();
        let items = items.into_iter().map(|item| self.term(item)).collect();
        self.make(node, Kind::List, "", items)
    }

    fn rust_block(&mut self, node: Node) -> Term {
        let (mut statements, mut marks) = (Vec::new(), Vec::new());
        for child in children(node) {
            match child.kind() {
                "attribute_item" => marks.extend(self.attribute(child)),
                "inner_attribute_item" => {
                    for cfg in self
                        .attribute(child)
                        .into_iter()
                        .filter(|mark| mark.last_name() == "cfg")
                    {
                        let leave = self.make(child, Kind::Return, "", Vec::new());
                        statements.push(self.make(
                            child,
                            Kind::If,
                            "cfg",
                            vec![cfg.kid(1).negated(), leave],
                        ));
                    }
                }
                _ => statements.push(self.rust_item(child, std::mem::take(&mut marks))),
            }
        }
        self.make(node, Kind::Block, "", statements)
    }

    fn rust_item(&mut self, node: Node, mut marks: Vec<Term>) -> Term {
        let was_in_test = self.shared.in_test;
        let name = self.field_text(node, "name");
        let is_for_tests = |mark: &Term| mark.walk().any(|part| part.last_name().contains("test"));
        if marks.iter().any(is_for_tests) || (node.kind() == "mod_item" && name.contains("test")) {
            self.shared.in_test = true;
        }
        if self.shared.in_test {
            marks.push(Term::name("in tests"));
        }
        let item = match node.kind() {
            "function_item" => self.nested(|lower| lower.rust_function(node, marks)),
            "mod_item" => {
                let kids = vec![Term::absent(), self.field(node, "body"), Term::list(marks)];
                self.make(node, Kind::Namespace, name, kids)
            }
            _ => {
                let item = self.term(node);
                marks.retain(|mark| {
                    mark.last_name() == "cfg" && !matches!(item.kind, Kind::Import | Kind::Function)
                });
                self.wrap(marks, item, |lower, cfg, item| {
                    lower.make(node, Kind::If, "cfg", vec![cfg.kid(1).clone(), item])
                })
            }
        };
        self.shared.in_test = was_in_test;
        item
    }

    fn rust_function(&mut self, node: Node, mut marks: Vec<Term>) -> Term {
        let (mut parameters, mut attributes) = (Vec::new(), Vec::new());
        for child in node
            .child_by_field_name("parameters")
            .map(children)
            .unwrap_or_default()
        {
            if child.kind() == "attribute_item" {
                attributes.extend(self.attribute(child));
                continue;
            }
            let pattern = child.child_by_field_name("pattern").unwrap_or(child);
            let pattern = self.term(pattern);
            for values in attributes
                .drain(..)
                .filter(|mark| mark.last_name() == "values")
            {
                let rows = Term::list(values.arguments().to_vec());
                marks.push(Term::call(
                    Term::name("parametrize"),
                    [Term::string(&pattern.text), rows],
                ));
            }
            parameters.push(pattern);
        }
        if children(node).iter().any(|child| {
            child.kind() == "function_modifiers" && self.text(*child).contains("async")
        }) {
            marks.push(Term::name("async"));
        }
        let body = self.pick(node, Kind::Return, "", &["body"]);
        let kids = vec![Term::list(parameters), body, Term::list(marks)];
        self.make(node, Kind::Function, self.field_text(node, "name"), kids)
    }

    fn rust_struct(&mut self, name: Node, body: Node) -> Term {
        let mut entries = Vec::new();
        for entry in children(body).into_iter().filter(|entry| *entry != name) {
            let key = entry
                .child_by_field_name("field")
                .or(entry.child_by_field_name("name"));
            let value = entry
                .child_by_field_name("value")
                .or(entry.child_by_field_name("pattern"));
            let key = self.text(key.unwrap_or(entry));
            entries.push(match (entry.kind(), value) {
                ("base_field_initializer" | "remaining_field_pattern", _) => {
                    self.whole(entry, Kind::Spread, "")
                }
                (_, Some(value)) => pair(key, self.term(value)),
                (_, None) => pair(key, Term::name(key)),
            });
        }
        let name = self.text(name).rsplit("::").next().unwrap_or_default();
        self.make(
            body,
            Kind::Record,
            if self.shared.structs.contains_key(name) {
                ""
            } else {
                name
            },
            entries,
        )
    }

    fn rust_range(&mut self, node: Node) -> Term {
        let mut ends = vec![Term::number(0.0), Term::absent()];
        let mut operator = "";
        for child in node.children(&mut node.walk()) {
            match (child.is_named(), operator) {
                (false, _) => operator = child.kind(),
                (true, "") => ends[0] = self.term(child),
                (true, "..") => ends[1] = self.term(child),
                (true, _) => ends[1] = Term::binary("+", self.term(child), Term::number(1.0)),
            }
        }
        Term::call(Term::name("range"), ends)
    }

    fn rust_match(&mut self, node: Node) -> Option<Term> {
        let value = self.field(node, "value");
        let subject = Term::name("match subject");
        let arms = children(node.child_by_field_name("body")?);
        let mut kids = Vec::new();
        for (index, arm) in arms.iter().enumerate() {
            let Some(pattern) = arm.child_by_field_name("pattern") else {
                continue;
            };
            let mut fits = Term::binary("matches", subject.clone(), self.term(pattern));
            if let Some(condition) = pattern.child_by_field_name("condition") {
                fits = Term::binary("&&", fits, self.term(condition));
            }
            let body = self.field(*arm, "value");
            // A match is exhaustive, so its last arm needs no condition.
            match index + 1 == arms.len() {
                true => kids.push(sequence(vec![fits, body])),
                false => kids.extend([fits, body]),
            }
        }
        let statements = vec![
            self.make(node, Kind::Let, "", vec![subject, value]),
            self.make(node, Kind::If, "", kids),
        ];
        Some(self.make(node, Kind::Block, "", statements))
    }

    fn rust_use(&mut self, node: Node, prefix: &str, imports: &mut Vec<Term>) {
        let joined = |path: &str| {
            if prefix.is_empty() {
                path.to_owned()
            } else {
                format!("{prefix}::{path}")
            }
        };
        let (path, alias) = match node.kind() {
            "scoped_use_list" | "use_list" if prefix.len() < 200 => {
                let prefix = joined(self.field_text(node, "path"));
                for item in children(node.child_by_field_name("list").unwrap_or(node)) {
                    self.nested(|lower| {
                        lower.rust_use(item, &prefix, imports);
                        Term::absent()
                    });
                }
                return;
            }
            "use_as_clause" => (
                joined(self.field_text(node, "path")),
                Some(self.field_text(node, "alias")),
            ),
            _ => (joined(self.text(node)), None),
        };
        if let Some((module, name)) = path.trim_end_matches("::self").rsplit_once("::") {
            imports.push(import(
                module,
                alias.unwrap_or(name),
                (name != "*").then_some(name),
            ));
        }
    }
}
