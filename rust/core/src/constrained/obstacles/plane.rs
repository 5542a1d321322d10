//! Exact questions about points and directions in the plane.

use std::cmp::Ordering::{self, Equal, Greater, Less};

/// A place on the map.
pub type Point = [f64; 2];

/// Where `c` is for one who looks from `a` to `b`: 1 on the left, -1 on the right, 0 in line.
#[inline]
pub(super) fn side(a: Point, b: Point, c: Point) -> i8 {
    let coord = |[x, y]: Point| robust::Coord { x, y };
    let area = robust::orient2d(coord(a), coord(b), coord(c));
    i8::from(area > 0.0) - i8::from(area < 0.0)
}

#[inline]
pub(super) fn length(a: Point, b: Point) -> f64 {
    let (across, up) = (a[0] - b[0], a[1] - b[1]);
    (across * across + up * up).sqrt()
}

/// Whether `c` is in the box that `a` and `b` span, and so between them if it is in line.
#[inline]
pub(super) fn is_between(a: Point, b: Point, c: Point) -> bool {
    (0..2).all(|axis| a[axis].min(b[axis]) <= c[axis] && c[axis] <= a[axis].max(b[axis]))
}

/// Whether two segments cross at a point that is an end of neither.
#[inline]
pub(super) fn cross([a, b]: [Point; 2], [c, d]: [Point; 2]) -> bool {
    side(a, b, c) * side(a, b, d) < 0 && side(c, d, a) * side(c, d, b) < 0
}

/// The directions from `tip`, anticlockwise from that of `first` to that of `last`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sector {
    pub tip: Point,
    pub first: Point,
    pub last: Point,
}

impl Sector {
    /// The turn from `first` to a point: 0 none, 1 less than half, 2 half, 3 more.
    fn turn(&self, to: Point) -> u8 {
        match side(self.tip, self.first, to) {
            1 => 1,
            -1 => 3,
            _ if is_between(self.first, to, self.tip) => 2,
            _ => 0,
        }
    }

    /// Orders two points by the turn from `first` to them.
    pub(super) fn order(&self, a: Point, b: Point) -> Ordering {
        self.turn(a).cmp(&self.turn(b)).then_with(|| match side(self.tip, a, b) {
            1 => Less,
            -1 => Greater,
            _ => Equal,
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.turn(self.last) == 0
    }

    pub(super) fn is_over_half(&self) -> bool {
        self.turn(self.last) == 3
    }

    /// Whether a point is in one of these directions, both ends included, or is the tip.
    pub(super) fn holds(&self, point: Point) -> bool {
        point == self.tip || self.order(point, self.last) != Greater
    }

    /// Whether the line from a point through the tip has both ends of the sector on one side.
    #[inline]
    pub(super) fn is_grazed_from(&self, point: Point) -> bool {
        side(point, self.tip, self.first) * side(point, self.tip, self.last) >= 0
    }
}
