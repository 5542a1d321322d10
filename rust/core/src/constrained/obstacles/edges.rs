//! The edges of the obstacles, in a tree of boxes that finds those near a segment.

use std::ops::Range;

use super::plane::Point;

const LEAF: usize = 4;

/// Covers the rounding of a product of two differences.
const SLACK: f64 = 8.0 * f64::EPSILON;

/// An edge with its obstacle on the left.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    /// The corner before `from`.
    pub before: Point,
    pub from: Point,
    pub to: Point,
    pub obstacle: usize,
}

struct Node {
    low: Point,
    high: Point,
    /// The next node that is not below this one.
    after: usize,
    /// Empty unless it is a leaf.
    edges: Range<usize>,
}

impl Node {
    /// False only if the segment certainly misses the box.
    #[inline]
    fn may_meet(&self, p: Point, q: Point, [low, high]: [Point; 2]) -> bool {
        if (self.low[0] > high[0])
            | (self.high[0] < low[0])
            | (self.low[1] > high[1])
            | (self.high[1] < low[1])
        {
            return false;
        }
        let span = |axis: usize| {
            let step = q[1 - axis] - p[1 - axis];
            let (a, b) = (step * (self.low[axis] - p[axis]), step * (self.high[axis] - p[axis]));
            (if a < b { a } else { b }, if a < b { b } else { a })
        };
        let is_above = |a: f64, b: f64| a - b > SLACK * (a.abs() + b.abs());
        let (across, up) = (span(0), span(1));
        !(is_above(across.0, up.1) | is_above(up.0, across.1))
    }
}

pub(super) struct Edges {
    pub all: Vec<Edge>,
    /// In depth-first order.
    nodes: Vec<Node>,
}

impl Edges {
    pub(super) fn new(all: Vec<Edge>) -> Self {
        let mut edges = Self { all, nodes: Vec::new() };
        if !edges.all.is_empty() {
            edges.split(0..edges.all.len());
        }
        edges
    }

    fn split(&mut self, range: Range<usize>) {
        let part = &mut self.all[range.clone()];
        let ends = |axis: usize| part.iter().flat_map(move |edge| [edge.from[axis], edge.to[axis]]);
        let low = [0, 1].map(|axis| ends(axis).fold(f64::INFINITY, f64::min));
        let high = [0, 1].map(|axis| ends(axis).fold(f64::NEG_INFINITY, f64::max));
        let node = self.nodes.len();
        self.nodes.push(Node { low, high, after: 0, edges: range.clone() });
        if part.len() > LEAF {
            let (axis, half) = (usize::from(high[1] - low[1] > high[0] - low[0]), part.len() / 2);
            let middle = |edge: &Edge| edge.from[axis] + edge.to[axis];
            part.select_nth_unstable_by(half, |a, b| middle(a).total_cmp(&middle(b)));
            self.nodes[node].edges = 0..0;
            self.split(range.start..range.start + half);
            self.split(range.start + half..range.end);
        }
        self.nodes[node].after = self.nodes.len();
    }

    /// The greatest first coordinate.
    pub(super) fn right_end(&self) -> f64 {
        self.nodes.first().map_or(0.0, |root| root.high[0])
    }

    /// The first edge to pass a test, which is put to all that the segment meets and a few more.
    #[inline]
    pub(super) fn find(
        &self,
        [p, q]: [Point; 2],
        mut test: impl FnMut(usize, &Edge) -> bool,
    ) -> Option<usize> {
        let bounds = [[p[0].min(q[0]), p[1].min(q[1])], [p[0].max(q[0]), p[1].max(q[1])]];
        let mut at = 0;
        while let Some(node) = self.nodes.get(at) {
            if !node.may_meet(p, q, bounds) {
                at = node.after;
                continue;
            }
            if let Some(found) = node.edges.clone().find(|&edge| test(edge, &self.all[edge])) {
                return Some(found);
            }
            at += 1;
        }
        None
    }

    /// Visits all edges that the segment meets, and a few more.
    pub(super) fn visit(&self, segment: [Point; 2], mut visit: impl FnMut(&Edge)) {
        self.find(segment, |_, edge| {
            visit(edge);
            false
        });
    }
}
