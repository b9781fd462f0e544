//! A fork looks like the real thing, and writes nothing real.

use std::os::unix::net::UnixListener;

use belay_sandbox::{Error, Fork, ForkRoot};

use crate::confinement::CONNECT;
use crate::world::World;

fn fork(world: &World, root: ForkRoot, keep_tmp: bool) -> Option<Fork> {
    let scratch = tempfile::tempdir_in(world.path("state")).unwrap().keep();
    Some(Fork {
        online: false,
        roots: vec![root],
        keep_tmp,
        scratch,
    })
}

/// The lower layers have characters that overlayfs treats specially.
fn overlay(world: &World, name: &str) -> ForkRoot {
    world.write("state/low:er,1/f", "bottom\n");
    world.write("state/low:er,1/g", "bottom\n");
    world.write("state/low:er,2/f", "top\n");
    ForkRoot::Overlay {
        lower: vec![world.path("state/low:er,2"), world.path("state/low:er,1")],
        upper: world.path(&format!("state/{name}/upper")),
        work: world.path(&format!("state/{name}/work")),
    }
}

#[test]
fn an_overlay_fork_writes_nothing_real() {
    let world = World::new();
    world.write("ws/f", "real\n");
    world.write("outside/f", "real\n");
    world.write("single", "real\n");
    world.write("home/.cargo/registry/f", "real\n");
    let granted = |script| {
        world
            .sh(script)
            .allow_write("outside")
            .allow_write("single")
    };
    granted("echo real | tee ~/f /tmp/f /dev/shm/f ~/.cargo/registry/g").ok();

    let files = "../outside/f ../single ~/f ~/.cargo/registry/f ~/.cargo/registry/g";
    let script = format!(
        "set -e; cat f g {files}; test ! -e /tmp/f -a ! -e /dev/shm/f; echo | tee f /tmp/f {files}"
    );
    let step = granted(&script).with(|step| step.fork = fork(&world, overlay(&world, "a"), false));
    let ran = step.run().ok();
    assert_eq!(ran.stdout, format!("top\nbottom\n{}\n", "real\n".repeat(5)));
    assert!(ran.outcome.writes.explains(&world.path("ws/f")));
    assert_eq!(world.read("state/a/upper/f"), "\n");
    let script = format!("cat f /tmp/f {files}");
    assert_eq!(granted(&script).ok(), "real\n".repeat(7));
}

#[test]
fn a_plain_fork_sees_derived_directories_and_tmp_through_overlays() {
    let world = World::new();
    world.write("ws/deep/target/built", "real\n");
    world.write("state/checkout/f", "checkout\n");
    world.sh("echo kept > /tmp/f").ok();
    let root = ForkRoot::Plain {
        dir: world.path("state/checkout"),
        overlays: vec!["deep/target".into(), "missing".into()],
    };
    let step = world.sh("cat f deep/target/built /tmp/f; echo | tee f deep/target/built /tmp/f");
    let said = step.with(|step| step.fork = fork(&world, root, true)).ok();
    assert_eq!(said, "checkout\nreal\nkept\n\n");
    assert_eq!(world.read("state/checkout/f"), "\n");
    assert_eq!(
        world.sh("cat deep/target/built /tmp/f").ok(),
        "real\nkept\n"
    );
}

#[test]
fn a_fork_has_its_own_network_and_no_sockets() {
    let world = World::new();
    let network = || world.sh("readlink /proc/self/ns/net");
    let real = network().ok();
    assert_eq!(network().ok(), real);
    assert_ne!(
        network()
            .with(|step| step.fork = fork(&world, overlay(&world, "a"), false))
            .ok(),
        real
    );

    let _listener = UnixListener::bind(world.path("outside/s")).unwrap();
    for (name, granted) in [("b", "outside/s"), ("c", "outside"), ("d", "")] {
        let step = world
            .command(&["python3", "-c", CONNECT, "../outside/s"])
            .allow_write(granted);
        step.ok();
        step.with(|step| step.fork = fork(&world, overlay(&world, name), false))
            .run()
            .failed();
    }
}

#[test]
fn an_overlay_that_cannot_be_mounted_is_told_apart() {
    let world = World::new();
    let root = ForkRoot::Overlay {
        lower: vec![world.path("ws")],
        upper: world.path("state/upper"),
        work: world.path("state/upper/work"),
    };
    let step = world
        .sh("true")
        .with(|step| step.fork = fork(&world, root, false));
    assert!(matches!(step.start(), Err(Error::Overlay(_))));
}
