//! Matches the assignments that arrive with the workers that wait for them.

use std::collections::HashMap;
use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use proofyard_groth16::Assignment;

use crate::encrypted::{Encrypted, SecretName, name_of};
use crate::frames::{
    Connection, ENCRYPTED_VERSION, Error, FIRST_VERSION, Proposal, Result, Secret, read_greeting,
    version_for, write_greeting,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For a peer that has not shown a secret yet.
const PROPOSAL_TIMEOUT: Duration = Duration::from_secs(5);
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// Each has a thread. A node has two workers for each device, so real peers need far fewer.
const MAX_CONNECTIONS: usize = 256;
const UNEXPECTED: &str = "no worker is waiting for this assignment";

impl Error {
    /// Whether a GPU node answered, but had no use for the assignment, as after a cancellation.
    pub fn was_unexpected(&self) -> bool {
        matches!(self, Self::Refused(reason) if reason == UNEXPECTED)
    }
}

/// How an assignment travels between processes.
#[derive(Clone, Copy, Debug)]
pub enum Privacy {
    /// Or not at all: whoever is on the path cannot talk the sender into less.
    Encrypted,
    /// Only for a node of an older release.
    Plain,
}

struct Waiter {
    /// Unknown until the worker's claim has gone through.
    max_bytes: Arc<OnceLock<u64>>,
    sender: SyncSender<Result<Assignment>>,
}

/// The assignments that this process's GPU workers are waiting for.
#[derive(Clone, Default)]
pub struct Exchange {
    waiters: Arc<Mutex<HashMap<Secret, Waiter>>>,
}

/// A place for one assignment. Dropping it turns the sender away.
pub struct Expected {
    pub secret: Secret,
    max_bytes: Arc<OnceLock<u64>>,
    receiver: Receiver<Result<Assignment>>,
    exchange: Exchange,
}

impl Exchange {
    /// Call it before publishing the secret, so that no sender can come too early.
    pub fn expect(&self) -> Expected {
        let secret = rand::random();
        let max_bytes = Arc::new(OnceLock::new());
        let (sender, receiver) = sync_channel(1);
        let waiter = Waiter {
            max_bytes: max_bytes.clone(),
            sender,
        };
        self.waiters.lock().insert(secret, waiter);
        Expected {
            secret,
            max_bytes,
            receiver,
            exchange: self.clone(),
        }
    }

    /// Hands the assignment to a worker of this process, or else streams it to `address`.
    pub fn deliver(
        &self,
        address: &str,
        secret: Secret,
        privacy: Privacy,
        assignment: Assignment,
    ) -> Result<()> {
        let local = self.waiters.lock().remove(&secret);
        match (local, privacy) {
            (Some(waiter), _) => waiter
                .sender
                .send(Ok(assignment))
                .map_err(|_| Error::Refused(UNEXPECTED.into())),
            (None, Privacy::Encrypted) => {
                let channel = connect_encrypted(address, &secret)?;
                Connection::open(channel, version_for(&assignment))?.send(secret, &assignment)
            }
            (None, Privacy::Plain) => {
                connect(address, version_for(&assignment))?.send(secret, &assignment)
            }
        }
    }

    /// Finds out whether a GPU node answers at `address`.
    pub fn probe(address: &str) -> Result<()> {
        let stream = dial(address)?;
        configure(&stream, PROPOSAL_TIMEOUT)?;
        Connection::open(stream, FIRST_VERSION).map(drop)
    }

    /// Takes transfers from other processes, for as long as this one runs.
    pub fn serve(&self, listener: TcpListener) {
        let exchange = self.clone();
        std::thread::spawn(move || {
            // Each connection's thread holds a clone, so the count of those is the count of
            // connections.
            let open = Arc::new(());
            for stream in listener.incoming().flatten() {
                if Arc::strong_count(&open) <= MAX_CONNECTIONS {
                    exchange.receive_on_thread(stream, open.clone());
                }
            }
        });
    }

    fn receive_on_thread(&self, stream: TcpStream, counted: Arc<()>) {
        let exchange = self.clone();
        std::thread::spawn(move || {
            let _counted = counted;
            if let Err(error) = exchange.receive(&stream) {
                tracing::warn!(%error, peer = ?stream.peer_addr().ok(), "a transfer failed");
            }
        });
    }

    fn receive(&self, mut stream: &TcpStream) -> Result<()> {
        configure(stream, PROPOSAL_TIMEOUT)?;
        let version = read_greeting(&mut stream)?;
        if version != ENCRYPTED_VERSION {
            return self.receive_over(stream, Connection::return_greeting(stream, version)?);
        }
        write_greeting(&mut stream, version)?;
        match Encrypted::respond(stream, |name| self.secret_named(name))? {
            Some(channel) => self.receive_over(stream, Connection::greet(channel)?),
            None => Ok(()),
        }
    }

    fn secret_named(&self, name: &SecretName) -> Option<Secret> {
        let waiters = self.waiters.lock();
        waiters
            .keys()
            .copied()
            .find(|secret| name_of(secret) == *name)
    }

    fn receive_over(
        &self,
        stream: &TcpStream,
        mut connection: Connection<impl Read + Write>,
    ) -> Result<()> {
        let proposal = match connection.read_proposal() {
            // It was a probe.
            Err(Error::Closed) => return Ok(()),
            proposal => proposal?,
        };
        let Some(waiter) = self.waiters.lock().remove(&proposal.secret) else {
            return connection.answer(Some(UNEXPECTED));
        };
        let outcome = accept(stream, connection, proposal, *waiter.max_bytes.wait());
        // If the worker has gone, so has the need to tell it.
        let _ = waiter.sender.send(outcome);
        Ok(())
    }
}

/// The rest of a transfer, once its secret has been found right.
fn accept(
    stream: &TcpStream,
    mut connection: Connection<impl Read + Write>,
    proposal: Proposal,
    max_bytes: u64,
) -> Result<Assignment> {
    let bytes = proposal.bytes();
    if bytes > max_bytes {
        let reason = format!("it has {bytes} bytes, and at most {max_bytes} were expected");
        connection.answer(Some(&reason))?;
        return Err(Error::Refused(reason));
    }
    configure(stream, STALL_TIMEOUT)?;
    connection.answer(None)?;
    let assignment = connection.read_assignment(proposal);
    let refusal = assignment.as_ref().err().map(Error::to_string);
    connection.answer(refusal.as_deref())?;
    assignment
}

fn configure(stream: &TcpStream, timeout: Duration) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(timeout))?;
    stream.set_write_timeout(Some(timeout))
}

