//! Disjoint sets that any number of threads can merge at once, without locks.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use coterie_kernels::zeroed;

/// Disjoint sets of `0..len`. The root of a set is its least member, in whatever order it was
/// merged.
#[derive(Debug)]
pub struct UnionFind {
    /// How far below each member its parent is: zero for a root, so nothing needs initialising.
    /// A parent is always a lesser member of the same set, so relaxed ordering is enough.
    drops: Vec<AtomicU32>,
}

impl UnionFind {
    /// Every number in a set of its own.
    pub fn new(len: usize) -> Self {
        Self { drops: zeroed::<u32>(len).into_iter().map(AtomicU32::new).collect() }
    }

    #[inline]
    fn parent(&self, member: u32) -> u32 {
        member - self.drops[member as usize].load(Relaxed)
    }

    /// The root of a member's set. Equal roots always mean one set; unequal ones mean two only
    /// when no thread is merging.
    #[inline]
    pub fn find(&self, mut member: u32) -> u32 {
        loop {
            let parent = self.parent(member);
            let grandparent = self.parent(parent);
            if parent == grandparent {
                return parent;
            }
            self.drops[member as usize].store(member - grandparent, Relaxed);
            member = grandparent;
        }
    }

    /// Merges the sets of two members. Returns false if they were one already.
    #[inline]
    pub fn union(&self, mut a: u32, mut b: u32) -> bool {
        loop {
            (a, b) = (self.find(a), self.find(b));
            if a == b {
                return false;
            }
            if self.drops[a.max(b) as usize]
                .compare_exchange(0, a.abs_diff(b), Relaxed, Relaxed)
                .is_ok()
            {
                return true;
            }
        }
    }

    /// Puts a member under a lesser one: a quicker [`Self::union`] for a member that is alone
    /// and that no other thread is merging.
    #[inline]
    pub fn attach(&self, member: u32, lesser: u32) {
        self.drops[member as usize].store(member - lesser, Relaxed);
    }
}
