//! The product of a tile of sketches with a list of others: where wide data spends its time.

use fearless_simd::prelude::*;

use super::{NORM, Precision, STEP, Sketcher, TOTAL, floats};
use crate::{Lanes, TILE};

/// One 32-bit word of a dot product: an `f32`, or four bytes.
trait Word<S: Simd>: Copy {
    /// For bytes, what is added to one side to make it unsigned, as the instructions need.
    const OFFSET: Option<u8>;

    fn multiply_add(self, total: S::u32s, lanes: S::u32s, probe: S::u32s) -> S::u32s;
}

#[derive(Clone, Copy)]
struct Float;

impl<S: Simd> Word<S> for Float {
    const OFFSET: Option<u8> = None;

    #[inline(always)]
    fn multiply_add(self, total: S::u32s, lanes: S::u32s, probe: S::u32s) -> S::u32s {
        // Not `from_bits` and `to_bits`: they are not marked inline, so they can become calls.
        let (total, probe) = (total.bitcast::<S::f32s>(), probe.bitcast::<S::f32s>());
        lanes.bitcast::<S::f32s>().mul_add(probe, total).bitcast()
    }
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code)]
mod bytes {
    use std::arch::x86_64::*;

    use fearless_simd::{Avx2, Avx512, prelude::*, u32x8, u32x16};

    impl super::Word<Self> for Avx512 {
        const OFFSET: Option<u8> = Some(127);

        #[inline(always)]
        fn multiply_add(
            self,
            total: u32x16<Self>,
            a: u32x16<Self>,
            b: u32x16<Self>,
        ) -> u32x16<Self> {
            // SAFETY: this token proves AVX-512 with VNNI.
            unsafe { _mm512_dpbusd_epi32(total.into(), a.into(), b.into()) }.simd_into(self)
        }
    }

    impl super::Word<Self> for Avx2 {
        const OFFSET: Option<u8> = Some(90);

        #[inline(always)]
        fn multiply_add(self, total: u32x8<Self>, a: u32x8<Self>, b: u32x8<Self>) -> u32x8<Self> {
            // SAFETY: this token proves AVX2.
            let quads = unsafe {
                _mm256_madd_epi16(_mm256_maddubs_epi16(a.into(), b.into()), _mm256_set1_epi16(1))
            };
            total + u32x8::simd_from(self, quads)
        }
    }
}

/// The arguments of [`Sketcher::lower_bounds`].
#[derive(Clone, Copy)]
struct Product<'a> {
    tile: &'a [Lanes<u32>],
    probes: &'a [Lanes<u32>],
    header: usize,
}

impl Sketcher {
    /// For each listed probe, lower bounds on `|x̂ - ŷ|²` to the rows of `tile`.
    pub(super) fn lower_bounds(
        &self,
        tile: &[Lanes<u32>],
        probes: &[Lanes<u32>],
        listed: &[u32],
        out: &mut [Lanes<f32>],
    ) {
        let product = Product { tile, probes, header: self.header() };
        match (self.precision, self.level) {
            #[cfg(target_arch = "x86_64")]
            (Precision::Byte, fearless_simd::Level::Avx512(simd)) => simd.vectorize(
                #[inline(always)]
                || product.all::<_, _, 4, 6>(simd, simd, listed, out),
            ),
            #[cfg(target_arch = "x86_64")]
            (Precision::Byte, fearless_simd::Level::Avx2(simd)) => simd.vectorize(
                #[inline(always)]
                || product.all::<_, _, 2, 4>(simd, simd, listed, out),
            ),
            _ => fearless_simd::dispatch!(self.level, simd => product.floats(simd, listed, out)),
        }
    }
}

