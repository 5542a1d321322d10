//! The columns of a mixed table, and where each is kept in a packed row.

use std::cmp::Reverse;

use coterie_kernels::mixed::{Mixture, Rule, Span, Tally};

use crate::Result;
use crate::data::MAX_MAGNITUDE;
use crate::error::require;

/// Values of one byte of a code; the other is the blank.
pub(super) const RADIX: u32 = 255;

/// How a column's values compare.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Numbers, whose difference counts as a share of the range from `low` to `high`.
    Interval {
        /// The least fitted value.
        low: f64,
        /// The greatest.
        high: f64,
    },
    /// Ranks. No difference counts more than a mismatch, and infinity is a level without a rank.
    Ordinal {
        /// The least fitted rank.
        low: f64,
        /// The greatest.
        high: f64,
    },
    /// Codes below this number of levels, which match or do not.
    Nominal(u32),
    /// Codes below this number of levels, compared as one asymmetric column for each level.
    Indicators(u32),
    /// The codes 0 for absent and 1 for present. Two absences are not compared.
    Asymmetric,
}

/// One column of a mixed table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Column {
    /// How its values compare.
    pub kind: Kind,
    /// How much it counts.
    pub weight: f64,
}

impl Kind {
    /// The fitted range of a numeric column.
    pub(super) fn range(self) -> Option<(f64, f64)> {
        match self {
            Self::Interval { low, high } | Self::Ordinal { low, high } => Some((low, high)),
            _ => None,
        }
    }

    pub(super) fn levels(self) -> u32 {
        match self {
            Self::Nominal(levels) | Self::Indicators(levels) => levels,
            _ => 2,
        }
    }

    fn rule(self) -> Rule {
        match self {
            Self::Indicators(_) => Rule::Indicators,
            Self::Asymmetric => Rule::Asymmetric,
            _ => Rule::Matching,
        }
    }

    /// Bytes that hold every level, and one more for the unseen.
    pub(super) fn digits(self) -> usize {
        self.levels().max(1).ilog(RADIX) as usize + 1
    }
}

/// The way of one column from the caller's matrices into a packed row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Route {
    pub kind: Kind,
    /// Its place in the table.
    pub column: usize,
    /// Its place in the matrix of numbers, or in that of codes.
    pub source: usize,
    /// Its first byte.
    pub plane: usize,
    /// Its place among a row's numbers, if it is numeric.
    pub slot: usize,
}

/// Groups the columns by weight and rule, the heaviest first. Those without weight are left out.
pub(super) fn arrange(columns: &[Column]) -> Result<(Mixture, Vec<Route>)> {
    let (mut routes, mut sources) = (Vec::new(), [0, 0]);
    for (column, &Column { kind, weight }) in columns.iter().enumerate() {
        require!(
            weight == 0.0 || (MAX_MAGNITUDE.recip()..=MAX_MAGNITUDE).contains(&weight),
            "weights",
            "of the metric has {weight:?} for column {column}; it must be 0, or from 1e-100 to 1e100"
        );
        let (low, high) = kind.range().unwrap_or_default();
        require!(
            -MAX_MAGNITUDE <= low && low <= high && high <= MAX_MAGNITUDE,
            "columns",
            "has the range {low} to {high} for column {column}"
        );
        let source = &mut sources[usize::from(kind.range().is_some())];
        if weight > 0.0 {
            routes.push(Route { kind, column, source: *source, plane: 0, slot: 0 });
        }
        *source += 1;
    }
    require!(!routes.is_empty(), "weights", "of the metric are all zero");

    // On a grid of the total's last digit, weights add up exactly in any order, and so no distance
    // within the fitted ranges rounds to more than 1.
    let bound = 2.0 * columns.iter().map(|column| column.weight).sum::<f64>();
    let grid = bound.next_up() - bound;
    let weight_of = |route: &Route| (columns[route.column].weight / grid).round().max(1.0) * grid;
    let key = |route: &Route| {
        (Reverse(weight_of(route).to_bits()), route.kind.rule(), route.kind.digits())
    };
    routes.sort_by_key(|route| (key(route), route.kind.range().is_some()));

    let (mut mixture, mut plane) = (Mixture::default(), 0);
    let alike = routes.chunk_by_mut(|a, b| key(a) == key(b));
    for members in alike.flat_map(|routes| routes.chunks_mut(Tally::MAX_COLUMNS)) {
        let (weight, kind) = (weight_of(&members[0]), members[0].kind);
        let (first, mut coded_end) = (plane, plane);
        for route in members {
            (route.plane, route.slot) = (plane, mixture.spans.len());
            plane += kind.digits();
            mixture.weight += weight;
            match route.kind {
                // A constant column has no unit: any other value is simply a mismatch.
                Kind::Interval { low, high } if low < high => {
                    mixture.spans.push(Span { weight, cap: f64::INFINITY });
                }
                Kind::Interval { .. } | Kind::Ordinal { .. } => {
                    mixture.spans.push(Span { weight, cap: weight });
                }
                _ => coded_end = plane,
            }
        }
        let (coded, numeric) = (first..coded_end, coded_end..plane);
        mixture.tallies.push(Tally {
            weight,
            rule: kind.rule(),
            digits: kind.digits(),
            coded,
            numeric,
        });
    }
    Ok((mixture, routes))
}