/// In `version`, or else in the first one if the other node speaks no other. Such a node hangs up
/// before it has seen a secret, so its worker is still waiting.
fn connect(address: &str, version: u16) -> Result<Connection<TcpStream>> {
    match Connection::open(dial(address)?, version) {
        Err(Error::Version(FIRST_VERSION)) => Connection::open(dial(address)?, FIRST_VERSION),
        outcome => outcome,
    }
}

fn connect_encrypted(address: &str, secret: &Secret) -> Result<Encrypted<TcpStream>> {
    let mut stream = dial(address)?;
    Connection::open(&mut stream, ENCRYPTED_VERSION)?;
    Encrypted::initiate(stream, secret)?.ok_or_else(|| Error::Refused(UNEXPECTED.into()))
}

fn dial(address: &str) -> std::io::Result<TcpStream> {
    let mut last_error = ErrorKind::AddrNotAvailable.into();
    for candidate in address.to_socket_addrs()? {
        match TcpStream::connect_timeout(&candidate, CONNECT_TIMEOUT) {
            Ok(stream) => return configure(&stream, STALL_TIMEOUT).map(|()| stream),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

impl Expected {
    /// Lets in a transfer of up to `max_bytes`, and waits a while. `None` if it has not ended yet.
    pub fn receive(&self, max_bytes: u64, patience: Duration) -> Option<Result<Assignment>> {
        self.max_bytes.get_or_init(|| max_bytes);
        self.receiver.recv_timeout(patience).ok()
    }
}

impl Drop for Expected {
    fn drop(&mut self) {
        self.max_bytes.get_or_init(|| 0);
        self.exchange.waiters.lock().remove(&self.secret);
    }
}

#[cfg(test)]
mod tests {
    use proofyard_groth16::Fr;

    use super::*;
    use crate::test_support::openings;

    const PATIENCE: Duration = Duration::from_secs(30);

    /// Several frames long.
    fn assignment() -> Assignment {
        let mut assignment = Assignment::default();
        (0..100_000).for_each(|value| assignment.push(Fr::from(value % 9)));
        assignment
    }

    fn listening() -> (Exchange, String) {
        let exchange = Exchange::default();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        exchange.serve(listener);
        (exchange, address)
    }

    #[test]
    fn an_assignment_arrives_from_this_process_or_another() {
        let (gpu, address) = listening();
        for (synth, address) in [(gpu.clone(), String::new()), (Exchange::default(), address)] {
            let expected = gpu.expect();
            let sender = std::thread::spawn(move || {
                synth.deliver(&address, expected.secret, Privacy::Encrypted, assignment())
            });
            assert_eq!(
                expected
                    .receive(assignment().packed_bytes(), PATIENCE)
                    .unwrap()
                    .unwrap(),
                assignment()
            );
            sender.join().unwrap().unwrap();
        }
    }

    #[test]
    fn openings_travel_untraced() {
        let (gpu, address) = listening();
        let expected = gpu.expect();
        let secret = expected.secret;
        let sender = std::thread::spawn(move || {
            let assignment = Assignment::from_openings(openings(3));
            Exchange::default().deliver(&address, secret, Privacy::Encrypted, assignment)
        });
        let received = expected.receive(1 << 12, PATIENCE).unwrap().unwrap();
        assert!(received.openings() == Some(&openings(3)));
        sender.join().unwrap().unwrap();
    }

    /// All that a sender writes in one transfer, and that transfer's secret.
    fn capture(privacy: Privacy) -> (Vec<u8>, Secret) {
        let (gpu, address) = listening();
        let expected = gpu.expect();
        let secret = expected.secret;
        let tap = TcpListener::bind("127.0.0.1:0").unwrap();
        let tapped = tap.local_addr().unwrap().to_string();
        std::thread::scope(|threads| {
            threads.spawn(|| {
                Exchange::default()
                    .deliver(&tapped, secret, privacy, assignment())
                    .unwrap()
            });
            let relay = threads.spawn(|| {
                let (mut sender, _) = tap.accept().unwrap();
                let mut receiver = TcpStream::connect(address).unwrap();
                let mut back = (receiver.try_clone().unwrap(), sender.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut back.0, &mut back.1));
                let mut captured = Vec::new();
                let mut buffer = [0; 1 << 12];
                while let length @ 1.. = sender.read(&mut buffer).unwrap() {
                    captured.extend(&buffer[..length]);
                    receiver.write_all(&buffer[..length]).unwrap();
                }
                captured
            });
            let received = expected.receive(u64::MAX, PATIENCE).unwrap();
            assert_eq!(received.unwrap(), assignment());
            (relay.join().unwrap(), secret)
        })
    }

    #[test]
    fn a_capture_holds_neither_the_assignment_nor_the_secret() {
        let scalar = assignment().scalars()[0];
        for (privacy, is_readable) in [(Privacy::Plain, true), (Privacy::Encrypted, false)] {
            let (captured, secret) = capture(privacy);
            let holds = |bytes: &[u8]| captured.windows(bytes.len()).any(|window| window == bytes);
            assert_eq!(
                [holds(&scalar), holds(&secret)],
                [is_readable; 2],
                "{privacy:?}"
            );
        }
    }

    #[test]
    fn a_peer_that_offers_no_encryption_is_sent_nothing() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let peer = std::thread::spawn(move || receive_in_version_1(&listener));
        let sent = Exchange::default().deliver(&address, [1; 16], Privacy::Encrypted, assignment());
        assert!(matches!(sent, Err(Error::Version(FIRST_VERSION))));
        assert!(matches!(
            peer.join().unwrap(),
            Err(Error::Version(ENCRYPTED_VERSION))
        ));
    }

    #[test]
    fn knowing_a_secret_s_name_does_not_use_the_secret_up() {
        let (gpu, address) = listening();
        let expected = gpu.expect();
        let mut stream = dial(&address).unwrap();
        Connection::open(&mut stream, ENCRYPTED_VERSION).unwrap();
        let opening = [&name_of(&expected.secret)[..], &[0, 48], &[9; 48]].concat();
        stream.write_all(&opening).unwrap();
        assert_eq!(stream.read(&mut [0]).unwrap(), 0, "it hangs up");
        assert!(gpu.waiters.lock().contains_key(&expected.secret));
    }

    /// As a node of version 1 does it: it greets at once, and hangs up on any other version.
    fn receive_in_version_1(listener: &TcpListener) -> Result<Assignment> {
        let (stream, _) = listener.accept()?;
        let mut connection = Connection::open(stream, FIRST_VERSION)?;
        let proposal = connection.read_proposal()?;
        connection.answer(None)?;
        let assignment = connection.read_assignment(proposal)?;
        connection.answer(None)?;
        Ok(assignment)
    }

    #[test]
    fn a_node_of_version_1_gets_the_trace_of_openings() {
        // More than one piece, and the first ends within a sector.
        let sectors = Assignment::PIECE_SCALARS / openings(1).scalar_count() + 2;
        let assignment = Assignment::from_openings(openings(sectors));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let copy = assignment.clone();
        let sender = std::thread::spawn(move || {
            Exchange::default().deliver(&address, [1; 16], Privacy::Plain, copy)
        });

        let first_try = receive_in_version_1(&listener);
        assert!(matches!(first_try, Err(Error::Version(2))));
        let received = receive_in_version_1(&listener).unwrap();
        sender.join().unwrap().unwrap();
        // The copy would have shared a trace that it kept.
        assert!(assignment.packed_bytes() < received.packed_bytes() / 4);
        assert_eq!(received.ones(), assignment.ones());
        assert_eq!(received.runs(), assignment.runs());
        assert!(received.stored_scalars() == assignment.scalars());
    }

    #[test]
    fn a_wrong_secret_or_size_is_turned_away() {
        let (gpu, address) = listening();
        let expected = gpu.expect();
        assert!(expected.receive(100, Duration::ZERO).is_none());
        let refusal = |secret| {
            Exchange::default()
                .deliver(&address, secret, Privacy::Encrypted, assignment())
                .unwrap_err()
                .to_string()
        };
        assert!(refusal([0; 16]).contains("no worker is waiting"));
        assert!(refusal(expected.secret).contains("at most 100 were expected"));
        assert!(expected.receive(100, PATIENCE).unwrap().is_err());
    }
}
