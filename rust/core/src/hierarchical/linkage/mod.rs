//! Agglomerative clustering (AGNES): the two nearest clusters merge, until there is one.
//!
//! Single link is the minimum spanning tree. For the others, a *store* knows the distances between
//! clusters, and a *schedule* decides which to ask about and which to merge:
//!
//! | Store | For | Memory |
//! |---|---|---|
//! | `centroids` | Ward, centroid and median on dense rows | Linear |
//! | `distances` | Anything else | Up to n / 2 rows of n distances |
//! | `graph` | Merges along given edges only | Linear in the edges |
//!
//! `reciprocal` merges many pairs at once where no merge brings clusters nearer, and `closest`
//! takes one pair at a time.

mod centroids;
mod closest;
mod distances;
mod graph;
mod reciprocal;

use coterie_kernels::Blend;

use crate::data::{MAX_MAGNITUDE, SparseRows, Weights};
use crate::distance::{Precomputed, Space};
use crate::error::require;
use crate::neighbors::{Index, spanning_tree_among};
use crate::structures::{BitSet, Linkage, Merge};
use crate::{Context, Error, Result};

/// How far apart two clusters are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// As their nearest two rows.
    Single,
    /// As their furthest two rows.
    Complete,
    /// The mean over all pairs of rows (UPGMA).
    Average,
    /// The mean of the distances to the two parts of a cluster, whatever their sizes (WPGMA).
    Weighted,
    /// The root of twice the rise in squared error on merging them.
    Ward,
    /// As their means (UPGMC).
    Centroid,
    /// As their centres, each halfway between those of its two parts (WPGMC).
    Median,
}

impl Method {
    /// Whether it works on squared Euclidean distances between centres.
    fn has_centres(self) -> bool {
        matches!(self, Self::Ward | Self::Centroid | Self::Median)
    }

    /// Whether a union is never nearer to a third cluster than both its parts were.
    fn is_reducible(self) -> bool {
        !matches!(self, Self::Centroid | Self::Median)
    }

    /// What the second of two clusters with these weights counts for in their union.
    fn share(self, first: f64, second: f64) -> f64 {
        if matches!(self, Self::Weighted | Self::Median) { 0.5 } else { second / (first + second) }
    }

    /// The cost of merging two centres is their squared distance over the sum of this.
    fn lightness(self, weight: f64) -> f64 {
        if self == Self::Ward { weight.recip() } else { 0.5 }
    }

    fn blend(self, (first, second): (f64, f64), cost: f64) -> Blend {
        let shares = [self.share(second, first), self.share(first, second)];
        let squared = cost * (self.lightness(first) + self.lightness(second));
        match self {
            Self::Single => Blend::Least,
            Self::Complete => Blend::Greatest,
            Self::Average | Self::Weighted => Blend::Linear([shares[0], shares[1], 0.0]),
            _ => Blend::Linear([shares[0], shares[1], -shares[0] * shares[1] * squared]),
        }
    }

    /// The cost of merging two leaves of unit weight, or for Ward twice that.
    #[inline]
    fn cost(self, distance: f64) -> f64 {
        if self.has_centres() { distance * distance } else { distance }
    }

    fn height(self, cost: f64) -> f64 {
        match self {
            Self::Ward => (2.0 * cost).max(0.0).sqrt(),
            Self::Centroid | Self::Median => cost.max(0.0).sqrt(),
            _ => cost,
        }
    }
}

/// Clusters, at first one for each leaf, and the cost of merging them.
trait Store {
    /// The row of each leaf.
    fn rows(&self) -> &[u32];

    /// The most clusters that it is worth asking about at once.
    fn batch(&self) -> usize {
        usize::MAX
    }

    /// For each of these clusters, another that it is cheapest to merge with, and the cost.
    fn cheapest(&mut self, clusters: &[u32], context: &Context) -> Result<Vec<(u32, f64)>>;

    /// [`Self::cheapest`] for every leaf, though it is enough if one of each two sees the other.
    fn survey(&mut self, context: &Context) -> Result<Vec<(u32, f64)>> {
        self.cheapest(&Vec::from_iter(0..self.rows().len() as u32), context)
    }

    /// Merges two clusters, and returns which of their two numbers the union has.
    fn merge(&mut self, pair: (u32, u32), cost: f64) -> u32;
}

/// The parameters of agglomerative clustering.
#[derive(Clone, Copy, Debug)]
pub struct Agglomeration<'a> {
    /// How far apart two clusters are.
    pub method: Method,
    /// If given, clusters merge only where one of its stored entries joins them.
    pub connectivity: Option<SparseRows<'a>>,
}

/// What agglomerative clustering found.
#[derive(Clone, Debug)]
pub struct AgglomerationFit {
    /// The tree over the rows.
    pub linkage: Linkage,
    /// The connected parts of the connectivity graph. They are joined by their nearest rows.
    pub n_components: usize,
}

