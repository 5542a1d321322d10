//! Every maximal submatrix, by appending columns depth first. Each step is an AND with the set of
//! rows that rise from the last column to the new one.
//!
//! If a column fits before the last in all the rows, it also does in every longer sequence, so the
//! branch holds nothing maximal and is cut. Any other sequence starts a maximal one, so only
//! `min_columns` can make the work outgrow the answer. Against that, a row is dropped once it has
//! too few greater values left. Where few rows remain, the sets are made anew for those alone.

use std::sync::Arc;

use coterie_kernels::orders::{Block, count_rises, fits_between, intersect, mark_rises};
use coterie_kernels::{TILE, lanes_of};

use super::{Heights, Opsm};
use crate::pattern::{Enumeration, Search, Task};
use crate::{Context, Result};

/// Sets of some of the rows. Column `width` stands for the start, which is below every value.
struct Sets {
    /// The row of the matrix that each bit stands for.
    rows: Vec<u32>,
    /// For each two columns, the rows that rise from the first to the second.
    rises: Vec<Block>,
    /// For each length from 1 and each column, the rows with a rise so long that starts there.
    room: Vec<Block>,
    blocks: usize,
}

/// A sequence that has children.
struct Prefix {
    sets: Arc<Sets>,
    rows: Vec<Block>,
    /// The start, and then the columns.
    path: Vec<u32>,
    /// The columns that enough of the rows rise to.
    followers: Vec<u32>,
}

pub(super) struct Node(Arc<Prefix>, u32);

#[derive(Default)]
pub(super) struct Scratch {
    rows: Vec<Block>,
    path: Vec<u32>,
    counts: Vec<[u32; 2]>,
    members: Vec<u32>,
}

pub(super) struct Exact {
    heights: Heights,
    min_rows: usize,
    min_columns: usize,
}

pub(super) fn start(
    heights: Heights,
    wanted: &Opsm,
    context: &Context,
) -> Result<Enumeration<Exact>> {
    let (n_rows, width) = (heights.n_rows, heights.width);
    let search = Exact { heights, min_rows: wanted.min_rows, min_columns: wanted.min_columns };
    if search.min_rows > n_rows || search.min_columns > width {
        return Ok(Enumeration::new(search, Vec::new()));
    }
    // The smaller sets of the branches under way take up to some four times as much again.
    let bytes = (width + 1 + search.min_columns) * width * n_rows.div_ceil(Block::ROWS) * 64;
    let copies = if search.is_worth_narrowing(n_rows / 8, n_rows) { 5 } else { 1 };
    let (work, remedy) = ("a set of rows for each two columns", "use method='beam'");
    context.reserve(copies * bytes + 2 * n_rows * width, work, remedy)?;
    let followers = (0..width as u32).collect();
    let root =
        search.prefix((0..n_rows as u32).collect(), vec![width as u32], followers, context)?;
    let root = Arc::new(root);
    let roots = (0..width as u32).rev().map(|column| Node(root.clone(), column)).collect();
    Ok(Enumeration::new(search, roots))
}

impl Exact {
    /// A sequence with sets that cover its own rows only.
    fn prefix(
        &self,
        rows: Vec<u32>,
        path: Vec<u32>,
        followers: Vec<u32>,
        context: &Context,
    ) -> Result<Prefix> {
        let (width, tiles) = (self.heights.width, rows.len().div_ceil(TILE));
        let mut heights = vec![[0; TILE]; width * tiles];
        for (tile, rows) in rows.chunks(TILE).enumerate() {
            if tile % 256 == 255 {
                context.check()?;
            }
            for (lane, &row) in rows.iter().enumerate() {
                for (column, &height) in self.heights.row(row as usize).iter().enumerate() {
                    heights[column * tiles + tile][lane] = height;
                }
            }
        }
        let column = |column: usize| &heights[column * tiles..][..tiles];
        let level = |height: u16| vec![[height; TILE]; tiles];
        let (blocks, start) = (tiles.div_ceil(Block::TILES), level(u16::MAX));
        let mut rises = vec![Block::default(); (width + 1) * width * blocks];
        context.map(rises.chunks_mut(width * blocks).enumerate(), |(from, sets)| {
            let from = if from == width { &start } else { column(from) };
            for (to, set) in sets.chunks_mut(blocks).enumerate() {
                mark_rises(from, column(to), set);
            }
            Ok(())
        })?;
        let mut room = rises[width * width * blocks..].repeat(self.min_columns);
        context.map(room.chunks_mut(width * blocks).enumerate().skip(1), |(shorter, sets)| {
            let to = level(shorter as u16);
            for (from, set) in sets.chunks_mut(blocks).enumerate() {
                mark_rises(column(from), &to, set);
            }
            Ok(())
        })?;
        // Bits past the last row are in no set of rises, so the first step clears them.
        let all = vec![Block([u64::MAX; Block::TILES]); blocks];
        Ok(Prefix {
            sets: Arc::new(Sets { rows, rises, room, blocks }),
            rows: all,
            path,
            followers,
        })
    }

