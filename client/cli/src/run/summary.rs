//! The few lines that follow a step.

use belay_sdk::v1::{Ending, Rejection, Ruling, Step};

use crate::{changes::Digest, commands::revert, describe, limits, models, network, ruling, text};

const ITEMS_SHOWN: usize = 3;

/// Empty for an uneventful step, unless a person is watching.
pub fn summary(step: &Step, on_terminal: bool) -> String {
    if let Some(ruling) = step.ruling.as_ref().filter(|_| ruling::is_refused(step)) {
        let subject = format!("step {} ", text::line(&step.id));
        let subject = if step.dry_run {
            "the dry run "
        } else {
            &subject
        };
        return format!(
            "belay: {subject}was refused by policy, and did not run\n{}",
            grounds(ruling)
        );
    }
    let changes = Digest::of(step);
    let details = details(step);
    let cut_short = matches!(
        step.ending(),
        Ending::TimedOut | Ending::Interrupted | Ending::NotStarted
    );
    if changes.is_empty() && details.is_empty() && !cut_short && !step.dry_run && !on_terminal {
        return String::new();
    }
    let subject = if step.dry_run {
        "dry run, the workspace is untouched".into()
    } else if step.id.is_empty() {
        "the command".into()
    } else {
        format!("step {}", text::line(&step.id))
    };
    let shows_usage = on_terminal || !limits::in_force(step).is_empty();
    let remarks = [
        cut_short.then(|| describe::ending(step)),
        limits::briefly_used(step).filter(|_| shows_usage),
    ];
    let remarks: String = remarks
        .iter()
        .flatten()
        .map(|it| format!(" ({it})"))
        .collect();
    format!(
        "belay: {subject}{remarks}: {}\n{}{details}",
        changes.sentence(),
        network::reached(step, false)
    )
}

/// For a step that a hook denied after it had run.
pub fn rejection(rejection: &Rejection) -> String {
    let grounds = rejection.ruling.as_ref().map(grounds).unwrap_or_default();
    let undo = rejection.revert.as_ref().map_or_else(
        || "it left nothing to undo\n".into(),
        |it| revert::to_text(revert::UNDO, it),
    );
    format!("belay: a hook denied the step after it had run\n{grounds}belay: {undo}")
}

fn grounds(ruling: &Ruling) -> String {
    let lines = ruling::deciding(ruling).chain(ruling::answer(ruling).map(String::from));
    lines.map(|line| format!("  {line}\n")).collect()
}

fn details(step: &Step) -> String {
    let id = text::line(&step.id);
    let denials = step.denials.iter().filter(|denial| !denial.routine);
    let mut lines = describe::labelled("refused", denials.map(describe::denial), ITEMS_SHOWN);
    lines += &describe::labelled(
        "quarantined",
        step.quarantined.iter().map(describe::path_note),
        ITEMS_SHOWN,
    );
    if !step.quarantined.is_empty() && !step.dry_run {
        lines += &format!(
            "  review with `belayctl diff --quarantined {id}`, then `belayctl quarantine accept {id}`\n"
        );
    }
    let screenings = step.content.iter().map(crate::commands::content::phrase);
    lines += &describe::labelled("content", screenings, ITEMS_SHOWN);
    lines += &network::reached(step, true);
    for phrase in limits::hit(step).into_iter().chain(models::sentence(step)) {
        lines += &format!("  {phrase}\n");
    }
    let unattributed = Digest::unattributed(step);
    if !unattributed.is_empty() {
        lines += &format!(
            "  unattributed, so undo leaves it: {}\n",
            unattributed.sentence()
        );
    }
    lines + &describe::labelled("note:", step.notes.iter().map(text::line), ITEMS_SHOWN)
}

#[cfg(test)]
mod tests {
    use belay_sdk::v1::{Denial, PathNote};

    use super::*;
    use crate::changes::tests::changes;

    fn denial(target: &str, routine: bool) -> Denial {
        Denial {
            kind: "write".into(),
            target: target.into(),
            remedy: "use --allow-write".into(),
            routine,
        }
    }

    #[test]
    fn an_uneventful_step_is_silent_in_a_script() {
        let step = Step {
            id: "k3".into(),
            denials: vec![denial("/usr/x.pyc", true)],
            ..Step::default()
        };
        assert_eq!(summary(&step, false), "");
        assert_eq!(summary(&step, true), "belay: step k3: no changes\n");
        assert!(
            summary(
                &Step {
                    dry_run: true,
                    ..step
                },
                false
            )
            .contains("dry run")
        );
    }

    #[test]
    fn each_surprise_comes_with_its_remedy() {
        let step = Step {
            id: "k3".into(),
            ending: Ending::TimedOut.into(),
            changes: changes("+a ~saved"),
            denials: vec![denial("/etc/\x1bx", false)],
            quarantined: vec![PathNote {
                path: ".git/hooks/pre-commit".into(),
                reason: "a hook".into(),
            }],
            ..Step::default()
        };
        let expected = [
            "belay: step k3 (timed out): 1 added: a",
            r"  refused write /etc/\x1bx: use --allow-write",
            "  quarantined .git/hooks/pre-commit: a hook",
            "  review with `belayctl diff --quarantined k3`, then `belayctl quarantine accept k3`",
            "  unattributed, so undo leaves it: 1 modified: saved",
        ];
        assert_eq!(summary(&step, false).lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_flood_of_denials_stays_short() {
        let step = Step {
            denials: vec![denial("/x", false); 500],
            ..Step::default()
        };
        let text = summary(&step, false);
        assert_eq!(text.lines().count(), 5);
        assert!(text.ends_with("  refused 497 more\n"));
    }
}
