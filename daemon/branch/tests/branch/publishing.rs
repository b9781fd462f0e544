//! Pushing, to a bare repository.

use belay_branch::Publication;

use crate::world::{World, publication, says};

const REMOTE: &str = "git init -q --bare ../remote; git remote add origin ../remote";
const REFS: &str = "git -C ../remote for-each-ref --format='%(refname) %(objectname)'";

#[test]
fn one_branch_is_pushed_whatever_the_configuration_says() {
    let world = World::new();
    let (base, head) = (world.sh("git rev-parse HEAD"), world.work());
    world.sh(&format!(
        "{REMOTE}; git tag -am v v1; git branch private
        git config push.followTags true; git config push.gpgSign true; git config remote.origin.mirror true
        git config remote.origin.push '+refs/*:refs/*'"
    ));
    world.trap(&world.user.join(".git/hooks/pre-push"));
    let (config, publication) = (
        world.sh("cat .git/config"),
        Publication {
            base: Some(&base),
            ..publication(&head)
        },
    );
    let published = world.repository().publish(&publication).unwrap();
    assert_eq!(published.remote.as_deref(), Some("origin"));
    assert!(published.notes[0].contains("not known to have (1)"));
    assert!(published.notes[1].contains("not on a forge"));
    assert_eq!(
        world
            .repository()
            .publish(&publication)
            .unwrap()
            .notes
            .len(),
        1
    );
    assert_eq!(world.sh(REFS), format!("refs/heads/belay/card {head}"));
    assert_eq!(world.sh("cat .git/config"), config);
    world.assert_nothing_ran();
}

#[test]
fn what_cannot_be_pushed_is_said() {
    let world = World::new();
    let (base, head) = (world.sh("git rev-parse HEAD"), world.work());
    let publish = |it| world.repository().publish(&it);
    assert!(publish(publication(&head)).unwrap().notes[0].contains("has no remote"));
    world.sh(REMOTE);
    says(
        publish(Publication {
            remote: Some("--all"),
            ..publication(&head)
        }),
        "no remote `--all`",
    );
    says(publish(publication(&base)), "no longer at the commit");
    says(
        publish(Publication {
            branch: "main",
            ..publication(&base)
        }),
        "not published",
    );

    let theirs = world.sh(
        "echo x >x; commit x; git push -q origin main:refs/heads/belay/card; git rev-parse HEAD",
    );
    says(
        publish(publication(&head)),
        "cannot push belay/card to origin",
    );
    assert_eq!(world.sh(REFS), format!("refs/heads/belay/card {theirs}"));
}
