use super::*;
use crate::distance::*;
use crate::structures::*;
use crate::*;
pub(super) struct Grid;
#[allow(unused)]
impl Grid {
    pub(super) fn pays(_: &Space) -> bool {
        false
    }
    pub(super) fn new(_: &Vectors, _: f64, _: &Context) -> Result<Option<Self>> {
        Ok(None)
    }
    pub(super) fn order(&self) -> &[u32] {
        &[]
    }
    pub(super) fn crowding(&self, _: f64, _: &Quota, _: &Context) -> Result<Crowding> {
        unreachable!()
    }
    pub(super) fn link(&self, _: f64, _: &BitSet, _: &UnionFind, _: &Context) -> Result<()> {
        unreachable!()
    }
    pub(super) fn search<C, R>(
        &self,
        _: (&BitSet, &BitSet),
        _: impl Fn() -> C,
        _: impl Fn(C) -> R,
        _: &Context,
    ) -> Result<Vec<Vec<R>>> {
        unreachable!()
    }
}
