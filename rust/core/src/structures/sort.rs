//! Sorting many integers on all threads.

use coterie_kernels::zeroed;

use crate::context::chunks;
use crate::{Context, Result};

/// Keys that one task makes and deals into buckets, within the cache.
const RUN: usize = 1 << 15;

/// `key_of(i)` for each `i` below `len`, in rising order. Keys must be below `1 << bits`.
///
/// One radix pass on the leading bits leaves buckets that are small enough to sort in the cache.
pub(crate) fn sorted_keys(
    len: usize,
    bits: u32,
    key_of: impl Fn(usize) -> u64 + Sync,
    context: &Context,
) -> Result<Vec<u64>> {
    let leading = (len / 512).max(2).ilog2().min(11).min(bits);
    let bucket_of = |key: u64| (key >> (bits - leading)) as usize;
    let mut dealt: Vec<u64> = zeroed(len);
    let ends = context.map_with(chunks(&mut dealt, RUN), Vec::new, |keys, (first, dealt)| {
        keys.clear();
        keys.extend((first..first + dealt.len()).map(&key_of));
        // Each entry is first a bucket's size, then where it starts, and at last where it ends.
        let mut cursors = vec![0u32; 1 << leading];
        keys.iter().for_each(|&key| cursors[bucket_of(key)] += 1);
        cursors.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        for &key in &*keys {
            let cursor = &mut cursors[bucket_of(key)];
            dealt[*cursor as usize] = key;
            *cursor += 1;
        }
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
    context.map(buckets.collect::<Vec<_>>().into_iter(), |(bucket, keys)| {
        pieces(bucket).fold(0, |start, piece| {
            keys[start..start + piece.len()].copy_from_slice(piece);
            start + piece.len()
        });
        keys.sort_unstable();
        Ok(())
    })?;
    Ok(sorted)
}
