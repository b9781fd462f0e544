//! Changes outside the tests that can make them pass without making the code right. Each is only a
//! warning, since each has honest uses.

mod dependencies;
mod golden;
mod source;
mod special;

use crate::{Report, Role, world::World};

pub fn compare(world: &World, report: &mut Report) {
    golden::compare(world, report);
    dependencies::compare(world, report);
    for change in world
        .with_role(Role::Source)
        .filter(|change| change.after.is_some())
    {
        source::compare(world, change.path, report);
    }
}
