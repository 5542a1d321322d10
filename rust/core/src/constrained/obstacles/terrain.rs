//! Shortest paths among obstacles.
//!
//! A shortest path bends only at convex corners, and grazes each. So the visibility graph keeps
//! only the links that graze both their ends, and a point lists only the corners that it sees and
//! grazes. Both that list and a source's distances to the corners are made on first use: points
//! that see each other need neither.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::OnceLock;

use super::plane::{Point, Sector, length};
use super::polygons::{Blocker, Polygons};
use crate::context::{chunks, ranges};
use crate::data::Matrix;
use crate::error::require;
use crate::{Context, Error, Result};

/// Rows in a task.
pub(super) const TASK_ROWS: usize = 256;

/// Stands for the source, among corners.
const SOURCE: u32 = u32::MAX;

/// Polygons that no path may enter, and the ways around them.
pub struct Terrain {
    pub(super) polygons: Polygons,
    bends: Vec<Sector>,
    /// For each bend, those that it is linked to, and how far they are.
    links: Vec<Vec<(u32, f64)>>,
}

impl Terrain {
    /// Checks simple polygons, of either winding, that may touch but not overlap.
    pub fn new(outlines: &[Vec<Point>], context: &Context) -> Result<Self> {
        let polygons = Polygons::new(outlines, context)?;
        let bends = polygons.bends();
        context.begin("visibility graph", bends.len());
        let earlier = context.map(bends.iter().enumerate(), |(at, bend)| {
            let mut blocker = Blocker::default();
            let linked = (0u32..).zip(&bends[..at]).filter(|(_, other)| {
                bend.is_grazed_from(other.tip)
                    && other.is_grazed_from(bend.tip)
                    && polygons.sees(bend.tip, other.tip, &mut blocker)
            });
            context.advance(1);
            Ok(Vec::from_iter(linked.map(|(to, other)| (to, length(bend.tip, other.tip)))))
        })?;
        let mut links = earlier.clone();
        for (from, earlier) in (0..).zip(earlier) {
            earlier.into_iter().for_each(|(to, far)| links[to as usize].push((from, far)));
        }
        Ok(Self { polygons, bends, links })
    }

    /// The distance from each of `rows` to each of `others`; infinite where there is no path.
    pub fn distances(&self, rows: &Matrix, others: &Matrix, context: &Context) -> Result<Vec<f64>> {
        let (rows, others) = self.both(rows, others, context)?;
        let bytes = rows.len().saturating_mul(others.len()).saturating_mul(size_of::<f64>());
        context.reserve(bytes, "the matrix of distances", "measure fewer rows at a time")?;
        let mut all = vec![0.0; rows.len() * others.len()];
        for part in ranges(others.len(), 64) {
            let sources: Vec<Source> = part.clone().map(|other| others.source(other)).collect();
            context.map(chunks(&mut all, 32 * others.len()), |(start, out)| {
                let mut blocker = Blocker::default();
                for (row, out) in (start / others.len()..).zip(out.chunks_mut(others.len())) {
                    for (source, out) in sources.iter().zip(&mut out[part.clone()]) {
                        *out = rows.squared(row, source, &mut blocker).sqrt();
                    }
                }
                Ok(())
            })?;
        }
        Ok(all)
    }

    /// The nearest site of each row, the lower on a tie, or -1 if it can reach none.
    pub fn nearest(&self, rows: &Matrix, sites: &Matrix, context: &Context) -> Result<Vec<i32>> {
        let (rows, sites) = self.both(rows, sites, context)?;
        let sources: Vec<Source> = (0..sites.len()).map(|site| sites.source(site)).collect();
        Ok(rows.nearest(&sources, context)?.into_iter().map(|(label, _)| label).collect())
    }

    /// The shortest path from each row to the site with its label, with both its ends. It is
    /// empty if there is none, or the label is -1.
    pub fn paths(
        &self,
        rows: &Matrix,
        (sites, labels): (&Matrix, &[i32]),
        context: &Context,
    ) -> Result<Vec<Vec<f64>>> {
        let (rows, sites) = self.both(rows, sites, context)?;
        let (count, last) = (labels.len(), sites.len() as i32 - 1);
        require!(count == rows.len(), "labels", "has {count} values for {} rows", rows.len());
        for (row, label) in labels.iter().enumerate() {
            require!((-1..=last).contains(label), "labels", "of row {row} is not in -1 to {last}");
        }
        let sources: Vec<Source> = (0..sites.len()).map(|site| sites.source(site)).collect();
        let path = |row: usize| {
            let source = sources.get(labels[row] as usize)?;
            let mut path = rows.at(row).to_vec();
            if !rows.sees(row, source, &mut Blocker::default()) {
                let mut bend = rows.detour(row, source)?.1;
                while bend != SOURCE {
                    let tip = self.bends[bend as usize].tip;
                    if !path.ends_with(&tip) && tip != source.at {
                        path.extend(tip);
                    }
                    bend = source.ways().before[bend as usize];
                }
            }
            path.extend(source.at);
            Some(path)
        };
        let parts = context.map(ranges(count, TASK_ROWS), |part| {
            Ok(Vec::from_iter(part.map(|row| path(row).unwrap_or_default())))
        })?;
        Ok(parts.into_iter().flatten().collect())
    }

