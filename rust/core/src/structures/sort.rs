//! Sorting many integers on all threads.

use std::ops::Range;

use coterie_kernels::zeroed;

use crate::context::chunks;
use crate::{Context, Result};

/// Keys that one task makes and deals into buckets, within the cache.
const RUN: usize = 1 << 15;

/// Waking other threads takes longer than sorting this many keys.
const MOST_ON_ONE_THREAD: usize = 1 << 12;

/// Writes keys to `out` by bucket, each bucket's in the order given, and notes where each ends.
#[inline]
fn deal<'a>(
    pieces: impl Iterator<Item = &'a [u64]> + Clone,
    (bucket_of, n_buckets): (impl Fn(u64) -> usize, usize),
    cursors: &mut Vec<u32>,
    out: &mut [u64],
) {
    // Each entry is first a bucket's size, then where it starts, and at last where it ends.
    cursors.clear();
    cursors.resize(n_buckets, 0);
    let cursors = cursors.as_mut_slice();
    for piece in pieces.clone() {
        for &key in piece {
            cursors[bucket_of(key)] += 1;
        }
    }
    cursors.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
    for piece in pieces {
        for &key in piece {
            let cursor = &mut cursors[bucket_of(key)];
            out[*cursor as usize] = key;
            *cursor += 1;
        }
    }
}

/// `key_of(i)` for each `i` below `len`, in rising order. Keys must be below `1 << bits`.
///
/// One radix pass on the leading bits leaves buckets that fit in the cache. A second leaves
/// few keys to compare or, where only a row number is left, keys that are already in order.
pub(crate) fn sorted_keys(
    len: usize,
    bits: u32,
    key_of: impl Fn(usize) -> u64 + Sync,
    context: &Context,
) -> Result<Vec<u64>> {
    sorted_runs(len, bits, |span, keys| keys.extend(span.map(&key_of)), context)
}

/// [`sorted_keys`] with a function that appends the keys of a run of items.
pub(crate) fn sorted_runs(
    len: usize,
    bits: u32,
    append: impl Fn(Range<usize>, &mut Vec<u64>) + Sync,
    context: &Context,
) -> Result<Vec<u64>> {
    if len <= MOST_ON_ONE_THREAD {
        let mut keys = Vec::with_capacity(len);
        append(0..len, &mut keys);
        keys.sort_unstable();
        return Ok(keys);
    }
    let leading = (len / 512).ilog2().min(11).min(bits);
    let bucket_of = |key: u64| (key >> (bits - leading)) as usize;
    let mut dealt: Vec<u64> = zeroed(len);
    let ends = context.map_with(chunks(&mut dealt, RUN), Vec::new, |keys, (first, dealt)| {
        keys.clear();
        append(first..first + dealt.len(), keys);
        let mut cursors = Vec::new();
        deal(std::iter::once(&keys[..]), (bucket_of, 1 << leading), &mut cursors, dealt);
        Ok(cursors)
    })?;
    let pieces = |bucket: usize| {
        dealt.chunks(RUN).zip(&ends).map(move |(run, ends)| {
            &run[bucket.checked_sub(1).map_or(0, |before| ends[before] as usize)
                ..ends[bucket] as usize]
        })
    };
    let mut sorted = zeroed(len);
    let mut rest = sorted.as_mut_slice();
    let buckets = (0..1 << leading).map(|bucket| {
        (bucket, rest.split_off_mut(..pieces(bucket).map(<[u64]>::len).sum()).unwrap_or_default())
    });
    let buckets = buckets.collect::<Vec<_>>().into_iter();
    context.map_with(buckets, Vec::new, |cursors, (bucket, keys)| {
        let next = (keys.len() / 8).max(1).ilog2().min(11).min(bits - leading);
        let part_of = |key: u64| (key >> (bits - leading - next)) as usize & ((1 << next) - 1);
        deal(pieces(bucket), (part_of, 1 << next), cursors, keys);
        cursors.iter().fold(0, |start, &end| {
            keys[start..end as usize].sort_unstable();
            end as usize
        });
        Ok(())
    })?;
    Ok(sorted)
}
