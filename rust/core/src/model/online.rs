//! One pass of sequential learning, under competitive learning and the online self-organising map.
//!
//! Each row in turn finds its winning unit, and units move a share of the way towards it. A pass
//! takes O(rows · units · columns), on one thread, since each step needs the one before. A row of
//! weight `w` moves its winner as `w` copies in a run would, at the rate `1 - (1 - rate)^w`.
//!
//! Departure: on a map, a unit stays still if either axis alone puts its Gaussian below [`FAINT`].

use coterie_kernels::{Score, Units};

use crate::context::{chunks, ranges, task_rows};
use crate::data::{Layout, Matrix, Weights};
use crate::error::require;
use crate::rng::Rng;
use crate::{Context, Error, Result};

/// The least factor of a neighbourhood that is not taken for zero.
pub const FAINT: f64 = 1e-9;

/// How many steps ahead a row is fetched from memory.
const AHEAD: usize = 12;

/// A column-major matrix is copied in this many parts, one at a time.
const STRETCHES: usize = 4;

/// A positive value that moves geometrically: `start · (end / start)^(step / steps)`. It reaches
/// `end` one step after the pass, so that passes can be chained.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// At the first step.
    pub start: f64,
    /// After the last step.
    pub end: f64,
}

impl Schedule {
    fn is_within(self, limit: f64) -> bool {
        [self.start, self.end].iter().all(|&value| value > 0.0 && value <= limit)
    }

    fn factor(self, steps: usize) -> f64 {
        ((self.end.ln() - self.start.ln()) / steps.max(1) as f64).exp()
    }
}

/// The order in which rows are visited.
#[derive(Clone, Copy, Debug)]
pub enum Order<'a> {
    /// As they are stored.
    Stored,
    /// These rows, which may repeat.
    Listed(&'a [u32]),
    /// Every row once, shuffled by this seed. Under a scheduled rate, a heavy row would drag its
    /// winner all the way, so rows come in proportion to their weights, each with the mean weight.
    Shuffled(u64),
}

/// Who wins, and who learns.
#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// The winner alone learns.
    Winner,
    /// Losers learn too, at this share of the winner's rate.
    Leaky(f64),
    /// The winner, which alone learns, has the least `(wins + 1) · distance`.
    FrequencySensitive,
    /// Units learn at `rate · exp(-g² / (2 radius²))`, where `g` is the distance to the winner on a
    /// lattice of unit spacing.
    Map {
        /// Rows and columns of the lattice, whose units are numbered row by row.
        shape: (usize, usize),
        /// Whether rows are `√3 / 2` apart, with the odd ones shifted right by a half.
        hexagonal: bool,
        /// The radius.
        radius: Schedule,
    },
}

/// The settings of a pass.
#[derive(Clone, Copy, Debug)]
pub struct Online<'a> {
    /// The order of the rows.
    pub order: Order<'a>,
    /// The winner's rate; without one, MacQueen's `1 / wins`.
    pub rate: Option<Schedule>,
    /// Who wins, and who learns.
    pub rule: Rule,
    /// Rumelhart and Zipser's form for rows of 0 and 1: the distance is `1 - w · x`, units move
    /// towards `x / Σx`, and rows of zeros are skipped.
    pub binary: bool,
}

/// Units after a pass.
#[derive(Clone, Debug)]
pub struct Learned {
    /// Their values, one unit after another.
    pub units: Vec<f64>,
    /// The weight of the rows that each has won, earlier wins included.
    pub wins: Vec<f64>,
}

