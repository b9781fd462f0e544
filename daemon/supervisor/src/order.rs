//! Which processes have to start before one.

use std::collections::HashSet;

use crate::{Error, wrong};

/// `name` and all that it depends on, each after its own dependencies. `after` gives a process's
/// dependencies, or `None` if there is no such process.
pub fn start_order(
    name: &str,
    mut after: impl FnMut(&str) -> Option<Vec<String>>,
) -> Result<Vec<String>, Error> {
    let (mut order, mut done, mut open) = (Vec::new(), HashSet::new(), HashSet::new());
    // Each with the dependencies that are yet to be visited. Nothing depends on the first.
    let mut path = vec![(String::new(), vec![name.to_owned()].into_iter())];
    while let Some((dependant, rest)) = path.last_mut() {
        let Some(next) = rest.next() else {
            done.insert(dependant.clone());
            order.extend(path.pop().map(|it| it.0).filter(|_| !path.is_empty()));
            continue;
        };
        if done.contains(&next) {
            continue;
        }
        let Some(dependencies) = after(&next) else {
            return wrong(
                format!("{dependant} is to start after {next}, and there is no such process"),
                "start that one first, or define it under [[process]]",
            );
        };
        if !open.insert(next.clone()) {
            let circle = path.iter().map(|it| &*it.0).skip_while(|it| *it != next);
            let circle: Vec<_> = circle.chain([&*next]).collect();
            return wrong(
                format!("none of these can be first: {}", circle.join(" after ")),
                "take one of them out of an `after`",
            );
        }
        path.push((next, dependencies.into_iter()));
    }
    Ok(order)
}