impl Agglomeration<'_> {
    /// Builds the tree. A weight acts as repeated rows, and a row of weight zero joins its nearest
    /// other row first, at height zero.
    pub fn fit(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<AgglomerationFit> {
        self.check(space, context)?;
        let (len, method) = (space.n_rows(), self.method);
        let weights = Weights::new(weights, len)?;
        context.reserve(160 * len, "a hierarchy", "use fewer rows, or Birch")?;
        // Beyond this, a share of a union would round to zero or a lightness overflow.
        let is_tiny =
            |row: &usize| weights.of(*row) > 0.0 && weights.of(*row) < 1e-100 * weights.greatest();
        if let Some(row) = weights.values().and_then(|_| (0..len).find(is_tiny)) {
            let problem = format!("of row {row} is below 1e-100 of the greatest; make it zero");
            return Err(Error::parameter("sample_weight", problem));
        }
        let counts = |row: usize| weights.of(row) > 0.0;
        let counted =
            weights.values().map_or_else(|| BitSet::full(len), |_| BitSet::from_fn(len, counts));
        let (mut merges, mut n_components) = (attach_weightless(space, &counted, context)?, 1);
        let rows = || Vec::from_iter(counted.iter().map(|row| row as u32));
        let found = match (self.connectivity, space) {
            _ if counted.count() == 1 => Vec::new(),
            (Some(edges), _) => {
                require!(merges.is_empty(), "sample_weight", "cannot be zero with connectivity");
                let mut store = graph::Graph::new(space, edges, &weights, method, context)?;
                n_components = store.n_components;
                match method {
                    Method::Single => store.spanning_tree(context)?,
                    _ => named(closest::merge_all(&mut store, context)?, &store, method),
                }
            }
            _ if method == Method::Single => spanning_tree_among(space, &counted, context)?,
            (_, Space::Vectors(vectors)) if method.has_centres() => self.run(
                centroids::Centres::new(vectors, rows(), &weights, method, context)?,
                context,
            )?,
            _ => {
                let mut memory = distances::allocate(counted.count(), context)?;
                let store = distances::Distances::new(
                    (space, rows()),
                    &mut memory,
                    &weights,
                    method,
                    context,
                )?;
                self.run(store, context)?
            }
        };
        merges = if merges.is_empty() { found } else { [merges, found].concat() };
        if merges.len() + 1 < len {
            let parts = len - merges.len();
            return Err(Error::Data(format!(
                "the stored distances leave {parts} groups with no distance between them, so they \
                 make no tree; store more distances"
            )));
        }
        Ok(AgglomerationFit { linkage: Linkage::from_merges(len, &merges), n_components })
    }

    fn check(&self, space: &Space<'_>, context: &Context) -> Result<()> {
        space.check_for_fitting()?;
        match space {
            Space::Precomputed(Precomputed::Sparse(_))
                if self.method == Method::Single && self.connectivity.is_none() => {}
            Space::Precomputed(distances) => {
                distances.check_symmetric(context)?;
                if self.method.has_centres() {
                    check_squarable(distances)?;
                }
            }
            _ => {
                let name = format!("{:?}", self.method).to_lowercase();
                require!(
                    !self.method.has_centres() || space.is_euclidean(),
                    "metric",
                    "must be euclidean for {name} linkage; single, complete, average and weighted \
                     linkage take any metric"
                );
            }
        }
        Ok(())
    }

    fn run(&self, mut store: impl Store, context: &Context) -> Result<Vec<Merge>> {
        let merges = match self.method.is_reducible() {
            true => reciprocal::merge_all(&mut store, context),
            false => closest::merge_all(&mut store, context),
        }?;
        Ok(named(merges, &store, self.method))
    }
}

/// Fails if the squares would underflow. No Euclidean distance is over twice a row's greatest.
fn check_squarable(distances: &Precomputed<'_>) -> Result<()> {
    let greatest = (1..distances.shape().0).map(|row| distances.get(0, row)).fold(0.0, f64::max);
    require!(
        greatest == 0.0 || greatest >= MAX_MAGNITUDE.recip(),
        "X",
        "has distances around {greatest:.2e}, too small for this linkage to square; rescale them"
    );
    Ok(())
}

/// Turns leaves into rows, and costs into heights.
fn named(mut merges: Vec<Merge>, store: &impl Store, method: Method) -> Vec<Merge> {
    for Merge { a, b, height } in &mut merges {
        (*a, *b, *height) =
            (store.rows()[*a as usize], store.rows()[*b as usize], method.height(*height));
    }
    merges
}

/// Joins each row that is not `counted` to the nearest one that is.
fn attach_weightless(space: &Space<'_>, counted: &BitSet, context: &Context) -> Result<Vec<Merge>> {
    let len = space.n_rows();
    if counted.count() == len {
        return Ok(Vec::new());
    }
    let index = Index::new(space.clone(), context)?;
    let [asking, among] = [false, true]
        .map(|wanted| BitSet::from_fn(len, |at| counted.contains(index.row_at(at)) == wanted));
    let edges = index.edges_to_nearest((&asking, &among), context)?;
    Ok(edges.into_iter().map(|edge| Merge { height: 0.0, ..edge }).collect())
}