impl Online<'_> {
    /// Trains a copy of `start`, whose units have so far had `wins`.
    pub fn pass(
        &self,
        matrix: &Matrix<'_>,
        weights: Option<&[f64]>,
        (start, wins): (&Matrix<'_>, &[f64]),
        context: &Context,
    ) -> Result<Learned> {
        let (rows, weights) = (matrix.rows(), Weights::new(weights, matrix.n_rows())?);
        self.check(start.n_rows(), wins)?;
        check_units(start, matrix, context)?;
        let mut units = lay_out(&start.to_vec(), rows.width, self.binary);
        let (order, even_weight) = self.list(rows.len, weights.values(), context)?;
        let mut teacher = Teacher::new(self, order.len(), wins, &mut units);
        let (mut target, mut scratch) = (vec![0.0; rows.width], vec![0.0; rows.width]);
        let batch = (1 << 22) / ((start.n_rows() + 64) * rows.width + 256) + 1;
        context.begin("learning", order.len());
        for stretch in order.chunks(order.len().div_ceil(STRETCHES).max(batch)) {
            let copy = by_row(matrix, stretch, context)?;
            let (source, places) =
                copy.as_ref().map_or((rows, stretch), |copy| (copy.0.rows(), &copy.1));
            for steps in ranges(stretch.len(), batch) {
                for at in steps.clone() {
                    if let Some(&later) = places.get(at + AHEAD) {
                        source.prefetch_whole(later as usize);
                    }
                    let values = source.load(places[at] as usize, &mut scratch);
                    let weight = even_weight.unwrap_or_else(|| weights.of(stretch[at] as usize));
                    let total = if self.binary { count_ones(values) } else { 1 };
                    if weight > 0.0 && total > 0 {
                        let (winner, _) = units.step(&target, values);
                        teacher.reward(winner, weight, &mut units);
                        let share = if self.binary { (total as f64).recip() } else { 1.0 };
                        scale(values, share, &mut target);
                    }
                    teacher.advance();
                }
                context.advance(steps.len());
                context.check()?;
            }
        }
        units.step(&target, &target);
        Ok(Learned { units: units.to_vec(), wins: teacher.wins })
    }

    /// The rows to visit, and their one weight if they were drawn by their own.
    fn list(
        &self,
        len: usize,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<(Vec<u32>, Option<f64>)> {
        context.reserve(4 * len, "the order of the rows", "use fewer rows")?;
        let seed = match self.order {
            Order::Stored => return Ok(((0..len as u32).collect(), None)),
            Order::Listed(listed) => {
                let fits = listed.iter().all(|&row| (row as usize) < len);
                require!(fits, "order", "names a row past the last of {len}");
                return Ok((listed.to_vec(), None));
            }
            Order::Shuffled(seed) => seed,
        };
        let (mut order, weight) = match weights.filter(|_| self.rate.is_some()) {
            Some(weights) => {
                let (order, mean) = in_proportion(weights, Rng::new(seed, 1).uniform());
                (order, Some(mean))
            }
            None => ((0..len as u32).collect(), None),
        };
        let mut rng = Rng::new(seed, 0);
        for last in 1..order.len() {
            order.swap(last, ((u128::from(rng.seed()) * (last as u128 + 1)) >> 64) as usize);
            if last % (1 << 20) == 0 {
                context.check()?;
            }
        }
        Ok((order, weight))
    }

    fn check(&self, units: usize, wins: &[f64]) -> Result<()> {
        let are_counts = wins.iter().all(|wins| (0.0..f64::INFINITY).contains(wins));
        require!(wins.len() == units && are_counts, "wins", "must be a count for each unit");
        let is_share = self.rate.is_none_or(|rate| rate.is_within(1.0));
        require!(is_share, "learning_rate", "must be above 0 and at most 1");
        match self.rule {
            Rule::Leaky(leak) => {
                require!((0.0..=1.0).contains(&leak), "leak", "must be from 0 to 1");
            }
            Rule::Map { shape, radius, .. } => {
                let fits = shape.0.checked_mul(shape.1) == Some(units);
                require!(fits, "shape", "is {shape:?}, but there are {units} units");
                require!(radius.is_within(f64::MAX), "radius", "must be finite and above 0");
            }
            Rule::Winner | Rule::FrequencySensitive => {}
        }
        Ok(())
    }
}

/// Each row's winner among units that stay still, and its squared distance or, in the `binary` form,
/// its `1 - w · x`. That form refuses other values, and gives a row of zeros -1 and 0.
pub fn winners(
    matrix: &Matrix<'_>,
    units: &Matrix<'_>,
    binary: bool,
    context: &Context,
) -> Result<(Vec<i32>, Vec<f64>)> {
    let (rows, values) = (matrix.rows(), units.to_vec());
    check_units(units, matrix, context)?;
    context.reserve(12 * rows.len, "labelling the rows", "pass the rows in batches")?;
    let (mut winners, mut scores) = (vec![-1; rows.len], vec![0.0; rows.len]);
    let size = task_rows(values.len() / 4 + 40);
    context.map_with(
        chunks(&mut winners, size).zip(scores.chunks_mut(size)),
        || (lay_out(&values, rows.width, binary), rows.scratch()),
        |(units, scratch), ((first, winners), scores)| {
            for at in 0..winners.len() {
                let values = rows.load(first + at, scratch);
                if !binary || is_active(first + at, values)? {
                    let (winner, score) = units.step(values, values);
                    (winners[at], scores[at]) = (winner as i32, score);
                }
            }
            Ok(())
        },
    )?;
    Ok((winners, scores))
}

/// Whether a row of 0 and 1 has a 1.
fn is_active(row: usize, values: &[f64]) -> Result<bool> {
    let ones = values.iter().map(|&value| usize::from(value == 1.0)).sum::<usize>();
    if ones == count_ones(values) {
        return Ok(ones > 0);
    }
    let column = values.iter().position(|&value| value != 0.0 && value != 1.0).unwrap_or(0);
    let problem = format!("is {}, but the binary form takes only 0 and 1", values[column]);
    Err(Error::Cell { row, column, problem })
}

/// For a column-major matrix, in which each value of a random row would miss the cache: a copy of
/// the listed rows, read in their stored order, and the place of each in it.
fn by_row(
    matrix: &Matrix<'_>,
    listed: &[u32],
    context: &Context,
) -> Result<Option<(Matrix<'static>, Vec<u32>)>> {
    let len = matrix.n_rows();
    if matrix.rows().layout == Layout::RowMajor {
        return Ok(None);
    }
    context.reserve(12 * len, "the order of the rows", "use fewer rows")?;
    let (mut places, mut wanted, mut count) = (vec![0u32; len], vec![0; listed.len() + 1], 0);
    listed.iter().for_each(|&row| places[row as usize] = 1);
    for row in 0..len {
        wanted[count] = row as u32;
        count += std::mem::replace(&mut places[row], count as u32) as usize;
    }
    let places = listed.iter().map(|&row| places[row as usize]).collect();
    Ok(Some((matrix.take(&wanted[..count], context)?, places)))
}

fn check_units(units: &Matrix<'_>, rows: &Matrix<'_>, context: &Context) -> Result<()> {
    let width = rows.width();
    if units.width() != width {
        return Err(Error::Data(format!("the units have {} columns, not {width}", units.width())));
    }
    context.reserve(24 * (units.n_rows() + 8) * width, "a copy of the units", "use fewer units")
}

fn lay_out(values: &[f64], width: usize, binary: bool) -> Units {
    Units::new(values, width, if binary { Score::Shortfall } else { Score::Distance })
}

#[inline]
fn count_ones(values: &[f64]) -> usize {
    values.iter().map(|&value| usize::from(value != 0.0)).sum()
}

#[inline(always)]
fn scale(values: &[f64], factor: f64, out: &mut [f64]) {
    let values = &values[..out.len()];
    for i in 0..out.len() {
        out[i] = values[i] * factor;
    }
}

/// Lists each row as often as its weight holds the mean of those above zero, which is returned too.
/// Fractions carry over from row to row, from a first one of `carried`.
fn in_proportion(weights: &[f64], mut carried: f64) -> (Vec<u32>, f64) {
    let count = weights.iter().filter(|&&weight| weight > 0.0).count();
    let mean = weights.iter().sum::<f64>() / count as f64;
    let mut order = Vec::with_capacity(count + 1);
    for (row, weight) in (0..).zip(weights) {
        carried += weight / mean;
        let times = carried as usize;
        order.extend(std::iter::repeat_n(row, times));
        carried -= times as f64;
    }
    (order, mean)
}

/// Turns each winner into the rates of the next step.
struct Teacher {
    rule: Rule,
    /// The current value, and its factor for each step.
    rate: Option<(f64, f64)>,
    radius: (f64, f64),
    wins: Vec<f64>,
    last_winner: usize,
    /// The Gaussian by rows apart, and by signed columns apart for level and for shifted rows.
    bells: [Vec<f64>; 3],
}

impl Teacher {
    fn new(online: &Online<'_>, steps: usize, wins: &[f64], units: &mut Units) -> Self {
        let (mut radius, mut bells) = ((1.0, 1.0), <[Vec<f64>; 3]>::default());
        match online.rule {
            Rule::Map { shape: (rows, columns), radius: schedule, .. } => {
                radius = (schedule.start, schedule.factor(steps));
                bells = [rows, 2 * columns, 2 * columns].map(|len| vec![0.0; len]);
            }
            Rule::FrequencySensitive => {
                (0..wins.len()).for_each(|unit| units.set_handicap(unit, wins[unit] + 1.0));
            }
            Rule::Winner | Rule::Leaky(_) => {}
        }
        let rate = online.rate.map(|rate| (rate.start, rate.factor(steps)));
        Self { rule: online.rule, rate, radius, wins: wins.to_vec(), last_winner: 0, bells }
    }

    #[inline]
    fn advance(&mut self) {
        if let Some((rate, factor)) = &mut self.rate {
            *rate *= *factor;
        }
        self.radius.0 *= self.radius.1;
    }

    #[inline]
    fn reward(&mut self, winner: usize, weight: f64, units: &mut Units) {
        self.wins[winner] += weight;
        let rate = match self.rate {
            None => weight / self.wins[winner],
            Some((rate, _)) if weight == 1.0 => rate,
            Some((rate, _)) => -(weight * (-rate.min(1.0)).ln_1p()).exp_m1(),
        };
        let rates = units.rates_mut();
        match self.rule {
            Rule::Winner | Rule::FrequencySensitive => rates[self.last_winner] = 0.0,
            Rule::Leaky(leak) => rates.fill(rate * leak),
            Rule::Map { shape, hexagonal, .. } => {
                self.spread(winner, rate, shape.1, hexagonal, rates)
            }
        }
        (rates[winner], self.last_winner) = (rate, winner);
        if let Rule::FrequencySensitive = self.rule {
            units.set_handicap(winner, self.wins[winner] + 1.0);
        }
    }

    /// The Gaussian is a product of one along each axis, and all its values are powers of one `exp`.
    fn spread(
        &mut self,
        winner: usize,
        rate: f64,
        columns: usize,
        hexagonal: bool,
        rates: &mut [f64],
    ) {
        let half = (-0.125 / (self.radius.0 * self.radius.0)).exp();
        let whole = (half * half) * (half * half);
        let [down, level, shifted] = &mut self.bells;
        let row_apart = if hexagonal { half * half * half } else { whole };
        bell(down, 1.0, row_apart, row_apart * row_apart);
        // Place `columns + i` is `i` columns to the right, and on a shifted row `i + 1/2`.
        let (left, right) = level.split_at_mut(columns);
        bell(right, 1.0, whole, whole * whole);
        (1..columns).for_each(|i| left[columns - i] = right[i]);
        if hexagonal {
            let (left, right) = shifted.split_at_mut(columns);
            bell(right, half, whole * whole, whole * whole);
            (0..columns).for_each(|i| left[columns - 1 - i] = right[i]);
        }
        let (own_row, first) = (winner / columns, columns - winner % columns);
        for (row, rates) in rates.chunks_exact_mut(columns).enumerate() {
            let apart = row.abs_diff(own_row);
            let is_shifted = hexagonal && apart % 2 == 1;
            let across = if is_shifted { &shifted[first - own_row % 2..] } else { &level[first..] };
            scale(across, rate * down[apart], rates);
        }
    }
}

/// Fills `out` with a Gaussian at even steps: each value is the last times a ratio, and each ratio
/// the last times `fall`.
fn bell(out: &mut [f64], mut value: f64, mut ratio: f64, fall: f64) {
    let mut len = 0;
    while len < out.len() && value >= FAINT {
        (out[len], value, ratio) = (value, value * ratio, ratio * fall);
        len += 1;
    }
    out[len..].fill(0.0);
}
