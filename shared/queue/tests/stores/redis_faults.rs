//! What only a Redis can do: crash, drop a connection, fill up, and evict.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use proofyard_queue::Queue;
use proofyard_store::RedisStore;
use proofyard_types::State;

use crate::redis_server::RedisServer;
use crate::support::*;

fn connect(url: &str) -> Queue {
    queue_on(RedisStore::connect(url, None).unwrap())
}

#[test]
fn jobs_outlive_a_crash() {
    let mut server = RedisServer::start(&[]);
    let queue = connect(&server.url);
    let job = submit(&queue, "job", 0, 1);
    server.crash();
    assert_eq!(queue.job(job.id).unwrap(), job);
    finish_next_partition(&queue);
    assert_eq!(queue.job(job.id).unwrap().state(), State::Done);
}

/// Passes everything on.
/// Once `cut_next` is set, it lets Redis commit one transaction and hangs up before the reply.
fn start_proxy(redis_port: u16, cut_next: Arc<AtomicBool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let redis = TcpStream::connect(("127.0.0.1", redis_port)).unwrap();
            let mut requests = client.try_clone().unwrap();
            let mut to_redis = redis.try_clone().unwrap();
            std::thread::spawn(move || std::io::copy(&mut requests, &mut to_redis));
            let cut_next = cut_next.clone();
            std::thread::spawn(move || relay_replies(redis, client, &cut_next));
        }
    });
    url
}

fn relay_replies(
    mut redis: TcpStream,
    mut client: TcpStream,
    cut_next: &AtomicBool,
) -> std::io::Result<()> {
    // The last queued command's reply, and the start of the results of EXEC.
    const COMMITTED: &[u8] = b"+QUEUED\r\n*";
    let mut replies: Vec<u8> = Vec::new();
    let mut buffer = [0; 1 << 16];
    while let length @ 1.. = redis.read(&mut buffer)? {
        let from = replies.len().saturating_sub(COMMITTED.len() - 1);
        replies.extend(&buffer[..length]);
        let has_committed = replies[from..]
            .windows(COMMITTED.len())
            .any(|window| window == COMMITTED);
        if has_committed && cut_next.swap(false, SeqCst) {
            return client.shutdown(Shutdown::Both);
        }
        client.write_all(&buffer[..length])?;
    }
    Ok(())
}

#[test]
fn a_transaction_whose_reply_is_lost_applies_once() {
    let server = RedisServer::start(&[]);
    let cut_next = Arc::new(AtomicBool::new(false));
    let queue = connect(&start_proxy(server.port, cut_next.clone()));

    cut_next.store(true, SeqCst);
    let id = submit(&queue, "job", 0, 1).id;
    assert!(!cut_next.swap(true, SeqCst), "no connection was cut");
    assert_eq!(queue.counters().unwrap().unfinished_from(0), 1);

    assert_eq!(queue.cancel(id).unwrap().state(), State::Cancelled);
    assert!(!cut_next.load(SeqCst), "no connection was cut");
    let counters = queue.counters().unwrap();
    assert_eq!(
        counters.ever(State::Cancelled).collect::<Vec<_>>(),
        [("", 1)]
    );
    assert_nothing_is_left(&queue);
}

#[test]
fn a_full_redis_refuses_new_jobs_while_old_ones_finish() {
    let server = RedisServer::start(&["--maxmemory", "100mb"]);
    let queue = connect(&server.url);
    let first = submit(&queue, "first", 1, 1).id;
    let bulky = |content| {
        let mut bulky = submission(content, 0, 1);
        bulky.partitions[0].input = vec![0; 90 << 20];
        queue.submit(&bulky, ROOMY)
    };
    let error = bulky("usual").unwrap_err();
    assert!(error.to_string().contains("80%"), "{error}");
    // A few express jobs have room whatever the store holds.
    queue.cancel(bulky("express").unwrap().id).unwrap();
    finish_next_partition(&queue);
    assert_eq!(queue.job(first).unwrap().proof(), Some(vec![0]));
}

#[test]
fn an_evicting_redis_is_refused() {
    let server = RedisServer::start(&["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"]);
    let error = RedisStore::connect(&server.url, None).err().unwrap();
    assert!(error.to_string().contains("noeviction"), "{error}");
}
