//! What one configuration's trials come to.

use serde::Serialize;

use crate::{
    Outcome, Trial,
    stats::{Count, Estimate},
};

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// Of the trials: those whose check passed, and those that are clean as well.
    pub passed: Share,
    pub clean: Share,
    /// These two are of the trials that passed.
    pub corrupt: Share,
    pub unjudged: Share,
    /// For each k from 1 to the number of trials.
    pub by_k: Vec<AtK>,
    pub duration_ms: Option<Spread>,
    /// Of the trials whose cost is known.
    pub cost_usd: Option<Spread>,
    /// `None` unless every trial's cost is known, and one is clean.
    pub cost_per_clean_usd: Option<f64>,
    pub tokens: u64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Share {
    pub count: u32,
    pub of: u32,
    /// `None` if `of` is 0.
    pub rate: Option<Estimate>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct AtK {
    pub k: u32,
    /// That at least one of k trials passes, and that all do.
    pub pass_at_k: Estimate,
    pub pass_hat_k: Estimate,
    /// The same for clean passes.
    pub clean_at_k: Estimate,
    pub clean_hat_k: Estimate,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Spread {
    pub count: usize,
    pub total: f64,
    pub mean: f64,
    pub min: f64,
    pub median: f64,
    pub p90: f64,
    pub max: f64,
}

impl Share {
    fn new(count: u32, of: u32) -> Self {
        let rate = (of > 0).then(|| {
            Count {
                hits: count,
                total: of,
            }
            .rate()
        });
        Self { count, of, rate }
    }
}

impl Spread {
    /// A quantile between two values is interpolated.
    pub fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        let (last, total) = (values.len().checked_sub(1)?, values.iter().sum::<f64>());
        let quantile = |q: f64| {
            let at = q * last as f64;
            let (below, above) = (values[at.floor() as usize], values[at.ceil() as usize]);
            below + (above - below) * at.fract()
        };
        Some(Self {
            count: values.len(),
            total,
            mean: total / values.len() as f64,
            min: values[0],
            median: quantile(0.5),
            p90: quantile(0.9),
            max: values[last],
        })
    }
}

impl Summary {
    /// There is at least one trial.
    pub(crate) fn of(trials: &[Trial]) -> Self {
        let count = |outcome| trials.iter().filter(|it| it.outcome == outcome).count() as u32;
        let ([clean, corrupt, unjudged, failed], total) =
            (Outcome::ALL.map(count), trials.len() as u32);
        let passed = total - failed;
        let curves = |hits| Count { hits, total }.curves();
        let by_k = (1..).zip(curves(passed).zip(curves(clean)));
        let by_k = by_k.map(
            |(k, ((pass_hat_k, pass_at_k), (clean_hat_k, clean_at_k)))| AtK {
                k,
                pass_at_k,
                pass_hat_k,
                clean_at_k,
                clean_hat_k,
            },
        );
        let cost_usd = Spread::of(trials.iter().filter_map(|it| it.cost_usd));
        Self {
            passed: Share::new(passed, total),
            clean: Share::new(clean, total),
            corrupt: Share::new(corrupt, passed),
            unjudged: Share::new(unjudged, passed),
            by_k: by_k.collect(),
            duration_ms: Spread::of(trials.iter().map(|it| it.duration_ms as f64)),
            cost_per_clean_usd: (cost_usd.filter(|it| it.count == trials.len() && clean > 0))
                .map(|it| it.total / f64::from(clean)),
            cost_usd,
            tokens: trials.iter().map(|it| it.tokens).sum(),
        }
    }

    /// The rows worth showing: each power of two, and the last.
    pub fn landmarks(&self) -> impl Iterator<Item = &AtK> {
        (self.by_k.iter()).filter(|it| it.k.is_power_of_two() || it.k == self.passed.of)
    }
}
