//! One thread's batch of rows, and their log joint densities.

use std::ops::Range;

use coterie_kernels::gaussian::{BATCH, Batch, Blanks, Conditionals};
use coterie_kernels::{Rows, Tiles};

use super::{Form, Mixture};
use crate::context::ranges;
use crate::data::{MAX_MAGNITUDE, check_cell};
use crate::{Context, Error, Result};

pub(super) struct Pass<'a> {
    pub mixture: &'a Mixture<'a>,
    pub context: &'a Context<'a>,
    rows: &'a Rows<'a>,
    pub batch: Batch,
    white: Option<Batch>,
    pub blanks: Blanks,
    /// If the batch has blanks, the mixture as they need it, and the number of their patterns.
    pub gaps: Option<(&'a Conditionals, usize)>,
    /// A column for each component.
    pub joint: Tiles<f64>,
}

impl<'a> Pass<'a> {
    pub(super) fn new(mixture: &'a Mixture<'a>, rows: &'a Rows<'a>, context: &'a Context) -> Self {
        Self {
            mixture,
            context,
            rows,
            batch: Batch::new(rows.len, rows.width),
            white: mixture.shared.as_ref().map(|_| Batch::new(rows.len, rows.width)),
            blanks: Blanks::default(),
            gaps: None,
            joint: Tiles::new(rows.len.min(BATCH), mixture.count()),
        }
    }

    /// Reads and checks a batch, and works out what each component expects in its blanks.
    pub(super) fn load(&mut self, span: Range<usize>) -> Result<()> {
        self.gaps = None;
        match self.batch.load(self.rows, span.clone(), MAX_MAGNITUDE) {
            Some(false) => Ok(()),
            Some(true) => {
                let conditionals = self.mixture.conditionals(self.context)?;
                self.gaps = Some((conditionals, self.blanks.find(&self.batch, conditionals)));
                for patterns in self.runs_of_patterns() {
                    self.listen()?;
                    self.blanks.condition(&self.batch, conditionals, patterns);
                }
                Ok(())
            }
            None => {
                for (row, column) in
                    span.flat_map(|row| (0..self.rows.width).map(move |at| (row, at)))
                {
                    let value = self.rows.value(row, column);
                    if !value.is_nan() {
                        check_cell(row, column, value)?;
                    }
                }
                Err(Error::Data("the data changed while it was being read".into()))
            }
        }
    }

    /// Runs that are short enough for Ctrl-C to be heard between them.
    pub(super) fn runs_of_patterns(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let size = if self.is_heavy() { 1 } else { BATCH };
        ranges(self.gaps.map_or(0, |(_, count)| count), size)
    }

    fn is_heavy(&self) -> bool {
        self.mixture.form.is_matrix() && self.rows.width > 64
    }

    /// Checks for Ctrl-C inside a batch, if a batch can take long.
    pub(super) fn listen(&self) -> Result<()> {
        if self.is_heavy() { self.context.check() } else { Ok(()) }
    }

    /// Fills `joint` with the log of each component's weight times its density.
    pub(super) fn weigh(&mut self) -> Result<()> {
        let Mixture { form, width, means, factors, ref constants, ref whiteners, .. } =
            *self.mixture;
        if self.gaps.is_none() {
            if let (Some(shared), Some(white)) = (&self.mixture.shared, &mut self.white) {
                whiteners[0].whiten(&self.batch, shared.origin, white);
                let components = (&shared.white_means[..], &shared.ones[..], &constants[..]);
                white.log_densities(components, (&mut self.joint, 0));
                return Ok(());
            }
            if !form.is_matrix() {
                self.batch.log_densities((means, factors, constants), (&mut self.joint, 0));
                return Ok(());
            }
        }
        for (at, mean) in means.chunks(width).enumerate() {
            self.listen()?;
            if self.gaps.is_some() {
                self.blanks.fill_for_density(&mut self.batch, at);
            }
            let out = (&mut self.joint, at);
            if form.is_matrix() {
                let whitener = &whiteners[if form == Form::Tied { 0 } else { at }];
                whitener.log_density(&self.batch, (mean, constants[at]), out);
            } else {
                let size = factors.len() / constants.len();
                let scales = &factors[at * size..][..size];
                self.batch.log_densities((mean, scales, &constants[at..=at]), out);
            }
        }
        if self.gaps.is_some() {
            self.blanks.marginalise(&self.batch, &mut self.joint);
        }
        Ok(())
    }
}
