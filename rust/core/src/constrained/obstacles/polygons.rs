//! Checked obstacles, and what can be seen among them.
//!
//! A path may run along an edge and round a corner, but not through a place where obstacles touch.
//! So each corner lists its *openings*, the sectors that no obstacle fills, and a path that meets
//! the corner must come and go within one of them.

use std::cmp::Ordering::Less;

use super::edges::{Edge, Edges};
use super::plane::{Point, Sector, cross, is_between, side};
use crate::context::ranges;
use crate::data::MAX_MAGNITUDE;
use crate::error::require;
use crate::{Context, Error, Result};

/// The edge that last blocked a view. It often blocks the next one too.
#[derive(Default)]
pub(super) struct Blocker(Option<usize>);

/// The sector that an obstacle fills at a point of its outline.
struct Wedge {
    sector: Sector,
    obstacle: usize,
}

pub(super) struct Polygons {
    edges: Edges,
    /// For each edge, the openings where it starts.
    openings: Vec<Vec<Sector>>,
    /// Whether any outlines touch, without which no place can be cut off.
    pub may_enclose: bool,
}

impl Polygons {
    pub(super) fn new(outlines: &[Vec<Point>], context: &Context) -> Result<Self> {
        let mut all = Vec::new();
        for (obstacle, outline) in outlines.iter().enumerate() {
            all.extend(edges_of(obstacle, outline)?);
        }
        let mut polygons =
            Self { edges: Edges::new(all), openings: Vec::new(), may_enclose: false };
        let parts = context.map(ranges(polygons.edges.all.len(), 256), |part| {
            polygons.edges.all[part].iter().map(|edge| polygons.check(edge)).collect()
        })?;
        for wedges in parts.iter().flat_map(|part: &Vec<Vec<Wedge>>| part) {
            polygons.may_enclose |= wedges.len() > 1;
            polygons.openings.push(openings(wedges));
        }
        for (obstacle, outline) in outlines.iter().enumerate() {
            context.step()?;
            if let Some(outer) = polygons.surrounding(outline[0], &polygons.wedges(outline[0])) {
                return Err(overlap(obstacle, outer, outline[0]));
            }
        }
        Ok(polygons)
    }

    /// The wedges at the start of an edge, if neither they nor the edge show an overlap.
    fn check(&self, edge: &Edge) -> Result<Vec<Wedge>> {
        let segment = [edge.from, edge.to];
        if let Some(at) =
            self.edges.find(segment, |_, other| cross(segment, [other.from, other.to]))
        {
            return Err(overlap(edge.obstacle, self.edges.all[at].obstacle, edge.from));
        }
        let wedges = self.wedges(edge.from);
        let own = Sector { tip: edge.from, first: edge.to, last: edge.before };
        let mut starting_within =
            wedges.iter().filter(|other| own.order(other.sector.first, own.last) == Less);
        // The edge's own wedge is one of them.
        if let (Some(a), Some(b)) = (starting_within.next(), starting_within.next()) {
            let other = if a.obstacle == edge.obstacle { b } else { a };
            return Err(overlap(edge.obstacle, other.obstacle, edge.from));
        }
        // An edge that passes through has no turn of its own at this point.
        let holds_start = |other: &&Wedge| {
            other.sector.first != own.first
                && other.sector.order(own.first, other.sector.last) == Less
        };
        match wedges.iter().find(holds_start) {
            Some(other) => Err(overlap(edge.obstacle, other.obstacle, edge.from)),
            None => Ok(wedges),
        }
    }

    fn wedges(&self, tip: Point) -> Vec<Wedge> {
        let mut wedges = Vec::new();
        self.edges.visit([tip, tip], |&Edge { before, from, to, obstacle }| {
            if tip != to && is_between(from, to, tip) && side(from, to, tip) == 0 {
                let last = if tip == from { before } else { from };
                wedges.push(Wedge { sector: Sector { tip, first: to, last }, obstacle });
            }
        });
        wedges
    }

    /// An obstacle that has the point inside, other than those with a wedge there.
    fn surrounding(&self, point: Point, wedges: &[Wedge]) -> Option<usize> {
        let mut crossed = Vec::new();
        let ray = [point, [self.edges.right_end().max(point[0]), point[1]]];
        self.edges.visit(ray, |edge| {
            let rises = edge.to[1] > point[1];
            if (edge.from[1] > point[1]) != rises && (side(edge.from, edge.to, point) > 0) == rises
            {
                crossed.push(edge.obstacle);
            }
        });
        crossed.retain(|&obstacle| wedges.iter().all(|wedge| wedge.obstacle != obstacle));
        crossed.sort_unstable();
        crossed.chunk_by(|a, b| a == b).find(|run| run.len() % 2 == 1).map(|run| run[0])
    }

