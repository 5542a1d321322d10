//! The means of labelled rows, and how far the rows lie from them.

use coterie_kernels::{Rows, Sums};

use crate::context::{ranges, task_rows};
use crate::data::Weights;
use crate::{Context, Result};

/// The most parts that rows are summed in; each needs totals of its own.
const MOST_PARTS: usize = 64;

/// Rows in a part: enough to pay for its own totals.
fn part_rows(rows: &Rows<'_>, n_clusters: usize) -> usize {
    (8 * task_rows(8 + rows.width)).max(16 * n_clusters).max(rows.len.div_ceil(MOST_PARTS))
}

/// Brings `sums` from the labels `before`, if there are any, to `labels`. A row that is
/// [`Sums::NOWHERE`] in both is left out.
pub(crate) fn follow(
    sums: &mut Sums,
    (rows, weights): (&Rows<'_>, &Weights<'_>),
    (before, labels): (Option<&[u32]>, &[u32]),
    context: &Context,
) -> Result<()> {
    let n_clusters = sums.sizes().len();
    let changes = context.map(ranges(rows.len, part_rows(rows, n_clusters)), |part| {
        let (mut change, mut counted) = (Sums::new(n_clusters, rows.width), Vec::new());
        for span in ranges(part.len(), 8 * task_rows(8 + rows.width)) {
            context.check()?;
            let span = part.start + span.start..part.start + span.end;
            counted.clear();
            match before {
                Some(before) => counted.extend_from_slice(&before[span.clone()]),
                None => counted.resize(span.len(), Sums::NOWHERE),
            }
            change.follow(rows, weights.values(), span.start, &mut counted, &labels[span]);
        }
        Ok(change)
    })?;
    changes.iter().for_each(|change| sums.merge(change));
    if sums.have_cancelled() {
        *sums = Sums::new(n_clusters, rows.width);
        return follow(sums, (rows, weights), (None, labels), context);
    }
    Ok(())
}

/// The mean of each cluster, one after another. Every cluster must have rows.
pub(crate) fn means(sums: &Sums, width: usize) -> Vec<f64> {
    let mut means = vec![0.0; sums.sizes().len() * width];
    means.chunks_mut(width).enumerate().for_each(|(cluster, mean)| sums.mean(cluster, mean));
    means
}

/// For each cluster, the sum of `term(row, squared distance to its centre)` over its rows.
pub(crate) fn scatter(
    rows: &Rows<'_>,
    (labels, centres): (&[u32], &[f64]),
    term: impl Fn(usize, f64) -> f64 + Sync,
    context: &Context,
) -> Result<Vec<f64>> {
    const BATCH: usize = 1024;
    let n_clusters = centres.len() / rows.width;
    let parts = context.map(ranges(rows.len, part_rows(rows, n_clusters)), |part| {
        let (mut totals, mut own, mut squared) = (vec![0.0; n_clusters], Vec::new(), [0.0; BATCH]);
        for (first_row, labels) in part.clone().step_by(BATCH).zip(labels[part].chunks(BATCH)) {
            context.check()?;
            own.clear();
            own.extend(labels.iter().map(|&label| label.min(n_clusters as u32 - 1)));
            rows.squared_to_own(first_row, &own, centres, &mut squared);
            for ((row, &label), &squared) in (first_row..).zip(labels).zip(&squared) {
                if let Some(total) = totals.get_mut(label as usize) {
                    *total += term(row, squared);
                }
            }
        }
        Ok(totals)
    })?;
    Ok((0..n_clusters).map(|cluster| parts.iter().map(|part| part[cluster]).sum()).collect())
}
