//! Estimators for trials that are independent, and pass with one unknown probability.

use serde::Serialize;

/// What each side of a 95% interval leaves out.
const TAIL: f64 = 0.025;

/// With its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

/// `hits` of `total` trials, where `0 < total` and `hits <= total`.
#[derive(Clone, Copy, Debug)]
pub struct Count {
    pub hits: u32,
    pub total: u32,
}

impl Count {
    fn misses(self) -> Self {
        let hits = self.total - self.hits;
        Self { hits, ..self }
    }

    pub fn share(self) -> f64 {
        f64::from(self.hits) / f64::from(self.total)
    }

    /// The interval is Clopper and Pearson's, which keeps its 95% however few the trials.
    pub fn rate(self) -> Estimate {
        Estimate {
            estimate: self.share(),
            low: self.lower_bound(),
            high: 1.0 - self.misses().lower_bound(),
        }
    }

    /// For each k from 1: the chance that all of k trials hit, and that at least one does.
    ///
    /// The estimates are the unbiased ones: the shares of the ways to draw k of these trials. The
    /// intervals are the rate's, carried through p^k and 1 - (1 - p)^k, and widened to hold the estimate.
    pub fn curves(self) -> impl Iterator<Item = (Estimate, Estimate)> {
        let (rate, mut all, mut none) = (self.rate(), 1.0, 1.0);
        (0..self.total).map(move |drawn| {
            let next =
                |it: Self| f64::from(it.hits.saturating_sub(drawn)) / f64::from(it.total - drawn);
            (all, none) = (all * next(self), none * next(self.misses()));
            let power = |p: f64| p.powf(f64::from(drawn + 1));
            let around = |estimate: f64, of: &dyn Fn(f64) -> f64| Estimate {
                estimate,
                low: of(rate.low).min(estimate),
                high: of(rate.high).max(estimate),
            };
            (
                around(all, &power),
                around(1.0 - none, &|p| 1.0 - power(1.0 - p)),
            )
        })
    }

    /// The rate at which so many hits or more have a chance of [`TAIL`].
    fn lower_bound(self) -> f64 {
        if self.hits == 0 {
            return 0.0;
        }
        let ways = ln_binomials(self.total);
        let (mut low, mut high) = (0.0, 1.0);
        for _ in 0..50 {
            let p: f64 = (low + high) / 2.0;
            let chance = |hits: u32| {
                let (ways, misses) = (ways[hits as usize], f64::from(self.total - hits));
                (ways + f64::from(hits) * p.ln() + misses * (-p).ln_1p()).exp()
            };
            match (self.hits..=self.total).map(chance).sum::<f64>() < TAIL {
                true => low = p,
                false => high = p,
            }
        }
        low
    }

    /// Fisher's exact test, one-sided: the chance of so few hits here, if `other` has the same rate.
    pub fn p_below(self, other: Self) -> f64 {
        let hits = self.hits + other.hits;
        let [own, others, both] =
            [self.total, other.total, self.total + other.total].map(ln_binomials);
        let chance = |here: u32| {
            (own[here as usize] + others[(hits - here) as usize] - both[hits as usize]).exp()
        };
        let fewest = hits.saturating_sub(other.total);
        (fewest..=self.hits).map(chance).sum::<f64>().min(1.0)
    }

    /// Two-sided: twice the smaller one-sided chance.
    pub fn p_differs(self, other: Self) -> f64 {
        (2.0 * self.p_below(other).min(other.p_below(self))).min(1.0)
    }
}

/// The logarithm of "n choose k", for each k.
fn ln_binomials(n: u32) -> Vec<f64> {
    let steps = (0..n).scan(0.0, |ln, k| {
        *ln += (f64::from(n - k) / f64::from(k + 1)).ln();
        Some(*ln)
    });
    [0.0].into_iter().chain(steps).collect()
}