    /// Why nobody can stand at a point, if so.
    pub(super) fn objection(&self, point: Point) -> Option<String> {
        let wedges = self.wedges(point);
        if wedges.len() > 1 && openings(&wedges).len() != 1 {
            let (a, b) = (wedges[0].obstacle, wedges[1].obstacle);
            let (a, b) = (a.min(b), a.max(b));
            return Some(format!("is shut in where obstacle {a} touches obstacle {b}"));
        }
        self.surrounding(point, &wedges).map(|obstacle| format!("is inside obstacle {obstacle}"))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.edges.all.is_empty()
    }

    /// The openings of more than half a turn: only at these can a shortest path bend.
    pub(super) fn bends(&self) -> Vec<Sector> {
        let is_first_there = |edge: &Edge, opening: &Sector| opening.last == edge.to;
        let at_edges = self.edges.all.iter().zip(&self.openings);
        at_edges
            .filter_map(|(edge, openings)| {
                openings.iter().find(|open| open.is_over_half() && is_first_there(edge, open))
            })
            .copied()
            .collect()
    }

    /// Whether the straight way between two points, at which one can stand, is free.
    #[inline]
    pub(super) fn sees(&self, p: Point, q: Point, last: &mut Blocker) -> bool {
        if last.0.is_some_and(|at| self.blocks(at, &self.edges.all[at], p, q)) {
            return false;
        }
        let found = self.edges.find([p, q], |at, edge| self.blocks(at, edge, p, q));
        last.0 = found.or(last.0);
        found.is_none()
    }

    /// Whether an edge, with the corner at its start, stops the way from `p` to `q`.
    #[inline]
    fn blocks(&self, at: usize, edge: &Edge, p: Point, q: Point) -> bool {
        match side(p, q, edge.from) {
            0 => {
                is_between(p, q, edge.from)
                    && !self.openings[at].iter().any(|open| open.holds(p) && open.holds(q))
            }
            start if start * side(p, q, edge.to) < 0 => {
                let sides = [p, q].map(|end| side(edge.from, edge.to, end));
                // One end is on the obstacle's side, and the other is not.
                (sides[0] > 0) != (sides[1] > 0)
            }
            _ => false,
        }
    }
}

/// The sectors between wedges that do not overlap.
fn openings(wedges: &[Wedge]) -> Vec<Sector> {
    let after = |wedge: &Wedge| {
        let rest = Sector { first: wedge.sector.last, ..wedge.sector };
        let next = wedges.iter().map(|other| other.sector.first).min_by(|&a, &b| rest.order(a, b));
        next.map(|last| Sector { last, ..rest }).filter(|opening| !opening.is_empty())
    };
    wedges.iter().filter_map(after).collect()
}

/// The edges of an outline, anticlockwise.
fn edges_of(obstacle: usize, outline: &[Point]) -> Result<Vec<Edge>> {
    for (at, corner) in outline.iter().enumerate() {
        require!(
            corner.iter().all(|value| value.abs() <= MAX_MAGNITUDE),
            "obstacle",
            "{obstacle} has {corner:?} as corner {at}; it must be finite and within {MAX_MAGNITUDE:e}"
        );
    }
    let mut corners = outline.to_vec();
    corners.dedup();
    if corners.len() > 1 && corners.first() == corners.last() {
        corners.pop();
    }
    let len = corners.len();
    require!(
        len >= 3,
        "obstacle",
        "{obstacle} has {len} distinct corners, and needs 3; draw a wall as a thin polygon"
    );
    let mut edges: Vec<Edge> = (0..len)
        .map(|at| {
            let [before, from, to] = [at + len - 1, at, at + 1].map(|at| corners[at % len]);
            Edge { before, from, to, obstacle }
        })
        .collect();
    for &Edge { before, from, to, .. } in &edges {
        require!(
            !Sector { tip: from, first: to, last: before }.is_empty(),
            "obstacle",
            "{obstacle} doubles back at {from:?}, so it has no width there; \
             draw a wall as a thin polygon"
        );
    }
    let leftmost = edges.iter().reduce(|a, b| if b.from < a.from { b } else { a });
    if leftmost.is_some_and(|edge| side(edge.before, edge.from, edge.to) < 0) {
        edges.iter_mut().for_each(|edge| std::mem::swap(&mut edge.before, &mut edge.to));
    }
    Ok(edges)
}

fn overlap(a: usize, b: usize, corner: Point) -> Error {
    Error::Data(if a == b {
        format!(
            "obstacle {a} crosses itself, at or next to its corner {corner:?}; list its corners in order"
        )
    } else {
        let (a, b) = (a.min(b), a.max(b));
        format!(
            "obstacles {a} and {b} overlap, at or next to the corner {corner:?}; \
             merge them into one polygon"
        )
    })
}
