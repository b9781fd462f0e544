use std::{collections::BTreeSet, fs, time::Duration};

use belay_sdk::{Client, Workspace, v1::ClaimCardRequest};
use tokio::{
    task::{JoinHandle, spawn_blocking},
    time::timeout,
};

use super::{add, board};
use crate::{api::connect, harness::World};

/// Gives the id of the card that it gets.
fn waiter(client: &Client, world: &World, label: &str) -> JoinHandle<belay_sdk::Result<String>> {
    let client = client.clone();
    let request = ClaimCardRequest {
        workspace: Workspace::at(&world.workspace).unwrap().bytes(),
        worker: "w".into(),
        labels: vec![label.into()],
        wait_ms: u64::MAX,
        ..Default::default()
    };
    tokio::spawn(async move { Ok(client.claim_card(request).await?.unwrap().0.id) })
}

async fn won(waiter: JoinHandle<belay_sdk::Result<String>>) -> belay_sdk::Result<String> {
    timeout(Duration::from_secs(30), waiter)
        .await
        .unwrap()
        .unwrap()
}

#[tokio::test]
async fn waiters_hold_no_thread_and_each_gets_a_card_of_its_own() {
    const WAITERS: usize = 100;
    let world = World::new();
    let (client, mut waiters) = (connect(&world).await, Vec::new());
    let workspace = Workspace::at(&world.workspace).unwrap();
    let unserved = waiter(&client, &world, "other");
    for _ in 0..WAITERS {
        waiters.push(waiter(&client, &world, "build"));
        // One at a time, so that their arrivals can share a thread.
        client.card(&workspace, "nothing").await.unwrap_err();
    }
    let threads = fs::read_dir(format!("/proc/{}/task", world.daemon_pid())).unwrap();
    assert!(threads.count() < WAITERS / 2);

    world.write(
        "cards.md",
        String::from_iter((0..WAITERS).map(|it| format!("- [ ] card {it}\n"))),
    );
    board(&world, &["import", "cards.md", "--label", "build"]).ok();
    let mut ids = BTreeSet::new();
    for waiter in waiters {
        ids.insert(won(waiter).await.unwrap());
    }
    assert_eq!(ids.len(), WAITERS);

    spawn_blocking(move || world.ctl(&["daemon", "stop"]).ok())
        .await
        .unwrap();
    let error = won(unserved).await.unwrap_err();
    assert!(error.to_string().contains("stopping"), "{error}");
}

#[tokio::test]
async fn a_waiter_is_woken_by_a_dependency_or_a_lapse_and_one_that_left_takes_nothing() {
    let world = World::new();
    let client = connect(&world).await;
    let workspace = Workspace::at(&world.workspace).unwrap();
    let first = add(&world, "first", &[]);
    let second = add(
        &world,
        "second",
        &["--label", "build", "--depends-on", &first],
    );
    let [leaving, staying] = [(); 2].map(|()| waiter(&client, &world, "build"));
    client.card(&workspace, &first).await.unwrap();
    leaving.abort();
    assert!(leaving.await.unwrap_err().is_cancelled());
    client.card(&workspace, &first).await.unwrap();
    client.move_card(&workspace, &first, "done").await.unwrap();
    assert_eq!(won(staying).await.unwrap(), second);

    let third = add(&world, "third", &["--label", "build"]);
    board(&world, &["claim", "--worker", "killed", "--lease", "500ms"]).ok();
    assert_eq!(won(waiter(&client, &world, "build")).await.unwrap(), third);
}
