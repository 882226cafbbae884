//! The client commands, behind what real networks put before a coordinator.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;

use tempfile::tempdir;

use crate::support::redis_server::free_port;
use crate::support::{
    Server, fails_saying, params, proofyard, stock, succeeds, text, wait_until, window_post,
};

/// Returns its address. `handle` is given each connection, and its number.
fn listen(handle: impl Fn(usize, TcpStream) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for (nth, connection) in listener.incoming().flatten().enumerate() {
            handle(nth, connection);
        }
    });
    address
}

fn relay(client: TcpStream, url: &str) {
    let server = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    let back = [server.try_clone().unwrap(), client.try_clone().unwrap()];
    for [mut from, mut to] in [[client, server], back] {
        std::thread::spawn(move || {
            let _ = std::io::copy(&mut from, &mut to);
            let _ = to.shutdown(Shutdown::Both);
        });
    }
}

/// Returns the request's first line.
fn read_head(connection: &TcpStream) -> String {
    let lines = BufReader::new(connection).lines().map_while(Result::ok);
    Vec::from_iter(lines.take_while(|line| !line.is_empty())).remove(0)
}

#[test]
fn every_call_outlasts_each_kind_of_answer_that_is_not_the_coordinators() {
    const ANSWERS: [&str; 4] = [
        "502 Bad Gateway\r\nContent-Length: 6\r\n\r\n<html>",
        "429 Too Many Requests\r\nRetry-After: 1\r\nContent-Length: 0\r\n\r\n",
        "200 OK\r\nContent-Length: 192\r\nContent-Type: application/octet-stream\r\n\r\ncut",
        "200 OK\r\nContent-Length: 6\r\nContent-Type: text/html\r\n\r\n<html>",
    ];
    let up = Server::up(params(), &[]);
    let url = up.url.clone();
    let address = listen(move |nth, mut connection| {
        // The first call has had no answer yet, so it would take a web page for a wrong address.
        let answer = match nth {
            0..3 => ANSWERS.get(nth),
            3 => None,
            _ => ANSWERS.get((nth - 4) % (ANSWERS.len() + 1)),
        };
        let Some(answer) = answer else {
            return relay(connection, &url);
        };
        read_head(&connection);
        let _ = write!(connection, "HTTP/1.1 {answer}");
    });

    let folder = tempdir().unwrap();
    let request = window_post(1, 1);
    fs::write(folder.path().join("job"), request.to_string()).unwrap();
    let mut submit = proofyard(&["submit", "job", "--output", "proof", "--url", &address]);
    succeeds(submit.current_dir(&folder));
    assert!(stock::verify(
        &request,
        &fs::read(folder.path().join("proof")).unwrap()
    ));
}

fn without_proxies(command: &mut Command) -> &mut Command {
    for name in ["no", "all", "http", "https"].map(|scheme| format!("{scheme}_proxy")) {
        command.env_remove(&name).env_remove(name.to_uppercase());
    }
    command
}

#[test]
fn the_environments_proxy_is_used_but_not_for_this_host() {
    let up = Server::up(params(), &[]);
    let url = up.url.clone();
    let proxy = listen(move |_, mut connection| {
        assert!(read_head(&connection).starts_with("CONNECT coordinator.invalid:8080 "));
        connection.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        relay(connection, &url);
    });
    let proxy = format!("http://{proxy}");
    for url in ["http://coordinator.invalid:8080", &up.url] {
        let mut nodes = proofyard(&["nodes", "--url", url]);
        let listed = succeeds(without_proxies(&mut nodes).env("http_proxy", &proxy));
        assert!(listed.contains(&up.name()));
    }
}

#[test]
fn a_private_authority_is_trusted_when_it_is_named_and_only_then() {
    let folder = tempdir().unwrap();
    let openssl = |words: &str| {
        let mut command = Command::new("openssl");
        command.args(words.split(' ')).current_dir(&folder);
        command
    };
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    succeeds(&mut openssl(&format!(
        "{new} -subj /CN=ca -keyout ca.key -out ca.pem"
    )));
    succeeds(&mut openssl(&format!(
        "{new} -subj /CN=host -keyout host.key -out host.pem -CA ca.pem -CAkey ca.key \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
    )));
    fs::create_dir(folder.path().join("v1")).unwrap();
    let answer = "HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\n[]";
    fs::write(folder.path().join("v1/nodes"), answer).unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let serve = format!("s_server -quiet -HTTP -cert host.pem -key host.key -accept {address}");
    let mut server = openssl(&serve).spawn().unwrap();
    wait_until("it to listen", || TcpStream::connect(&address).is_ok());

    let mut nodes = proofyard(&["nodes", "--url", &format!("https://{address}")]);
    fails_saying(&mut nodes, "UnknownIssuer");
    succeeds(nodes.env("SSL_CERT_FILE", text(&folder.path().join("ca.pem"))));
    server.kill().unwrap();
    server.wait().unwrap();
}
