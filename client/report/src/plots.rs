//! The page's plots, as SVG. None holds text from a trial.

use std::error::Error;

use plotters::{coord::Shift, prelude::*};

use crate::{AtK, Outcome, Summary, Trial, stats::Estimate};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const SIZE: (u32, u32) = (440, 260);
const FONT: (&str, u32) = ("sans-serif", 15);

/// Okabe and Ito's, which stay apart for the colour-blind. The style sheet has them too.
const AT_K: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const HAT_K: RGBColor = RGBColor(0xcc, 0x79, 0xa7);
const GRID: RGBColor = RGBColor(0xe4, 0xe4, 0xe4);

fn colour(outcome: Outcome) -> RGBColor {
    match outcome {
        Outcome::Clean => RGBColor(0x00, 0x9e, 0x73),
        Outcome::Corrupt => RGBColor(0xd5, 0x5e, 0x00),
        Outcome::Unjudged => RGBColor(0xe6, 0x9f, 0x00),
        Outcome::Failed => RGBColor(0x77, 0x77, 0x77),
    }
}

fn svg(draw: impl FnOnce(&Area<'_>) -> Result<(), Box<dyn Error>>) -> String {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
    let drawn = draw(&area).and_then(|()| Ok(area.present()?));
    drop(area);
    drawn.map_or_else(|_| "<p>This plot could not be drawn.</p>".into(), |()| svg)
}

fn whole(value: &f64) -> String {
    match (value - value.round()).abs() < 1e-6 && *value > 0.5 {
        true => format!("{value:.0}"),
        false => String::new(),
    }
}

/// pass@k and pass^k against k, with their intervals.
pub(crate) fn curves(summary: &Summary) -> String {
    svg(|area| {
        let last = summary.by_k.len() as f64;
        let mut chart = (ChartBuilder::on(area).margin(12))
            .x_label_area_size(38)
            .y_label_area_size(48)
            .build_cartesian_2d(0.6..last + 0.4, 0.0..1.0)?;
        (chart.configure_mesh().disable_x_mesh().max_light_lines(0))
            .bold_line_style(GRID)
            .label_style(FONT)
            .x_desc("k")
            .x_label_formatter(&whole)
            .y_labels(6)
            .y_label_formatter(&|it| format!("{:.0}%", it * 100.0))
            .draw()?;
        let mut series = |pick: fn(&AtK) -> Estimate, colour: RGBColor, nudge: f64| {
            let points = || (summary.by_k.iter()).map(|it| (f64::from(it.k) + nudge, pick(it)));
            let line = points().map(|(k, it)| (k, it.estimate));
            chart.draw_series(LineSeries::new(line, colour.stroke_width(2)))?;
            let bars = points().step_by(summary.by_k.len().div_ceil(16));
            chart.draw_series(bars.map(|(k, it)| {
                ErrorBar::new_vertical(k, it.low, it.estimate, it.high, colour.filled(), 7)
            }))?;
            Ok::<_, Box<dyn Error>>(())
        };
        series(|it| it.pass_at_k, AT_K, -0.08)?;
        series(|it| it.pass_hat_k, HAT_K, 0.08)
    })
}

/// A bar for each trial that has a value, in its outcome's colour.
pub(crate) fn bars(
    trials: &[Trial],
    value: fn(&Trial) -> Option<f64>,
    label: fn(f64) -> String,
) -> String {
    svg(|area| {
        let last = trials.iter().map(|it| it.number).max().unwrap_or(1);
        let top = trials.iter().filter_map(value).fold(1e-4, f64::max);
        let mut chart = (ChartBuilder::on(area).margin(12))
            .x_label_area_size(38)
            .y_label_area_size(62)
            .build_cartesian_2d(0.4..f64::from(last) + 0.6, 0.0..top * 1.05)?;
        (chart.configure_mesh().disable_x_mesh().max_light_lines(0))
            .bold_line_style(GRID)
            .label_style(FONT)
            .x_desc("trial")
            .x_label_formatter(&whole)
            .y_labels(6)
            .y_label_formatter(&|it| label(*it))
            .draw()?;
        chart.draw_series(trials.iter().filter_map(|trial| {
            let x = f64::from(trial.number);
            let corners = [(x - 0.38, 0.0), (x + 0.38, value(trial)?)];
            Some(Rectangle::new(corners, colour(trial.outcome).filled()))
        }))?;
        Ok(())
    })
}
