//! The rows among which medoids are sought.

use coterie_kernels::{Lanes, TILE, zeroed};

use crate::context::{chunks, task_rows};
use crate::data::Matrix;
use crate::distance::{Block, Metric, Precomputed, Space};
use crate::{Context, Result};

/// The most rows whose distances are remembered: 32 MB of them.
const MOST_REMEMBERED: usize = 2048;

/// Bytes for each row in a search, besides copies of its values.
const ROW_BYTES: usize = 128;

/// Rows of positive weight, in rising order. A row's *place* is its position among them.
pub(super) struct Members<'a> {
    pub space: Space<'a>,
    /// For each place, its row of `space`.
    pub block: Block,
    /// For each place, its row of the data.
    pub rows: Vec<u32>,
    pub weights: Vec<f64>,
}

impl<'a> Members<'a> {
    pub(super) fn new(
        space: &Space<'a>,
        rows: impl Iterator<Item = (u32, f64)>,
        context: &Context,
    ) -> Result<Self> {
        let bytes = ROW_BYTES * rows.size_hint().1.unwrap_or_default();
        context.reserve(bytes, "the search for medoids", "use CLARA, or a smaller sample")?;
        let (rows, weights): (Vec<u32>, Vec<f64>) = rows.unzip();
        let block = space.gather(rows.clone(), context)?;
        let space = match space {
            Space::Precomputed(Precomputed::Dense(matrix)) => {
                Space::Precomputed(Precomputed::Dense(matrix.symmetric_by_row()))
            }
            _ => space.clone(),
        };
        Ok(Self { space, block, rows, weights })
    }

    /// Calls a caller's function once for each pair of a few rows, where a search would call it
    /// many times.
    pub(super) fn remembering(self, context: &Context) -> Result<Self> {
        let len = self.len();
        if !matches!(self.space, Space::Function(..)) || len > MOST_REMEMBERED {
            return Ok(self);
        }
        let mut all = zeroed(len * len);
        context.map(all.chunks_mut(len).enumerate(), |(place, out)| {
            let later = Block::listing(self.rows[place..].to_vec());
            let mut measured = vec![[0.0; TILE]; later.n_tiles()];
            let from = (&self.space, &self.rows[place..=place]);
            self.space.measure(from, (&later, 0..later.n_tiles()), &mut measured)?;
            out[place..].copy_from_slice(&measured.as_flattened()[..len - place]);
            Ok(())
        })?;
        (0..len).for_each(|a| (0..a).for_each(|b| all[a * len + b] = all[b * len + a]));
        let matrix = Matrix::from_vec(all, len, context).map_err(|error| error.within("metric"))?;
        let space = Space::new(matrix, &Metric::Precomputed, context)?;
        Ok(Self { space, block: Block::listing((0..len as u32).collect()), ..self })
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// The places of those rows of the data that are members.
    pub(super) fn places_of(&self, rows: &[u32]) -> Vec<u32> {
        rows.iter().filter_map(|row| Some(self.rows.binary_search(row).ok()? as u32)).collect()
    }

    /// The rows of `space` at some places.
    pub(super) fn listed(&self, places: impl IntoIterator<Item = u32>) -> Vec<u32> {
        places.into_iter().map(|place| self.block.rows()[place as usize]).collect()
    }

    /// The distance from one member to each.
    pub(super) fn measure(
        &self,
        from: u32,
        out: &mut [Lanes<f64>],
        context: &Context,
    ) -> Result<()> {
        let from = [self.block.rows()[from as usize]];
        context.map(chunks(out, task_rows(1 + self.space.cycles()) / TILE), |(first, out)| {
            let tiles = first..first + out.len();
            self.space.measure((&self.space, &from), (&self.block, tiles), out)?;
            self.space.expand_all(out);
            Ok(())
        })?;
        Ok(())
    }
}
