//! Statistics and reports of repeated trials, and OTLP export.
//!
//! A [`Report`] is made from each [`Configuration`]'s trials, and can be held against a [`Baseline`].
//! Nothing here talks to the daemon.

mod baseline;
mod check;
mod divergence;
mod html;
mod junit;
pub mod otlp;
mod plots;
mod report;
mod sheet;
pub mod stats;
mod summary;
mod text;
mod trial;

pub use baseline::{Baseline, BaselineError, Gate};
pub use divergence::Divergence;
pub use report::{Comparison, Configuration, Report, Task};
pub use summary::{AtK, Share, Spread, Summary};
pub use text::percent;
pub use trial::{Finding, Outcome, Step, Trial};
