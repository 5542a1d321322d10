//! The result of every pattern method, in flat arrays.

use std::cmp::Reverse;

use crate::error::require;
use crate::{Context, Error, Result};

/// Lists of rows or of columns, one after another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lists {
    members: Vec<u32>,
    ends: Vec<usize>,
}

impl Lists {
    /// Checks lists of numbers below `limit`, each of which stops at its place in `ends`.
    pub fn new(members: Vec<u32>, ends: Vec<usize>, limit: usize) -> Result<Self> {
        let is_whole = ends.is_sorted() && ends.last().map_or(0, |&end| end) == members.len();
        if !is_whole || members.iter().any(|&member| member as usize >= limit) {
            return Err(Error::Data("the biclusters do not fit their matrix".into()));
        }
        Ok(Self { members, ends })
    }

    /// One of the lists.
    #[inline]
    pub fn get(&self, at: usize) -> &[u32] {
        &self.members[at.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[at]]
    }

    /// The members, and where each list ends.
    pub fn into_parts(self) -> (Vec<u32>, Vec<usize>) {
        (self.members, self.ends)
    }

    fn push(&mut self, members: impl IntoIterator<Item = u32>) {
        self.members.extend(members);
        self.ends.push(self.members.len());
    }

    fn append(&mut self, other: &Self) {
        let offset = self.members.len();
        self.members.extend_from_slice(&other.members);
        self.ends.extend(other.ends.iter().map(|end| end + offset));
    }

    fn span(&self) -> usize {
        self.members.iter().max().map_or(0, |&last| last as usize + 1)
    }
}

/// Pairs of rows and columns. Rows rise, and so do columns unless their order is the pattern.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Biclusters {
    rows: Lists,
    columns: Lists,
}

impl Biclusters {
    /// Pairs each list of rows with a list of columns.
    pub fn new(rows: Lists, columns: Lists) -> Result<Self> {
        if rows.ends.len() != columns.ends.len() {
            return Err(Error::Data("the lists of rows and of columns differ in number".into()));
        }
        Ok(Self { rows, columns })
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.rows.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rows and the columns of one.
    #[inline]
    pub fn get(&self, at: usize) -> (&[u32], &[u32]) {
        (self.rows.get(at), self.columns.get(at))
    }

    /// The rows and the columns of each.
    pub fn iter(&self) -> impl Iterator<Item = (&[u32], &[u32])> {
        (0..self.len()).map(|at| self.get(at))
    }

    /// Adds one.
    pub fn push(
        &mut self,
        rows: impl IntoIterator<Item = u32>,
        columns: impl IntoIterator<Item = u32>,
    ) {
        self.rows.push(rows);
        self.columns.push(columns);
    }

    /// Adds all of another's.
    pub fn append(&mut self, other: &Self) {
        self.rows.append(&other.rows);
        self.columns.append(&other.columns);
    }

    /// The memory that they take.
    pub fn bytes(&self) -> usize {
        4 * (self.rows.members.len() + self.columns.members.len()) + 16 * self.len()
    }

    /// The lists of rows and those of columns.
    pub fn into_lists(self) -> (Lists, Lists) {
        (self.rows, self.columns)
    }

    /// The first `count`, in canonical order: most cells first, then by columns, then by rows.
    pub fn canonical(&self, count: usize, context: &Context) -> Result<Self> {
        let cells = |at| self.rows.get(at).len() * self.columns.get(at).len();
        let mut order: Vec<_> =
            (0..count.min(self.len())).map(|at| (Reverse(cells(at)), at)).collect();
        order.sort_unstable();
        let equally_large: Vec<_> = order.chunk_by_mut(|a, b| a.0 == b.0).collect();
        context.map(equally_large.into_iter(), |tied| {
            tied.sort_unstable_by_key(|&(_, at)| (self.columns.get(at), self.rows.get(at)));
            Ok(())
        })?;
        let mut sorted = Self::default();
        sorted.rows.members.reserve_exact(self.rows.members.len());
        for (_, at) in order {
            context.step()?;
            let (rows, columns) = self.get(at);
            sorted.push(rows.iter().copied(), columns.iter().copied());
        }
        Ok(sorted)
    }

    /// The places of those that stay when each in turn is dropped if it shares, with one that has
    /// stayed, more than `max_overlap` of the cells of the smaller of the two.
    pub fn without_overlap(&self, max_overlap: f64, context: &Context) -> Result<Vec<usize>> {
        require!((0.0..=1.0).contains(&max_overlap), "max_overlap", "must be from 0 to 1");
        context.reserve(24 * self.rows.span(), "filtering biclusters", "use fewer rows")?;
        let mut kept_with_row = vec![Vec::<usize>::new(); self.rows.span()];
        let mut last_with_column = vec![usize::MAX; self.columns.span()];
        let (mut kept, mut shared_rows, mut met) = (Vec::new(), Vec::new(), Vec::new());
        context.begin("filtering", self.len());
        for (at, (rows, columns)) in self.iter().enumerate() {
            context.step()?;
            columns.iter().for_each(|&column| last_with_column[column as usize] = at);
            for &other in rows.iter().flat_map(|&row| &kept_with_row[row as usize]) {
                if shared_rows[other] == 0 {
                    met.push(other);
                }
                shared_rows[other] += 1;
            }
            let overlaps = |&other: &usize| {
                let (its_rows, its_columns) = self.get(kept[other]);
                let smaller = (rows.len() * columns.len()).min(its_rows.len() * its_columns.len());
                let shared = its_columns.iter().filter(|&&c| last_with_column[c as usize] == at);
                (shared_rows[other] * shared.count()) as f64 / smaller as f64 > max_overlap
            };
            if !met.iter().any(overlaps) {
                rows.iter().for_each(|&row| kept_with_row[row as usize].push(kept.len()));
                kept.push(at);
                shared_rows.push(0);
            }
            met.drain(..).for_each(|other| shared_rows[other] = 0);
        }
        Ok(kept)
    }
}
