//! A loopback proxy to a test's own server, which can hold, cut or damage what passes.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::wait::wait_until;

/// What becomes of the bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Link {
    #[default]
    Open,
    /// Nothing passes and nothing is closed, as with a pulled cable.
    Silent,
    Cut,
    /// These two let the wire's greeting through, and so a probe. The cuts are counted.
    SilentPastGreeting,
    CutPastGreeting,
    /// These two happen once, this far into what a client sends.
    CutAt(usize),
    FlipAt(usize),
    /// Counts each time that a client sends these words.
    Watch(&'static str),
    /// The same, and they cut its connection.
    CutOn(&'static str),
}

#[derive(Default)]
struct State {
    link: Link,
    sightings: usize,
}

/// It runs until the test program ends.
pub struct Proxy {
    pub address: String,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let state = Arc::default();
        let proxy = Self {
            address,
            state: Arc::clone(&state),
        };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Ok(server) = TcpStream::connect(("127.0.0.1", port)) {
                    Relay::spawn(&client, &server, Sender::Client, &state);
                    Relay::spawn(&server, &client, Sender::Server, &state);
                }
            }
        });
        proxy
    }

    pub fn set(&self, link: Link) {
        *self.state.lock().unwrap() = State { link, sightings: 0 };
    }

    /// Of the link's words, since it was set.
    #[track_caller]
    pub fn wait_for_sightings(&self, what: &str, count: usize) {
        wait_until(what, || self.state.lock().unwrap().sightings >= count);
    }
}

#[derive(PartialEq)]
enum Sender {
    Client,
    Server,
}

/// One direction of one connection.
struct Relay {
    from: TcpStream,
    to: TcpStream,
    sender: Sender,
    state: Arc<Mutex<State>>,
}

impl Relay {
    fn spawn(from: &TcpStream, to: &TcpStream, sender: Sender, state: &Arc<Mutex<State>>) {
        let mut relay = Self {
            from: from.try_clone().unwrap(),
            to: to.try_clone().unwrap(),
            sender,
            state: state.clone(),
        };
        std::thread::spawn(move || {
            let _ = relay.run();
            let _ = relay.from.shutdown(Shutdown::Both);
            let _ = relay.to.shutdown(Shutdown::Both);
        });
    }

    fn run(&mut self) -> std::io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        let mut passed = 0;
        self.to.set_nodelay(true)?;
        loop {
            let length = self.from.read(&mut buffer)?;
            if length == 0 {
                return Ok(());
            }
            while self.is_silent(passed) {
                std::thread::sleep(Duration::from_millis(10));
            }
            let piece = &mut buffer[..length];
            if let Some(cut) = self.tamper(piece, passed) {
                return self.to.write_all(&piece[..cut]);
            }
            self.to.write_all(piece)?;
            passed += length;
        }
    }

    fn is_silent(&self, passed: usize) -> bool {
        let link = self.state.lock().unwrap().link;
        link == Link::Silent || (link == Link::SilentPastGreeting && passed > 0)
    }

    /// Returns where in the piece the connection is cut, if it is. `start` bytes came before it.
    fn tamper(&self, piece: &mut [u8], start: usize) -> Option<usize> {
        let span = start..start + piece.len();
        let has = |words: &str| String::from_utf8_lossy(piece).contains(words);
        let mut state = self.state.lock().unwrap();
        match state.link {
            Link::Cut => return Some(0),
            _ if self.sender == Sender::Server => {}
            Link::CutPastGreeting if start > 0 => {
                state.sightings += 1;
                return Some(0);
            }
            Link::CutAt(at) if span.contains(&at) => {
                state.link = Link::Open;
                return Some(at - start);
            }
            Link::FlipAt(at) if span.contains(&at) => {
                state.link = Link::Open;
                piece[at - start] ^= 0xff;
            }
            Link::Watch(words) if has(words) => state.sightings += 1,
            Link::CutOn(words) if has(words) => {
                state.sightings += 1;
                return Some(0);
            }
            _ => {}
        }
        None
    }
}
