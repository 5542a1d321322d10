//! The gene-sample search: sets of genes grow in rising order, and their samples shrink.
//!
//! The paper keeps all the maximal sample sets of some genes in one node, and intersects them with
//! the stored cliques of the next gene. Here each set is a node, and the next gene's cliques are
//! listed inside it, so memory does not grow with their number. A clique that lies in several sets
//! belongs to the one that adding the lowest samples first would reach.

use std::sync::Arc;

use coterie_kernels::{TILE, first_lanes};

use super::pairs::{Pairs, at_least, count, genes_in};
use crate::pattern::{Search, Task};
use crate::{Context, Result};

pub(super) struct ByGenes(pub Pairs);

/// Tiles in rising order, each with some of its genes.
type Genes = Vec<(u32, u64)>;

/// A maximal set of samples that some genes share.
pub(super) struct Shared {
    samples: Vec<u32>,
    /// The genes that are coherent on all of them.
    genes: Genes,
    /// Those that may be coherent on enough of them for a cluster.
    live: Genes,
}

/// A step of Bron and Kerbosch's search for the maximal cliques of one gene.
pub(super) struct Clique {
    members: Vec<u32>,
    candidates: Vec<u32>,
    excluded: Vec<u32>,
}

pub(super) enum Node {
    Root,
    /// A gene to add, and how far the listing of its cliques has come if it has begun.
    Add(Arc<Shared>, u32, Option<Box<Clique>>),
}

fn tile_and_lane(gene: u32) -> (u32, usize) {
    (gene / TILE as u32, gene as usize % TILE)
}

/// Those of `genes` that come before `gene`.
fn before(genes: &Genes, gene: u32) -> impl Iterator<Item = (u32, u64)> + Clone {
    let (last, lane) = tile_and_lane(gene);
    let cut =
        move |&(tile, mask)| (tile, if tile == last { mask & first_lanes(lane) } else { mask });
    genes.iter().take_while(move |word| word.0 <= last).map(cut).filter(|word| word.1 != 0)
}

impl ByGenes {
    pub(super) fn roots() -> Vec<Node> {
        vec![Node::Root]
    }

    fn is_coherent(&self, gene: u32, a: u32, b: u32) -> bool {
        let (tile, lane) = tile_and_lane(gene);
        a != b && self.0.word(a, b, tile) >> lane & 1 == 1
    }

    /// Those of `among` that are coherent on all of `samples`.
    fn genes_on(&self, samples: &[u32], among: &Genes) -> Genes {
        let mut genes = among.clone();
        for (at, &a) in samples.iter().enumerate() {
            for &b in &samples[..at] {
                let pair = self.0.genes(a, b);
                genes.retain_mut(|(tile, mask)| {
                    *mask &= pair[*tile as usize];
                    *mask != 0
                });
            }
        }
        genes
    }

    /// Reports a set of samples with its genes, and branches on the other genes from `next` on.
    fn open(
        &self,
        mut set: Shared,
        next: u32,
        task: &mut Task<Node>,
        context: &Context,
    ) -> Result<()> {
        let (samples, Pairs { min_genes, min_samples, .. }) = (&set.samples, &self.0);
        let members = || set.genes.iter().flat_map(|&(tile, mask)| genes_in(tile, mask));
        if count(set.genes.iter().map(|word| word.1)) >= *min_genes {
            task.report(members(), samples.iter().copied());
        }
        if samples.len() == *min_samples {
            return Ok(());
        }
        task.spend(4 * set.live.len() * samples.len().pow(2));
        for (tile, mask) in &mut set.live {
            if samples.len() > TILE {
                context.check()?;
            }
            let has_partners = |&a: &u32| {
                let others = samples.iter().filter(|&&b| b != a);
                at_least(min_samples - 1, others.map(|&b| self.0.word(a, b, *tile)))
            };
            *mask &= at_least(*min_samples, samples.iter().map(has_partners));
        }
        set.live.retain(|word| word.1 != 0);

        let members: Vec<_> = members().collect();
        let set = Arc::new(set);
        let later = set.live.iter().filter(|word| word.0 >= tile_and_lane(next).0);
        let later = later.flat_map(|&(tile, mask)| genes_in(tile, mask));
        let later: Vec<_> = later.filter(|&gene| gene >= next).collect();
        for (at, &gene) in later.iter().enumerate().rev() {
            if let Err(n_before) = members.binary_search(&gene)
                && n_before + later.len() - at >= *min_genes
            {
                task.push(Node::Add(set.clone(), gene, None));
            }
        }
        Ok(())
    }