    fn both(&self, a: &Matrix, b: &Matrix, context: &Context) -> Result<(Places<'_>, Places<'_>)> {
        require!(a.width() == b.width(), "X", "has {} columns, not {}", a.width(), b.width());
        let first = Places::new(self, a, context)?;
        Ok((first, Places::new(self, b, context).map_err(|error| error.within("Y"))?))
    }

    fn seen_from(&self, point: Point) -> Box<[u32]> {
        let mut blocker = Blocker::default();
        let is_seen = |bend: &Sector| {
            bend.is_grazed_from(point) && self.polygons.sees(point, bend.tip, &mut blocker)
        };
        (0..).zip(self.bends.iter().map(is_seen)).filter(|seen| seen.1).map(|seen| seen.0).collect()
    }

    /// Dijkstra's search from a point that sees these bends.
    fn ways_from(&self, point: Point, seen: &[u32]) -> Ways {
        let len = self.bends.len();
        let mut ways = Ways {
            lengths: vec![f64::INFINITY; len],
            before: vec![SOURCE; len],
            first: (0..len as u32).collect(),
        };
        // The bits of lengths are in their order.
        let mut queue = BinaryHeap::new();
        for &bend in seen {
            ways.lengths[bend as usize] = length(point, self.bends[bend as usize].tip);
            queue.push(Reverse((ways.lengths[bend as usize].to_bits(), bend)));
        }
        while let Some(Reverse((bits, bend))) = queue.pop() {
            let so_far = f64::from_bits(bits);
            if so_far > ways.lengths[bend as usize] {
                continue;
            }
            for &(next, step) in &self.links[bend as usize] {
                if so_far + step < ways.lengths[next as usize] {
                    ways.lengths[next as usize] = so_far + step;
                    ways.before[next as usize] = bend;
                    ways.first[next as usize] = ways.first[bend as usize];
                    queue.push(Reverse(((so_far + step).to_bits(), next)));
                }
            }
        }
        ways
    }
}

/// The paths from a source to every bend.
struct Ways {
    lengths: Vec<f64>,
    /// The last bend on the way.
    before: Vec<u32>,
    /// The first bend on the way.
    first: Vec<u32>,
}

/// A place that many distances are measured from.
pub(super) struct Source<'a> {
    pub row: usize,
    pub at: &'a [f64],
    places: &'a Places<'a>,
    ways: OnceLock<Ways>,
}

impl Source<'_> {
    fn ways(&self) -> &Ways {
        let Self { row, places, .. } = *self;
        self.ways.get_or_init(|| places.terrain.ways_from(places.point(row), places.seen(row)))
    }
}

/// Rows at which one can stand. Without obstacles they may have any number of columns.
pub(super) struct Places<'a> {
    pub terrain: &'a Terrain,
    pub width: usize,
    values: Vec<f64>,
    seen: Vec<OnceLock<Box<[u32]>>>,
}

impl<'a> Places<'a> {
    pub(super) fn new(terrain: &'a Terrain, rows: &Matrix, context: &Context) -> Result<Self> {
        let (len, width) = (rows.n_rows(), rows.width());
        let has_obstacles = !terrain.polygons.is_empty();
        require!(
            width == 2 || !has_obstacles,
            "X",
            "has {width} columns, but among obstacles it needs two: the coordinates on their map"
        );
        let bytes = len * (8 * width + 104 + terrain.bends.len().min(256));
        context.reserve(bytes, "a working copy of the rows", "use fewer rows")?;
        let seen = (0..len).map(|_| OnceLock::new()).collect();
        let places = Self { terrain, width, values: rows.to_vec(), seen };
        context.map(ranges(if has_obstacles { len } else { 0 }, 4 * TASK_ROWS), |part| {
            for (row, point) in part.map(|row| (row, places.point(row))) {
                if let Some(problem) = terrain.polygons.objection(point) {
                    let message = format!("row {row}, at {point:?}, {problem}; move or drop it");
                    return Err(Error::Data(message));
                }
            }
            Ok(())
        })?;
        Ok(places)
    }

    pub(super) fn len(&self) -> usize {
        self.seen.len()
    }

    #[inline]
    pub(super) fn at(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }

    /// Only for two columns.
    #[inline]
    pub(super) fn point(&self, row: usize) -> Point {
        [self.values[2 * row], self.values[2 * row + 1]]
    }

