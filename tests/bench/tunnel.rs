//! What the way out of a sandbox costs, beside a direct connection on the loopback.
//!
//! The client is this program itself, run once as a step and once on the host.

use std::{
    env,
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    thread,
    time::{Duration, Instant},
};

use crate::{
    fixture,
    harness::{Outcome, World, text},
    table::{Table, Target},
    timing::{median, medians},
};

pub const CLIENT: &str = "--tunnel-client";

const CONNECTIONS: usize = 501;
const BULK: usize = 1 << 30;
const CHUNK: usize = 128 << 10;
const ROUNDS: usize = 7;

/// What the client sends first. The server answers with one byte, or with `BULK` of them.
const PING: &str = "p";
const DOWNLOAD: &str = "d";

pub fn measure(table: &mut Table) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = listener.local_addr().unwrap().to_string();
    thread::spawn(move || listener.incoming().flatten().for_each(serve));
    let (world, program) = (
        World::within(&fixture::parent()),
        text(env::current_exe().unwrap()),
    );
    let compare = |work, way| {
        medians(1, ROUNDS, || {
            let client = [&program, CLIENT, &server, work, way];
            let flags = [
                "run",
                "--allow-read",
                &program,
                "--allow-net",
                &server,
                "--",
            ];
            let ours = world.ctl(&[&flags[..], &client].concat());
            let theirs = Outcome::of(world.command(&program).args(&client[1..4]).arg("plain"));
            [ours, theirs].map(|it| Duration::from_nanos(it.ok().parse().unwrap()))
        })
    };
    let more = Duration::from_millis(1);
    for (name, work, way, target) in [
        (
            "A connection out of a sandbox, and its first reply",
            PING,
            "plain",
            Target::AtMostMore(more),
        ),
        (
            "The same, by `CONNECT`",
            PING,
            "proxy",
            Target::AtMostMore(more),
        ),
        (
            "Downloading 1 GiB through a tunnel",
            DOWNLOAD,
            "plain",
            Target::AtMost(2.0),
        ),
    ] {
        let [ours, theirs] = compare(work, way);
        table.compare(name, ours, "direct loopback", theirs, target);
    }
}

fn serve(mut stream: TcpStream) {
    let mut work = [0];
    stream.read_exact(&mut work).unwrap();
    if work == DOWNLOAD.as_bytes() {
        let chunk = vec![1; CHUNK];
        (0..BULK / CHUNK).for_each(|_| stream.write_all(&chunk).unwrap());
    } else {
        stream.write_all(&work).unwrap();
    }
}

/// Prints the median time of a connection, in nanoseconds.
pub fn client(server: &str, work: &str, way: &str) {
    let proxy = (way == "proxy").then(|| env::var("HTTP_PROXY").expect("a step is told its proxy"));
    let proxy = proxy.map(|url| url.trim_start_matches("http://").parse().unwrap());
    let address: SocketAddr = proxy.unwrap_or(server.parse().unwrap());
    let (count, expected) = if work == DOWNLOAD {
        (1, BULK)
    } else {
        (CONNECTIONS, 1)
    };
    let mut buffer = vec![0; CHUNK];
    let once = |_| {
        let start = Instant::now();
        let mut stream = TcpStream::connect(address).unwrap();
        if proxy.is_some() {
            let request = format!("CONNECT {server} HTTP/1.1\r\nHost: {server}\r\n\r\n");
            stream.write_all(request.as_bytes()).unwrap();
            let mut length = 0;
            while !buffer[..length].ends_with(b"\r\n\r\n") {
                length += read_some(&mut stream, &mut buffer[length..]);
            }
            assert!(buffer.starts_with(b"HTTP/1.1 200"));
        }
        stream.write_all(work.as_bytes()).unwrap();
        let mut received = 0;
        while received < expected {
            received += read_some(&mut stream, &mut buffer);
        }
        start.elapsed()
    };
    print!("{}", median((0..count).map(once)).as_nanos());
}

fn read_some(stream: &mut TcpStream, buffer: &mut [u8]) -> usize {
    let count = stream.read(buffer).unwrap();
    assert!(count > 0, "the connection ended early");
    count
}