impl Product<'_> {
    #[inline(always)]
    fn floats<S: Simd>(self, simd: S, listed: &[u32], out: &mut [Lanes<f32>]) {
        // As many sums as the registers hold: 24 of 32, or 12 of 16.
        if S::f32s::LEN == 16 || cfg!(target_arch = "aarch64") {
            self.all::<S, _, 4, 6>(simd, Float, listed, out);
        } else {
            self.all::<S, _, 2, 6>(simd, Float, listed, out);
        }
    }

    #[inline(always)]
    fn all<S: Simd, W: Word<S>, const VECTORS: usize, const PROBES: usize>(
        self,
        simd: S,
        word: W,
        listed: &[u32],
        out: &mut [Lanes<f32>],
    ) {
        let (listed, out) = self.groups::<S, W, VECTORS, PROBES>(simd, word, listed, out);
        let (listed, out) = self.groups::<S, W, VECTORS, 2>(simd, word, listed, out);
        self.groups::<S, W, VECTORS, 1>(simd, word, listed, out);
    }

    /// Takes probes `PROBES` at a time, and returns those left over.
    #[inline(always)]
    fn groups<'l, 'o, S: Simd, W: Word<S>, const VECTORS: usize, const PROBES: usize>(
        self,
        simd: S,
        word: W,
        listed: &'l [u32],
        out: &'o mut [Lanes<f32>],
    ) -> (&'l [u32], &'o mut [Lanes<f32>]) {
        let (out, out_left) = out[..listed.len()].as_chunks_mut::<PROBES>();
        let (groups, listed_left) = listed.as_chunks::<PROBES>();
        for (group, out) in groups.iter().zip(out) {
            for part in 0..TILE / (VECTORS * S::u32s::LEN) {
                self.block::<S, W, VECTORS, PROBES>(simd, word, group, part, out);
            }
        }
        (listed_left, out_left)
    }

    #[inline(always)]
    #[expect(unsafe_code)]
    fn block<S: Simd, W: Word<S>, const VECTORS: usize, const PROBES: usize>(
        self,
        simd: S,
        word: W,
        group: &[u32; PROBES],
        part: usize,
        out: &mut [Lanes<f32>; PROBES],
    ) {
        let (len, height) = (S::u32s::LEN, self.tile.len());
        let first = part * VECTORS * len;
        // Each probe's words, 64 apart.
        let mut probes = [&[][..]; PROBES];
        let mut totals = [[S::u32s::splat(simd, 0); VECTORS]; PROBES];
        for p in 0..PROBES {
            let (tile, lane) = (group[p] as usize / TILE, group[p] as usize % TILE);
            probes[p] = &self.probes[tile * height..][..height].as_flattened()[lane..];
            if let Some(offset) = W::OFFSET {
                let excess = probes[p][TOTAL * TILE].wrapping_mul(offset.into());
                totals[p] = [S::u32s::splat(simd, excess.wrapping_neg()); VECTORS];
            }
        }
        for column in self.header..height {
            let mut lanes = [S::u32s::splat(simd, 0); VECTORS];
            for v in 0..VECTORS {
                lanes[v] = S::u32s::from_slice(simd, &self.tile[column][first + v * len..][..len]);
                if let Some(offset) = W::OFFSET {
                    lanes[v] = (lanes[v].bitcast::<S::u8s>() + offset).bitcast();
                }
            }
            for p in 0..PROBES {
                // SAFETY: `probes[p]` has more than `(height - 1) * TILE` words.
                let probe =
                    S::u32s::splat(simd, unsafe { *probes[p].get_unchecked(column * TILE) });
                for v in 0..VECTORS {
                    totals[p][v] = word.multiply_add(totals[p][v], lanes[v], probe);
                }
            }
        }
        for p in 0..PROBES {
            let probe_norm = f32::from_bits(probes[p][NORM * TILE]);
            for v in 0..VECTORS {
                let span = first + v * len..first + (v + 1) * len;
                let norms = S::f32s::from_slice(simd, &floats(&self.tile[NORM])[span.clone()]);
                let (dots, factor) = if W::OFFSET.is_some() {
                    let steps = S::f32s::from_slice(simd, &floats(&self.tile[STEP])[span.clone()]);
                    let dots: S::f32s = totals[p][v].bitcast::<S::i32s>().to_float();
                    (dots * steps, -2.0 * f32::from_bits(probes[p][STEP * TILE]))
                } else {
                    (totals[p][v].bitcast::<S::f32s>(), -2.0)
                };
                dots.mul_add(factor, norms + probe_norm).store_slice(&mut out[p][span]);
            }
        }
    }
}
