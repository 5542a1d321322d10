//! The one comparison behind every pattern.
//!
//! A pair of columns gives each row a span: from its key less the rounding error of its two cells,
//! to its key plus that error and `delta`. Rows agree on the pair if their spans share a point.

use crate::pattern::Values;

/// Covers the rounding of a cell, of its logarithm and of the arithmetic here.
const DOUBLE_ERROR: f64 = 4.0 * f64::EPSILON;
const SAMPLE: usize = 1024;

/// The pattern, in the matrix as it is searched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Model {
    Shifting,
    Values,
    Rows,
    Columns,
}

/// Two columns.
pub(super) type Pair = (u32, u32);

#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: f64,
    pub end: f64,
}

impl Span {
    const EVERYTHING: Self = Self { start: f64::NEG_INFINITY, end: f64::INFINITY };

    /// False for a row that can be in no bicluster with both columns.
    #[inline(always)]
    pub(super) fn exists(self) -> bool {
        self.start <= self.end
    }

    #[inline(always)]
    fn within(self, other: Self) -> Self {
        let start = if other.start > self.start { other.start } else { self.start };
        Self { start, end: if other.end < self.end { other.end } else { self.end } }
    }

    #[inline(always)]
    pub(super) fn meets(self, other: Self) -> bool {
        self.exists() & (self.start <= other.end) & (other.start <= self.end)
    }
}

#[derive(Clone, Copy)]
struct Rule {
    model: Model,
    delta: f64,
    relative_error: f64,
    absolute_error: f64,
}

/// The spans of one pair of columns.
#[derive(Clone, Copy)]
pub(super) struct Key<'a> {
    first: &'a [f64],
    second: &'a [f64],
    rule: Rule,
}

impl Key<'_> {
    #[inline(always)]
    pub(super) fn span(&self, row: u32) -> Span {
        let (x, y) = (self.first[row as usize], self.second[row as usize]);
        let Rule { model, delta, relative_error, absolute_error } = self.rule;
        let error = relative_error * (x.abs() + y.abs()) + absolute_error;
        match model {
            Model::Shifting => Span { start: x - y - error, end: x - y + error + delta },
            Model::Rows => Span { start: 0.0, end: error + delta - (x - y).abs() },
            Model::Values | Model::Columns => {
                // Either way round, a NaN comes through.
                let (low, high) = if x < y { (x, y) } else { (y, x) };
                let end = low + relative_error * low.abs() + delta;
                Span { start: high - relative_error * high.abs(), end }
            }
        }
    }

    /// Calls `visit` with each row's span, in a loop that is compiled once for each model.
    #[inline(always)]
    pub(super) fn for_each(&self, rows: &[u32], mut visit: impl FnMut(usize, Span)) {
        macro_rules! run {
            ($model:expr) => {{
                let key = Key { rule: Rule { model: $model, ..self.rule }, ..*self };
                for (at, &row) in rows.iter().enumerate() {
                    visit(at, key.span(row));
                }
            }};
        }
        match self.rule.model {
            Model::Shifting => run!(Model::Shifting),
            Model::Rows => run!(Model::Rows),
            Model::Values | Model::Columns => run!(Model::Values),
        }
    }

    /// The last start and the first end of the rows' spans. What meets this meets each of them.
    pub(super) fn innermost(&self, rows: &[u32]) -> Span {
        let mut inner = Span::EVERYTHING;
        self.for_each(rows, |_, span| {
            inner = if span.exists() { inner.within(span) } else { inner }
        });
        inner
    }

    /// Whether all the rows agree.
    #[inline]
    pub(super) fn fits(&self, rows: &[u32]) -> bool {
        let mut shared = Span::EVERYTHING;
        for &row in rows {
            let span = self.span(row);
            if !span.meets(shared) {
                return false;
            }
            shared = shared.within(span);
        }
        true
    }
}

pub(super) struct Keys {
    pub values: Values,
    rule: Rule,
    /// Nearly every span starts no further from zero than this.
    pub usual_start: f64,
    /// Nearly every span is no longer than this.
    pub usual_length: f64,
}

impl Keys {
    pub(super) fn new(values: Values, model: Model, delta: f64, is_logged: bool) -> Self {
        let error = values.epsilon().max(DOUBLE_ERROR);
        let (relative_error, absolute_error) =
            if is_logged { (DOUBLE_ERROR, 2.0 * error) } else { (error, 0.0) };
        let delta = delta * (1.0 + DOUBLE_ERROR);
        let step = (values.n_rows() * values.n_columns() / SAMPLE) | 1;
        let cells = (0..values.n_columns()).flat_map(|column| values.column(column));
        let mut sizes: Vec<_> =
            cells.step_by(step).map(|cell| cell.abs()).filter(|&size| size > 0.0).collect();
        sizes.sort_unstable_by(f64::total_cmp);
        let usual_start = 32.0 * sizes.get(sizes.len() * 98 / 100).unwrap_or(&1.0);
        let usual_length = delta + 4.0 * (relative_error * usual_start + absolute_error);
        let rule = Rule { model, delta, relative_error, absolute_error };
        Self { values, rule, usual_start, usual_length }
    }

    pub(super) fn delta(&self) -> f64 {
        self.rule.delta
    }

    #[inline]
    pub(super) fn of(&self, (first, second): Pair) -> Key<'_> {
        let column = |at| self.values.column(at as usize);
        Key { first: column(first), second: column(second), rule: self.rule }
    }

    /// The pairs on which rows must agree for `column` to join `others`. There is at least one.
    #[inline]
    pub(super) fn pairs(&self, column: u32, others: &[u32]) -> impl Iterator<Item = Pair> {
        let is_alone = self.rule.model == Model::Columns || others.is_empty();
        let others = if is_alone { &[] } else { others };
        let partners = is_alone.then_some(column).into_iter().chain(others.iter().copied());
        partners.map(move |other| (other, column))
    }

    /// The first of those pairs.
    pub(super) fn leading(&self, column: u32, others: &[u32]) -> Pair {
        self.pairs(column, others).next().unwrap_or((column, column))
    }

    pub(super) fn can_join(&self, column: u32, others: &[u32], rows: &[u32]) -> bool {
        self.pairs(column, others).all(|pair| self.of(pair).fits(rows))
    }

    /// Whether two columns that can each join some others can do so together.
    pub(super) fn agree(&self, first: u32, second: u32, rows: &[u32]) -> bool {
        self.rule.model == Model::Columns || self.of((first, second)).fits(rows)
    }

    /// Whether, in these rows, `column` can join whatever holds all of `others`, as it repeats one.
    pub(super) fn is_twin(&self, column: u32, others: &[u32], rows: &[u32]) -> bool {
        if self.rule.delta == 0.0 {
            return !others.is_empty() && self.of(self.leading(column, others)).fits(rows);
        }
        let model = if self.rule.model == Model::Shifting { Model::Shifting } else { Model::Rows };
        let rule = Rule { model, delta: 0.0, ..self.rule };
        others.iter().any(|&other| Key { rule, ..self.of((other, column)) }.fits(rows))
    }
}
