//! The settings of a trial that runs with policy off.

use belay_invariants::{Mode, Switch};
use belay_settings::{Layer, Origin};

use super::File;

/// Takes away only what the user could by editing their own files, so the host's layer stays whole.
pub(super) fn without_policy((origin, file): (Origin, &File)) -> (Origin, File) {
    let mut file = file.clone();
    if origin.layer == Layer::Host {
        return (origin, file);
    }
    file.policy = belay_policy::Table {
        allow: file.policy.allow,
        lift: match origin.layer {
            Layer::User => belay_policy::Lift::all(),
            _ => Vec::new(),
        },
        ..Default::default()
    };
    file.business = Default::default();
    file.hook.clear();
    (file.invariant.iter_mut()).for_each(|it| it.mode = Mode::Report);
    file.weakening.mode = file.weakening.mode.map(|it| it.min(Switch::Report));
    (origin, file)
}
