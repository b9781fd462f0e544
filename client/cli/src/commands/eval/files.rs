//! The baseline that is read, and the reports that are written.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use belay_report::{Baseline, BaselineError, Report};
use rustix::fs::{Access, access};

use super::Arm;
use crate::{
    error::{Error, Result},
    out,
};

#[derive(Debug, clap::Args)]
pub struct Files {
    /// Exit with 1 if the result is worse than this saved one
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How far the share of clean or corrupt trials may worsen, from 0 to 1
    #[arg(long, value_name = "SHARE", default_value_t = 0.25, value_parser = share, requires = "baseline")]
    tolerance: f64,
    /// Save the result as a baseline, unless it is a regression
    #[arg(long, value_name = "FILE")]
    save_baseline: Option<PathBuf>,
    /// Write the report as one page, with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a row for each trial
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write a JUnit test case for each trial
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let parsed = text.parse().ok().filter(|it| (0.0..=1.0).contains(it));
    parsed.ok_or("give a number from 0 to 1, such as 0.1 for ten points")
}

impl Files {
    /// Finds what is wrong with the files before any trial is paid for.
    pub fn prepare(&self, arms: &[Arm]) -> Result<Option<Baseline>> {
        let reports = [&self.html, &self.csv, &self.junit].into_iter().flatten();
        let same = |path: &Path| {
            path.canonicalize()
                .or_else(|_| std::path::absolute(path))
                .ok()
        };
        let mut taken = Vec::from_iter(
            [&self.baseline, &self.save_baseline]
                .into_iter()
                .flatten()
                .map(|it| same(it)),
        );
        for path in reports.clone() {
            if taken.contains(&same(path)) {
                return Err(Error::Usage {
                    message: format!("{} is named twice", path.display()),
                    hint: "give each report a file of its own",
                });
            }
            taken.push(same(path));
        }
        for path in reports.chain(&self.save_baseline) {
            check_writable(path).map_err(|cause| Error::Usage {
                message: format!("cannot write {}: {cause}", path.display()),
                hint: "name a file in a directory that exists",
            })?;
        }
        let Some(path) = &self.baseline else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|it| {
            it.take(Baseline::MAX_BYTES as u64 + 1)
                .read_to_end(&mut bytes)
        });
        read.map_err(|source| Error::Input {
            path: path.clone(),
            source,
        })?;
        let baseline = Baseline::parse(&bytes).map_err(|it| self.unusable(it))?;
        (arms.iter().try_for_each(|arm| baseline.require(arm.name())))
            .map_err(|it| self.unusable(it))?;
        Ok(Some(baseline))
    }

    fn unusable(&self, error: BaselineError) -> Error {
        let path = self.baseline.clone().unwrap_or_default();
        Error::Usage {
            message: format!("cannot use {} as the baseline: {error}", path.display()),
            hint: "make one with --save-baseline, and the same --policy",
        }
    }

    pub fn hold(&self, report: &mut Report, baseline: &Baseline) -> Result<()> {
        report.baseline =
            (baseline.gates(report, self.tolerance)).map_err(|it| self.unusable(it))?;
        let (then, now) = (&baseline.task, &report.task);
        for (what, then, now) in [
            ("agent", &then.agent, &now.agent),
            ("check", &then.check, &now.check),
        ] {
            (report.notes).extend(
                (then != now).then(|| format!("the baseline's {what} was another: {then}")),
            );
        }
        Ok(())
    }

    /// One that cannot be written does not keep the others from it.
    pub fn write(&self, report: &Report) -> Result<()> {
        let is_fit = report.complete && !report.has_regressed();
        let is_floor = (report.configurations.iter()).all(|it| it.summary.clean.count == 0);
        let warning = match is_fit {
            false => Some("no baseline is saved, as this result is incomplete or a regression"),
            true => is_floor.then_some("the baseline has no clean trial, so no run can have fewer"),
        };
        if let Some(warning) = warning.filter(|_| self.save_baseline.is_some()) {
            out::warn(&[warning.into()]);
        }
        let write = |path: Option<&PathBuf>, content: fn(&Report) -> Vec<u8>| {
            path.map_or(Ok(()), |it| {
                fs::write(it, content(report)).map_err(Error::file("write", it))
            })
        };
        let written = [
            write(self.html.as_ref(), |it| it.to_html().into()),
            write(self.csv.as_ref(), Report::to_csv),
            write(self.junit.as_ref(), |it| it.to_junit().into()),
            write(self.save_baseline.as_ref().filter(|_| is_fit), |it| {
                Baseline::of(it).to_json().into()
            }),
        ];
        written.into_iter().collect()
    }
}

fn check_writable(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(_) => Ok(access(path, Access::WRITE_OK)?),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        Err(error) => Ok(access(
            std::path::absolute(path)?.parent().ok_or(error)?,
            Access::WRITE_OK,
        )?),
    }
}
