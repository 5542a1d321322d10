//! Adding one tree to another, or taking it away. Only cells that both have are made anew.

use std::cmp::Ordering;
use std::sync::Arc;

use super::batch::Batch;
use super::cell::{Cell, Plan, Rules, Tree};
use crate::{Context, Error, Result};

type Row<'a> = (&'a [f64], f64);

#[derive(Clone, Copy)]
pub(super) enum Change<'a> {
    Add,
    /// With the rows that the tree came from, to name one that cannot be removed.
    Remove(&'a Batch<'a>),
}

pub(super) fn apply(
    change: Change<'_>,
    held: &Tree,
    by: &Tree,
    rules: &Rules,
    context: &Context,
) -> Result<Tree> {
    rules.carry_out(Pair { change, held: held.as_ref(), by: by.as_ref() }, context)
}

/// One cell in both trees.
#[derive(Clone, Copy)]
struct Pair<'a> {
    change: Change<'a>,
    held: Option<&'a Arc<Cell>>,
    by: Option<&'a Arc<Cell>>,
}

impl<'a> Plan for Pair<'a> {
    fn n_rows(&self) -> usize {
        self.by.map_or(0, |by| by.n_rows)
    }

    fn is_whole(&self) -> bool {
        match (self.change, self.held, self.by) {
            (_, _, None) | (Change::Add, None, _) => true,
            (_, _, Some(by)) => by.slots().is_empty(),
        }
    }

    fn make(&self, rules: &Rules, context: &Context) -> Result<Tree> {
        let Some(by) = self.by else { return Ok(self.held.cloned()) };
        if let Some(held) = self.held.filter(|_| !rules.keeps_rows) {
            return Ok(Some(rules.joined([held, by])));
        }
        let held = self.held.into_iter().flat_map(|held| held.rows(rules.width));
        let rows = match self.change {
            Change::Add if self.held.is_none() => return Ok(Some(by.clone())),
            Change::Add => held.chain(by.rows(rules.width)).collect(),
            Change::Remove(batch) => without(held.collect(), by.rows(rules.width).collect())
                .map_err(|row| not_held(batch, row))?,
        };
        let mut values = Vec::with_capacity(rows.len() * rules.width);
        rows.iter().for_each(|row| values.extend_from_slice(row.0));
        rules.leaf(values, rows.iter().map(|row| row.1).collect(), context)
    }

    fn split(&self) -> Vec<(u8, Self)> {
        let child = |cell: Option<&'a Arc<Cell>>, slot: u8| {
            cell?.slots().iter().find(|child| child.0 == slot).map(|child| &child.1)
        };
        let pair = |slot| Self { held: child(self.held, slot), by: child(self.by, slot), ..*self };
        let pairs = (0..8).map(|slot| (slot, pair(slot)));
        pairs.filter(|(_, pair)| pair.held.or(pair.by).is_some()).collect()
    }
}

fn compare(a: &Row<'_>, b: &Row<'_>) -> Ordering {
    a.partial_cmp(b).unwrap_or(Ordering::Equal)
}

/// The rows that are left, or one of `removed` that has no equal.
fn without<'a>(
    mut held: Vec<Row<'a>>,
    mut removed: Vec<Row<'a>>,
) -> std::result::Result<Vec<Row<'a>>, Row<'a>> {
    held.sort_unstable_by(compare);
    removed.sort_unstable_by(compare);
    let mut removed = removed.into_iter().peekable();
    held.retain(|row| removed.next_if_eq(row).is_none());
    removed.next().map_or(Ok(held), Err)
}

fn not_held(batch: &Batch<'_>, (values, weight): Row<'_>) -> Error {
    let is_it = |&row: &usize| {
        let has = |(column, &value): (usize, &f64)| batch.rows.value(row, column) == value;
        batch.weights.of(row) == weight && values.iter().enumerate().all(has)
    };
    let row = (0..batch.rows.len).rfind(is_it).unwrap_or_default();
    Error::Data(format!(
        "row {row} is not in the index, so nothing was deleted; \
         each row must equal one of its own there, in every column and in weight"
    ))
}
