//! The runs of a parametrised test.

use super::listed;
use crate::{
    model::{Condition, State},
    run::{Flow, Machine},
    term::{Kind, Term, keyword},
};

/// The values of some parameters for one run of a test, and the marks of that run.
#[derive(Clone, Default)]
pub(super) struct Row {
    pub(super) values: Vec<(String, Term)>,
    pub(super) marks: Vec<(Term, u32)>,
}

impl Machine<'_> {
    /// Every row so far with every row of one more table.
    pub(super) fn multiply(
        &mut self,
        rows: &[Row],
        names: &Term,
        table: &Term,
        line: u32,
    ) -> Vec<Row> {
        let names: Vec<_> = listed(names)
            .iter()
            .flat_map(|names| {
                names
                    .text
                    .split(',')
                    .map(|name| name.trim().to_owned())
                    .collect::<Vec<_>>()
            })
            .filter(|name| !name.is_empty())
            .collect();
        let any = || vec![Term::unknown("each", vec![table.clone()])];
        let mut items = self
            .rows(table)
            .filter(|items| items.len() * rows.len() <= 5000)
            .unwrap_or_else(any);
        if items.is_empty() {
            self.disable(State::Unreachable, line);
            items = any();
        } else if table.kind == Kind::Slice {
            self.guard(table, Condition::Branch, Flow::Skip, (0, line));
        }
        let mut product = Vec::new();
        for (row, item) in rows
            .iter()
            .flat_map(|row| items.iter().map(move |item| (row, item)))
        {
            let (mut row, mut item) = (row.clone(), item.clone());
            if item.kind == Kind::Call && item.last_name() == "param" {
                row.marks.extend(
                    keyword(item.arguments(), "marks")
                        .into_iter()
                        .flat_map(listed)
                        .map(|mark| (mark, line.max(item.line))),
                );
                let values = item
                    .arguments()
                    .iter()
                    .filter(|value| value.kind != Kind::Named)
                    .cloned()
                    .collect();
                item = if names.len() == 1 {
                    item.kid(1).clone()
                } else {
                    Term::list(values)
                };
            } else if let Some((mark, values)) = marked_row(&item) {
                row.marks.push((mark, line.max(item.line)));
                item = values;
            }
            for (index, name) in names.iter().enumerate() {
                row.values.push((
                    name.clone(),
                    if names.len() == 1 {
                        item.clone()
                    } else {
                        self.index(&item, &Term::number(index as f64))
                    },
                ));
            }
            self.spend(row.values.len() + 1);
            product.push(row);
            if self.fuel == 0 {
                break;
            }
        }
        product
    }
}

/// Before pytest 4 a row was marked by calling the mark with it: `mark.skipif(old)((1, 2))`.
fn marked_row(item: &Term) -> Option<(Term, Term)> {
    let (values, options) = item.arguments().split_last()?;
    let mark = item.kid(0);
    let name = if mark.kind == Kind::Call {
        mark.kid(0)
    } else {
        mark
    };
    let is_mark = name.kind == Kind::Member && name.kid(0).last_name() == "mark";
    (is_mark && options.is_empty()).then(|| (mark.clone(), values.clone()))
}
