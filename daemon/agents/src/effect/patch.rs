//! The patches of Codex's `apply_patch`.

use super::Files;

const ADD: &str = "*** Add File: ";
const DELETE: &str = "*** Delete File: ";
const UPDATE: &str = "*** Update File: ";
const MOVE: &str = "*** Move to: ";
const END_OF_FILE: &str = "*** End of File";

/// Lines compared in one patch, past which it is given up on.
const WORK_LIMIT: usize = 50_000_000;

/// Every path that the patch could touch, however leniently it is read.
pub fn paths(patch: &str) -> Vec<&str> {
    let headers = [ADD, DELETE, UPDATE, MOVE];
    let lines = patch.lines().map(str::trim);
    let paths = lines.filter_map(|line| {
        headers
            .iter()
            .find_map(|it| line.strip_prefix(it.trim_end()))
    });
    paths.map(str::trim).collect()
}

pub fn apply(patch: &str, files: &mut Files) -> Option<()> {
    let lines: Vec<_> = patch.trim().lines().collect();
    let ["*** Begin Patch", body @ .., "*** End Patch"] = &lines[..] else {
        return None;
    };
    let is_header = |line: &str| [ADD, DELETE, UPDATE].iter().any(|it| line.starts_with(it));
    let mut work = WORK_LIMIT;
    for section in body.chunk_by(|_, next| !is_header(next)) {
        let (header, rest) = section.split_first()?;
        if let Some(path) = header.strip_prefix(ADD) {
            let added = rest
                .iter()
                .map(|it| Some(format!("{}\n", it.strip_prefix('+')?)));
            *files.get_mut(path.trim())? = Some(added.collect::<Option<_>>()?);
        } else if let Some(path) = header.strip_prefix(DELETE) {
            files.get_mut(path.trim())?.take()?;
        } else {
            let path = header.strip_prefix(UPDATE)?;
            let target = rest.first().and_then(|it| it.strip_prefix(MOVE));
            let text = files.get_mut(path.trim())?.take()?;
            let text = update(&text, &rest[usize::from(target.is_some())..], &mut work)?;
            *files.get_mut(target.unwrap_or(path).trim())? = Some(text);
        }
    }
    Some(())
}

fn update(text: &str, hunks: &[&str], work: &mut usize) -> Option<String> {
    let lines: Vec<_> = text.lines().collect();
    *work = work.checked_sub(lines.len())?;
    let mut find = |wanted: &[&str], from: usize| {
        for at in from..=lines.len().checked_sub(wanted.len())? {
            let same = wanted
                .iter()
                .zip(&lines[at..])
                .take_while(|(a, b)| a == b)
                .count();
            *work = work.checked_sub(same + 1)?;
            if same == wanted.len() {
                return Some(at);
            }
        }
        None
    };
    let (mut result, mut appended, mut copied, mut from) = (Vec::new(), Vec::new(), 0, 0);
    for hunk in hunks.chunk_by(|_, next| !next.starts_with("@@")) {
        let (mut old, mut new, mut is_last) = (Vec::new(), Vec::new(), false);
        for line in hunk {
            match line.split_at_checked(1).unwrap_or((line, "")) {
                _ if *line == END_OF_FILE => is_last = true,
                _ if line.trim_end() == "@@" => {}
                ("@", rest) => from = find(&[rest.strip_prefix("@ ")?], from)? + 1,
                ("-", rest) => old.push(rest),
                ("+", rest) => new.push(rest),
                (" " | "", rest) => {
                    old.push(rest);
                    new.push(rest);
                }
                _ => return None,
            }
        }
        if old.is_empty() {
            appended.extend(new);
            continue;
        }
        if is_last {
            from = from.max(lines.len().checked_sub(old.len())?);
        }
        let at = find(&old, from)?;
        result.extend(&lines[copied..at]);
        result.extend(new);
        (copied, from) = (at + old.len(), at + old.len());
    }
    result.extend(lines[copied..].iter().chain(&appended));
    Some(result.into_iter().flat_map(|line| [line, "\n"]).collect())
}
