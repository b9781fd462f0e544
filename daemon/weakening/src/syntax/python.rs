use tree_sitter::Node;

use super::{Lower, children, fields, import, number, sequence, signed, template, unescape};
use crate::term::{Kind, Term};

impl Lower<'_> {
    pub(super) fn python(&mut self, node: Node) -> Option<Term> {
        Some(match node.kind() {
            "module" | "block" => self.whole(node, Kind::Block, "flat"),
            "expression_statement" => match self.first(node) {
                first if first.kind == Kind::Assign => first,
                first if first.kind == Kind::Text => Term::absent(),
                first => self.make(node, Kind::Statement, "", vec![first]),
            },
            "pass_statement" => Term::absent(),
            "parenthesized_expression"
            | "as_pattern_target"
            | "decorator"
            | "finally_clause"
            | "case_pattern" => self.first(node),
            "else_clause" => self.field(node, "body"),
            "integer" | "float" => number(self.text(node)),
            "true" | "false" => Term::boolean(node.kind() == "true"),
            "none" => Term::nil(),
            "string" => self.python_string(node),
            "concatenated_string" => template(self.all(node)),
            "list" | "tuple" | "set" | "expression_list" | "pattern_list" | "tuple_pattern"
            | "list_pattern" | "argument_list" | "parameters" | "lambda_parameters" => {
                self.whole(node, Kind::List, "")
            }
            "dictionary" => self.whole(node, Kind::Record, ""),
            "pair" => self.pick(node, Kind::Pair, "", &["key", "value"]),
            "list_splat" | "list_splat_pattern" => self.whole(node, Kind::Spread, ""),
            "dictionary_splat" | "dictionary_splat_pattern" => self.whole(node, Kind::Spread, "**"),
            "typed_parameter" => self.first(node),
            "keyword_argument" | "default_parameter" | "typed_default_parameter" => {
                self.pick(node, Kind::Named, self.field_text(node, "name"), &["value"])
            }
            "attribute" => self.pick(
                node,
                Kind::Member,
                self.field_text(node, "attribute"),
                &["object"],
            ),
            "subscript" => self.python_subscript(node)?,
            "call" => self.call(node, "function"),
            "await" => self.whole(node, Kind::Await, ""),
            "not_operator" => self.field(node, "argument").negated(),
            "unary_operator" => signed(
                self.field_text(node, "operator"),
                self.field(node, "argument"),
            ),
            "binary_operator" | "boolean_operator" => self.binary(node),
            "comparison_operator" => self.python_comparison(node),
            "conditional_expression" => {
                let [then, condition, otherwise] = self.all(node).try_into().ok()?;
                self.make(node, Kind::If, "", vec![condition, then, otherwise])
            }
            "assignment" => self.pick(node, Kind::Assign, "", &["left", "right"]),
            "named_expression" => self.pick(node, Kind::Assign, "", &["name", "value"]),
            "augmented_assignment" => {
                let (target, value) = (self.field(node, "left"), self.field(node, "right"));
                self.update(node, target, value)
            }
            "list_comprehension" | "set_comprehension" | "generator_expression" => {
                self.python_comprehension(node)
            }
            "lambda" => {
                let body = self.pick(node, Kind::Return, "", &["body"]);
                let parameters = self.field(node, "parameters");
                self.make(
                    node,
                    Kind::Function,
                    "",
                    vec![parameters, body, Term::list(Vec::new())],
                )
            }
            "function_definition" | "class_definition" => self.python_definition(node, Vec::new()),
            "decorated_definition" => {
                let decorators = children(node)
                    .into_iter()
                    .filter(|child| child.kind() == "decorator");
                let marks = decorators.map(|decorator| self.term(decorator)).collect();
                self.python_definition(node.child_by_field_name("definition")?, marks)
            }
            "if_statement" => {
                let mut kids = vec![
                    self.field(node, "condition"),
                    self.field(node, "consequence"),
                ];
                for clause in fields(node, "alternative") {
                    match clause.kind() {
                        "elif_clause" => kids.extend([
                            self.field(clause, "condition"),
                            self.field(clause, "consequence"),
                        ]),
                        _ => kids.push(self.term(clause)),
                    }
                }
                self.make(node, Kind::If, "", kids)
            }
            "match_statement" => {
                let subject = self.field(node, "subject");
                let mut kids = Vec::new();
                for case in children(node.child_by_field_name("body")?) {
                    let pattern = self.first(case);
                    let condition = Term::binary("==", subject.clone(), pattern.clone());
                    kids.push(if pattern.exists() {
                        condition
                    } else {
                        Term::boolean(true)
                    });
                    kids.push(self.field(case, "consequence"));
                }
                self.make(node, Kind::If, "", kids)
            }
            "for_statement" => {
                let repeat = self.pick(node, Kind::For, "", &["left", "right", "body"]);
                sequence(vec![repeat, self.field(node, "alternative")])
            }
            "while_statement" => self.pick(node, Kind::While, "", &["condition", "body"]),
            "try_statement" => self.python_try(node),
            "with_statement" => {
                let clause = *children(node).first()?;
                let body = self.field(node, "body");
                self.wrap(children(clause), body, |lower, item, body| {
                    let (manager, pattern) = lower.python_alias(item.child_by_field_name("value"));
                    lower.make(item, Kind::With, "", vec![manager, pattern, body])
                })
            }
            "return_statement" => self.whole(node, Kind::Return, ""),
            "yield" => self.whole(node, Kind::Other, "yield"),
            "break_statement" | "continue_statement" => {
                self.make(node, Kind::Jump, self.text(node), Vec::new())
            }
            "raise_statement" => self.whole(node, Kind::Throw, ""),
            "assert_statement" => {
                let condition = self.first(node);
                self.make(node, Kind::Assert, "", vec![condition])
            }
            "import_statement" | "import_from_statement" => self.python_import(node),
            _ => return None,
        })
    }

    fn python_string(&mut self, node: Node) -> Term {
        let mut is_raw = false;
        let mut pieces = Vec::new();
        for child in children(node) {
            match child.kind() {
                "string_start" => is_raw = self.text(child).contains(['r', 'R']),
                "string_content" if is_raw => pieces.push(Term::string(self.text(child))),
                "string_content" => pieces.push(Term::string(&unescape(self.text(child)))),
                "interpolation" => pieces.push(self.field(child, "expression")),
                _ => {}
            }
        }
        template(pieces)
    }

    fn python_subscript(&mut self, node: Node) -> Option<Term> {
        let index = node.child_by_field_name("subscript")?;
        if index.kind() != "slice" {
            return Some(self.whole(node, Kind::Index, ""));
        }
        let mut kids = vec![self.field(node, "value"), Term::absent()];
        for child in index.children(&mut index.walk()) {
            match child.is_named() {
                true => *kids.last_mut()? = self.term(child),
                false => kids.push(Term::absent()),
            }
        }
        Some(self.make(node, Kind::Slice, "", kids))
    }

    fn python_comparison(&mut self, node: Node) -> Term {
        let operands = self.all(node);
        let mut cursor = node.walk();
        let operators = node
            .children_by_field_name("operators", &mut cursor)
            .map(|operator| operator.kind());
        let compare = |(operator, sides): (&str, &[Term])| match (operator, sides[1].kind) {
            // `x == True` is what linters ask to have written as `x`, while `x is True` says more.
            ("==", Kind::Bool) => {
                Term::binary("==", Term::apply("bool", &sides[0]), sides[1].clone())
            }
            _ => Term::binary(operator, sides[0].clone(), sides[1].clone()),
        };
        let mut links: Vec<_> = operators.zip(operands.windows(2)).map(compare).collect();
        let last = links.pop().unwrap_or_else(Term::absent);
        self.wrap(links, last, |_, link, rest| Term::binary("&&", link, rest))
    }

    fn python_comprehension(&mut self, node: Node) -> Term {
        let body = self.field(node, "body");
        let clauses = children(node).into_iter().skip(1).collect();
        self.wrap(clauses, body, |lower, clause, body| match clause.kind() {
            "for_in_clause" => {
                let kids = vec![
                    lower.field(clause, "left"),
                    lower.field(clause, "right"),
                    body,
                ];
                lower.make(clause, Kind::For, "collect", kids)
            }
            _ => Term::new(Kind::If, "", vec![lower.first(clause), body]),
        })
    }

    fn python_definition(&mut self, node: Node, mut marks: Vec<Term>) -> Term {
        if self.text(node).starts_with("async") {
            marks.push(Term::name("async"));
        }
        let (kind, head) = match node.kind() {
            "class_definition" => (Kind::Class, self.field(node, "superclasses")),
            _ => (Kind::Function, self.field(node, "parameters")),
        };
        let is_parameter = |term: &&Term| !matches!(&*term.text, "*" | "/");
        let head = Term::list(head.kids.iter().filter(is_parameter).cloned().collect());
        let kids = vec![head, self.field(node, "body"), Term::list(marks)];
        self.make(node, kind, self.field_text(node, "name"), kids)
    }

    /// `value as pattern`
    fn python_alias(&mut self, node: Option<Node>) -> (Term, Term) {
        match node {
            Some(node) if node.kind() == "as_pattern" => {
                (self.first(node), self.python_target(node))
            }
            _ => (self.optional(node), Term::absent()),
        }
    }

    fn python_target(&mut self, node: Node) -> Term {
        match node.child_by_field_name("alias") {
            Some(alias) if alias.named_child_count() == 0 => Term::name(self.text(alias)),
            alias => self.optional(alias),
        }
    }

    fn python_try(&mut self, node: Node) -> Term {
        let mut kids = vec![self.field(node, "body"), Term::absent(), Term::absent()];
        for clause in children(node) {
            match clause.kind() {
                "else_clause" => kids[1] = self.term(clause),
                "finally_clause" => kids[2] = self.term(clause),
                "except_clause" => {
                    let (types, mut pattern) =
                        self.python_alias(clause.child_by_field_name("value"));
                    if !pattern.exists() {
                        pattern = self.python_target(clause);
                    }
                    let body = self.optional(children(clause).pop());
                    kids.push(self.make(clause, Kind::Handler, "", vec![types, pattern, body]));
                }
                _ => {}
            }
        }
        self.make(node, Kind::Try, "", kids)
    }

    fn python_import(&mut self, node: Node) -> Term {
        let module = self.field_text(node, "module_name");
        let mut imports = Vec::new();
        for name in fields(node, "name") {
            let (imported, alias) = match name.kind() {
                "aliased_import" => (
                    self.field_text(name, "name"),
                    Some(self.field_text(name, "alias")),
                ),
                _ => (self.text(name), None),
            };
            let package = imported.split('.').next().unwrap_or(imported);
            imports.push(match (module, alias) {
                ("", Some(alias)) => import(imported, alias, None),
                ("", None) => import(package, package, None),
                _ => import(module, alias.unwrap_or(imported), Some(imported)),
            });
        }
        if imports.is_empty() {
            imports.push(import(module, "*", None));
        }
        sequence(imports)
    }
}