    /// For each column: the rows that rise to it from the end of `path`, and those in which it
    /// leaves room for a sequence that is long enough.
    fn steps<'a>(&self, sets: &'a Sets, path: &[u32]) -> [&'a [Block]; 2] {
        let (run, last) = (self.heights.width * sets.blocks, path[path.len() - 1] as usize);
        let still_needed = self.min_columns.saturating_sub(path.len());
        [&sets.rises[last * run..][..run], &sets.room[still_needed * run..][..run]]
    }

    /// New sets cost about as much as fifty visits, which a branch with rows to spare repays.
    fn is_worth_narrowing(&self, rows: usize, covered: usize) -> bool {
        covered > 4 * Block::ROWS && 8 * rows <= covered && rows >= 8 * self.min_rows
    }
}

impl Sets {
    fn list(&self, rows: &[Block], members: &mut Vec<u32>) {
        members.clear();
        for (words, names) in rows.iter().zip(self.rows.chunks(Block::ROWS)) {
            for (tile, &word) in words.0.iter().enumerate() {
                members.extend(lanes_of(word).map(|lane| names[tile * TILE + lane]));
            }
        }
    }
}

impl Search for Exact {
    type Node = Node;
    type Scratch = Scratch;

    fn visit(
        &self,
        Node(parent, column): Node,
        Scratch { rows, path, counts, members }: &mut Scratch,
        task: &mut Task<Node>,
        context: &Context,
    ) -> Result<()> {
        let (sets, width) = (&parent.sets, self.heights.width);
        let [rises, room] =
            self.steps(sets, &parent.path).map(|each| &each[column as usize * sets.blocks..]);
        let support = intersect([&parent.rows, rises, room], rows);
        path.clone_from(&parent.path);
        path.push(column);
        task.spend(4 * (sets.blocks + width * path.len()));
        if support < self.min_rows || fits_between(rows, &sets.rises, width, path) {
            return Ok(());
        }

        count_rises(rows, self.steps(sets, path), &parent.followers, counts);
        task.spend(parent.followers.len() * (10 + 3 * sets.blocks));
        if path.len() > self.min_columns && counts.iter().all(|count| count[0] as usize != support)
        {
            sets.list(rows, members);
            task.report(members.iter().copied(), path[1..].iter().copied());
        }

        let frequent = |kind: usize| {
            let counted = parent.followers.iter().zip(counts.iter());
            counted.filter(move |each| each.1[kind] as usize >= self.min_rows).map(|each| *each.0)
        };
        if frequent(1).next().is_none() {
            return Ok(());
        }
        let (path, followers) = (path.clone(), frequent(0).collect());
        let prefix = Arc::new(if self.is_worth_narrowing(support, sets.rows.len()) {
            sets.list(rows, members);
            task.spend(support * width * (2 + width / 16));
            self.prefix(members.clone(), path, followers, context)?
        } else {
            Prefix { sets: sets.clone(), rows: rows.clone(), path, followers }
        });
        frequent(1).rev().for_each(|next| task.push(Node(prefix.clone(), next)));
        Ok(())
    }
}
