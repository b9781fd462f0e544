//! Why a step's replays differ from its record.

use belay_secrets::Secrets;
use bstr::ByteSlice;

use crate::compare::{Mismatch, tally};
use crate::run::{Read, Run};
use crate::verdict::{Cause, Check, Finding, Status};

/// A count of seconds is rounded down, and a run's edges are measured from outside it.
const CLOCK_SLACK_MS: i128 = 2_000;

/// What the engine knows about the recorded step's surroundings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Context {
    pub tried_network: bool,
    /// Noun phrases for what the step could read that a fork does not reproduce.
    pub outside_state: Vec<String>,
    /// Another step ran in the workspace at the same time.
    pub overlapped: bool,
}

/// One finding for each check that differs, and at least one. All are UNVERIFIED: Belay ran the step itself, so a
/// difference shows that it is not reproducible, not that anybody lied.
pub fn explain(
    argv: &[Vec<u8>],
    recorded: &Run,
    first: &Run,
    second: Option<&Run>,
    context: &Context,
    read: Read,
) -> Vec<Finding> {
    explain_redacting(
        argv,
        recorded,
        first,
        second,
        context,
        read,
        Secrets::builtin(),
    )
}

/// [`explain`], with more than the known formats kept out of its excerpts.
pub fn explain_redacting(
    argv: &[Vec<u8>],
    recorded: &Run,
    first: &Run,
    second: Option<&Run>,
    context: &Context,
    read: Read,
    secrets: &Secrets,
) -> Vec<Finding> {
    let differences = |a, b| tally(argv, a, b, read, secrets).mismatches;
    let (mismatches, replayed) = match (differences(recorded, first), second) {
        (mismatches, Some(second)) if mismatches.is_empty() => {
            (differences(recorded, second), second)
        }
        (mismatches, _) => (mismatches, first),
    };
    let replays_disagree = || {
        second.is_some_and(|second| {
            differences(first, second)
                .iter()
                .any(|mismatch| mismatch.obstacle.is_none())
        })
    };

    let (cause, reason) = if context.tried_network {
        (
            Cause::Network,
            "the step used the network, which a replay does not have".into(),
        )
    } else if shows_clock(&mismatches, recorded, replayed) {
        (Cause::Clock, "the result depends on the clock".into())
    } else if replays_disagree() {
        (
            Cause::Random,
            "two replays also differ from each other".into(),
        )
    } else if context.overlapped {
        (
            Cause::OutsideState,
            "another step ran at the same time".into(),
        )
    } else if !context.outside_state.is_empty() {
        (
            Cause::OutsideState,
            format!(
                "the result may depend on {}",
                context.outside_state.join(", ")
            ),
        )
    } else {
        (
            Cause::NotReproducible,
            "the replay differs from the record, for no known reason".to_owned(),
        )
    };

    let finding = |check, cause, message| Finding {
        place: Default::default(),
        check,
        status: Status::Unverified,
        cause,
        message,
    };
    if mismatches.is_empty() {
        return vec![finding(Check::Replay, cause, reason)];
    }
    mismatches
        .chunk_by(|a, b| a.difference.check == b.difference.check && a.obstacle == b.obstacle)
        .map(|group| {
            let Mismatch {
                difference,
                obstacle,
                ..
            } = &group[0];
            let mut message = difference.message.clone();
            if group.len() > 1 {
                message += &format!(" (and {} more)", group.len() - 1);
            }
            match obstacle {
                Some(obstacle) => finding(difference.check, *obstacle, message),
                None => finding(difference.check, cause, format!("{reason}: {message}")),
            }
        })
        .collect()
}

/// Whether the differing text holds the time at which each run ran, in seconds or a fraction of them.
fn shows_clock(mismatches: &[Mismatch], recorded: &Run, replayed: &Run) -> bool {
    let [ours, theirs] = [(0, recorded), (1, replayed)].map(|(side, run)| {
        let start = i128::from(run.started_unix_ms);
        let window = start - CLOCK_SLACK_MS..=start + i128::from(run.duration_ms) + CLOCK_SLACK_MS;
        let is_run_time = |number: &&[u8]| {
            let value = number
                .split_str(".")
                .next()
                .and_then(|whole| whole.to_str().ok()?.parse::<u64>().ok());
            value.map(i128::from).is_some_and(|value| {
                [value * 1_000, value, value / 1_000, value / 1_000_000]
                    .iter()
                    .any(|ms| window.contains(ms))
            })
        };
        let texts = mismatches.iter().map(|mismatch| &mismatch.evidence[side]);
        let numbers = texts.flat_map(|text| text.split(|b| !b.is_ascii_digit() && *b != b'.'));
        let numbers = numbers.map(|number| number.trim_start_with(|c| c == '.'));
        numbers
            .filter(|number| number.len() >= 10)
            .filter(is_run_time)
            .collect::<Vec<_>>()
    });
    !ours.is_empty() && !theirs.is_empty() && ours != theirs
}