    /// Whether no outside sample extends a clique of `gene`, and `set` is the one that it belongs to.
    fn belongs(&self, clique: &[u32], set: &Shared, gene: u32) -> bool {
        let earlier = before(&set.genes, gene);
        let joins = |outside: u32, members: &[u32]| {
            let holds =
                |&a| earlier.clone().all(|(tile, mask)| mask & !self.0.word(a, outside, tile) == 0);
            members.iter().all(holds)
        };
        (0..self.0.n_samples as u32).all(|outside| {
            let Err(n_lower) = set.samples.binary_search(&outside) else { return true };
            let extends = || clique.iter().all(|&a| self.is_coherent(gene, a, outside));
            !(joins(outside, clique) && (extends() || joins(outside, &set.samples[..n_lower])))
        })
    }

    /// Pushes the next steps of the search for the cliques of `gene`.
    fn branch(&self, clique: Clique, set: &Arc<Shared>, gene: u32, task: &mut Task<Node>) {
        let Clique { members, mut candidates, mut excluded } = clique;
        let partners = |a: u32, among: &[u32]| -> Vec<u32> {
            among.iter().copied().filter(|&b| self.is_coherent(gene, a, b)).collect()
        };
        let (mut pivot, mut most) = (candidates[0], 0);
        for &a in excluded.iter().chain(&candidates) {
            let degree = candidates.iter().filter(|&&b| self.is_coherent(gene, a, b)).count();
            task.spend(8 * candidates.len());
            if degree > most {
                (pivot, most) = (a, degree);
            }
            if most + 1 >= candidates.len() {
                break;
            }
        }
        for added in candidates.clone().into_iter().filter(|&a| !self.is_coherent(gene, pivot, a)) {
            candidates.retain(|&sample| sample != added);
            let left = partners(added, &candidates);
            if members.len() + 1 + left.len() >= self.0.min_samples {
                let members = [&members[..], &[added]].concat();
                let next =
                    Clique { members, candidates: left, excluded: partners(added, &excluded) };
                task.push(Node::Add(set.clone(), gene, Some(Box::new(next))));
            }
            excluded.push(added);
        }
    }
}

impl Search for ByGenes {
    type Node = Node;
    type Scratch = ();

    fn visit(
        &self,
        node: Node,
        (): &mut (),
        task: &mut Task<Node>,
        context: &Context,
    ) -> Result<()> {
        let Node::Add(set, gene, clique) = node else {
            if self.0.n_samples < self.0.min_samples {
                return Ok(());
            }
            let samples: Vec<_> = (0..self.0.n_samples as u32).collect();
            let live = (0..self.0.n_tiles as u32).map(|tile| (tile, u64::MAX)).collect();
            let genes = self.genes_on(&samples, &live);
            return self.open(Shared { samples, genes, live }, 0, task, context);
        };
        let whole =
            || Clique { members: vec![], candidates: set.samples.clone(), excluded: vec![] };
        let mut clique = clique.map_or_else(whole, |clique| *clique);
        if !clique.candidates.is_empty() {
            self.branch(clique, &set, gene, task);
        } else if clique.excluded.is_empty() {
            clique.members.sort_unstable();
            let samples = clique.members;
            let genes = self.genes_on(&samples, &set.live);
            task.spend((set.live.len() + self.0.n_samples) * 10 * samples.len());
            // If a skipped gene is coherent on the clique too, that gene's branch has it.
            if before(&genes, gene).eq(before(&set.genes, gene))
                && self.belongs(&samples, &set, gene)
            {
                self.open(
                    Shared { samples, genes, live: set.live.clone() },
                    gene + 1,
                    task,
                    context,
                )?;
            }
        }
        Ok(())
    }
}
