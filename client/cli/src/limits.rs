//! A step's limits and what it consumed: the flags, the words and the JSON.

use belay_sdk::v1::{Limits, Step, Usage};
use serde_json::{Value, json};

use crate::text;

#[derive(Debug, Default, clap::Args)]
pub struct Flags {
    /// Limit the memory of all the step's processes together, such as 500MB or 2GiB
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    memory: Option<u64>,
    /// Limit how many processes and threads the step has at once
    #[arg(long, value_name = "N")]
    processes: Option<u32>,
    /// Limit the step to this many CPUs' worth of time, such as 0.5 or 2
    #[arg(long, value_name = "N", value_parser = millicpus)]
    cpus: Option<u32>,
}

impl Flags {
    pub fn message(&self) -> Limits {
        Limits {
            memory_bytes: self.memory,
            processes: self.processes,
            millicpus: self.cpus,
        }
    }
}

fn bytes(text: &str) -> Result<u64, &'static str> {
    let size = text.parse::<bytesize::ByteSize>();
    size.map(|size| size.0)
        .map_err(|_| "write it like 500MB, 1.5GB or 1GiB")
}

fn millicpus(text: &str) -> Result<u32, &'static str> {
    match text.parse::<f64>() {
        Ok(cpus) if cpus.is_finite() && cpus >= 0.0 => Ok((cpus * 1000.0).round() as u32),
        _ => Err("write it like 0.5 or 2"),
    }
}

fn cpus(millicpus: u32) -> f64 {
    f64::from(millicpus) / 1000.0
}

/// Each limit that is set, by name.
fn values(step: &Step) -> impl Iterator<Item = (&'static str, String)> {
    let limits = step.limits.unwrap_or_default();
    [
        ("memory", limits.memory_bytes.map(text::size)),
        ("processes", limits.processes.map(|it| it.to_string())),
        ("cpus", limits.millicpus.map(|it| cpus(it).to_string())),
    ]
    .into_iter()
    .filter_map(|(name, value)| Some((name, value?)))
}

/// Empty if it had none.
pub fn in_force(step: &Step) -> String {
    let each = values(step).map(|(name, value)| format!("{name} {value}"));
    each.collect::<Vec<_>>().join(", ")
}

/// Empty if nothing was measured.
pub fn used(step: &Step) -> String {
    step.usage.as_ref().map_or_else(String::new, |usage| {
        let (memory, time) = (
            text::size(usage.peak_memory_bytes),
            text::duration(usage.cpu_us),
        );
        let whose = match usage.peak_is_total {
            true => "at its peak",
            false => "in its largest process",
        };
        format!("{time} of CPU, and {memory} of memory {whose}")
    })
}

pub fn briefly_used(step: &Step) -> Option<String> {
    let usage = step.usage.as_ref()?;
    let (time, memory) = (
        text::duration(usage.cpu_us),
        text::size(usage.peak_memory_bytes),
    );
    Some(format!("{time} CPU, {memory} peak"))
}

/// A phrase for each limit that the step ran into.
pub fn hit(step: &Step) -> Vec<String> {
    let Some(Usage { hit, ended_by, .. }) = &step.usage else {
        return Vec::new();
    };
    let phrase = |(name, value)| {
        let effect = match name {
            "memory" => "a process was killed",
            "processes" => "a new process or thread was refused",
            _ => "it was slowed down",
        };
        let verb = if ended_by == name { "ended by" } else { "hit" };
        format!("{verb} its {name} limit of {value}: {effect}")
    };
    let was_hit = |(name, _): &(&str, String)| hit.iter().any(|it| it == name);
    values(step).filter(was_hit).map(phrase).collect()
}

pub fn add_json(step: &Step, object: &mut Value) {
    let limits = step.limits.unwrap_or_default();
    object["limits"] = json!({
        "memory_bytes": limits.memory_bytes,
        "processes": limits.processes,
        "cpus": limits.millicpus.map(cpus),
    });
    object["usage"] = step.usage.as_ref().map_or(Value::Null, |usage| {
        json!({
            "peak_memory_bytes": usage.peak_memory_bytes,
            "peak_is_total": usage.peak_is_total,
            "cpu_us": usage.cpu_us,
            "hit": usage.hit,
            "ended_by": Some(&usage.ended_by).filter(|limit| !limit.is_empty()),
        })
    });
}