    pub(super) fn source(&self, row: usize) -> Source<'_> {
        Source { row, at: self.at(row), places: self, ways: OnceLock::new() }
    }

    fn seen(&self, row: usize) -> &[u32] {
        self.seen[row].get_or_init(|| self.terrain.seen_from(self.point(row)))
    }

    /// The squared straight distance, which no path undercuts.
    #[inline]
    pub(super) fn straight(&self, row: usize, to: &[f64]) -> f64 {
        match (self.at(row), to) {
            ([x, y], [u, v]) => (x - u) * (x - u) + (y - v) * (y - v),
            (from, _) => from.iter().zip(to).map(|(a, b)| (a - b) * (a - b)).sum(),
        }
    }

    #[inline]
    fn sees(&self, row: usize, source: &Source, blocker: &mut Blocker) -> bool {
        let polygons = &self.terrain.polygons;
        polygons.is_empty()
            || polygons.sees(source.places.point(source.row), self.point(row), blocker)
    }

    /// The length of the shortest path that bends, and its bend next to the row.
    fn detour(&self, row: usize, source: &Source) -> Option<(f64, u32)> {
        let (ways, point) = (source.ways(), self.point(row));
        let mut best = (f64::INFINITY, SOURCE);
        for &bend in self.seen(row) {
            let tip = self.terrain.bends[bend as usize].tip;
            let far = ways.lengths[bend as usize] + length(tip, point);
            best = if far < best.0 { (far, bend) } else { best };
        }
        Some(best).filter(|best| best.1 != SOURCE)
    }

    /// The squared length of the shortest path; infinite if there is none.
    #[inline]
    pub(super) fn squared(&self, row: usize, source: &Source, blocker: &mut Blocker) -> f64 {
        let straight = self.straight(row, source.at);
        if self.sees(row, source, blocker) {
            return straight;
        }
        self.detour(row, source).map_or(f64::INFINITY, |(far, _)| straight.max(far * far))
    }

    /// Like [`Self::squared`], and adds to `pull` the offset of the row from the source, were the
    /// path pulled straight along its first leg, `weight` times.
    pub(super) fn unbend(
        &self,
        (row, weight): (usize, f64),
        source: &Source,
        (pull, blocker): (&mut [f64], &mut Blocker),
    ) -> f64 {
        let mut add = |towards: &[f64], times: f64| {
            for ((pull, to), from) in pull.iter_mut().zip(towards).zip(source.at) {
                *pull += weight * times * (to - from);
            }
        };
        let straight = self.straight(row, source.at);
        if self.sees(row, source, blocker) {
            add(self.at(row), 1.0);
            return straight;
        }
        let Some((far, bend)) = self.detour(row, source) else { return f64::INFINITY };
        let first = source.ways().first[bend as usize] as usize;
        let leg = source.ways().lengths[first];
        if leg > 0.0 {
            add(&self.terrain.bends[first].tip, far / leg);
        }
        straight.max(far * far)
    }

    /// Each row's nearest source, or -1, and the squared distance. Paths are sought in the order
    /// of the straight distance, until that rules out the rest.
    pub(super) fn nearest(&self, sources: &[Source], context: &Context) -> Result<Vec<(i32, f64)>> {
        let mut found = vec![(-1, f64::INFINITY); self.len()];
        context.map(chunks(&mut found, TASK_ROWS), |(start, found)| {
            let (mut bounds, mut blocker) = (Vec::new(), Blocker::default());
            for (row, best) in (start..).zip(found) {
                bounds.clear();
                bounds.extend(sources.iter().map(|source| self.straight(row, source.at)));
                loop {
                    let lower = |a: (i32, f64), b: (i32, f64)| if b.1 < a.1 { b } else { a };
                    let all = (0..).zip(bounds.iter().copied());
                    let (label, bound) = all.fold((-1, f64::INFINITY), lower);
                    if (bound, label) >= (best.1, best.0) || label < 0 {
                        break;
                    }
                    bounds[label as usize] = f64::INFINITY;
                    let squared = self.squared(row, &sources[label as usize], &mut blocker);
                    if (squared, label) < (best.1, best.0) {
                        *best = (label, squared);
                    }
                    if squared == bound {
                        break;
                    }
                }
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// For each row, a number that it shares with exactly the rows that it can reach.
    pub(super) fn regions(&self, context: &Context) -> Result<Vec<usize>> {
        let mut regions = vec![0; self.len()];
        if !self.terrain.polygons.may_enclose {
            return Ok(regions);
        }
        // Along a strip, most rows see the one before, so only the heads of runs need a path.
        let mut order = Vec::from_iter(0..self.len());
        let along = |axis: usize| {
            move |&a: &usize, &b: &usize| self.at(a)[axis].total_cmp(&self.at(b)[axis])
        };
        order.sort_by(along(1));
        let strips = context.map(order.chunks_mut(4 * TASK_ROWS), |strip| {
            strip.sort_by(along(0));
            let polygons = &self.terrain.polygons;
            let sees = |&a: &usize, &b: &usize| {
                polygons.sees(self.point(a), self.point(b), &mut Blocker::default())
            };
            Ok(Vec::from_iter(strip.chunk_by(sees).map(<[usize]>::to_vec)))
        })?;
        let mut runs = strips.concat();
        for region in 0.. {
            let Some(first) = runs.first() else { break };
            let source = self.source(first[0]);
            let reached = context.map(runs.iter(), |run| {
                Ok(self.squared(run[0], &source, &mut Blocker::default()).is_finite())
            })?;
            runs.iter().flatten().for_each(|&row| regions[row] = region);
            let mut reached = reached.into_iter();
            runs.retain(|_| reached.next() == Some(false));
        }
        Ok(regions)
    }
}
