//! An encrypted channel, by the Noise protocol, whose pre-shared key comes from a transfer's secret.
//!
//! The sender first names the secret by a hash of it, so that the receiver can find it. Each Noise
//! message then follows its 16-bit big-endian length. A receiver that has no such secret answers
//! with an empty one.

use std::io::{self, Cursor, Read, Write};

use snow::{Builder, HandshakeState, TransportState};

use crate::frames::{Error, Result, Secret};

const PATTERN: &str = "Noise_NNpsk0_25519_AESGCM_SHA256";
const MAX_MESSAGE_BYTES: usize = u16::MAX as usize;
const TAG_BYTES: usize = 16;

/// Stands for a secret in the clear, and tells nothing of it.
pub type SecretName = [u8; 32];

pub fn name_of(secret: &Secret) -> SecretName {
    blake3::derive_key("proofyard wire 3 name", secret)
}

/// Reads and writes like the stream that it wraps.
pub struct Encrypted<S> {
    stream: S,
    keys: TransportState,
    /// What is left of the last message.
    received: Cursor<Vec<u8>>,
}

fn handshake(
    secret: &Secret,
    build: fn(Builder) -> std::result::Result<HandshakeState, snow::Error>,
) -> HandshakeState {
    let key = blake3::derive_key("proofyard wire 3 key", secret);
    let builder = Builder::new(PATTERN.parse().expect("a valid pattern"));
    builder
        .psk(0, &key)
        .and_then(build)
        .expect("all that the pattern needs is given")
}

fn undecryptable(_: snow::Error) -> io::Error {
    io::Error::other("the transfer is damaged: a message cannot be decrypted")
}

fn read_message(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 2];
    stream.read_exact(&mut length)?;
    let mut message = vec![0; u16::from_be_bytes(length).into()];
    stream.read_exact(&mut message)?;
    Ok(message)
}

/// `fill` writes the message, and returns its length.
fn write_message(
    stream: &mut impl Write,
    fill: impl FnOnce(&mut [u8]) -> std::result::Result<usize, snow::Error>,
) -> io::Result<()> {
    let mut framed = vec![0; 2 + MAX_MESSAGE_BYTES];
    let length = fill(&mut framed[2..]).map_err(io::Error::other)?;
    framed[..2].copy_from_slice(&(length as u16).to_be_bytes());
    stream.write_all(&framed[..2 + length])
}

impl<S: Read + Write> Encrypted<S> {
    /// The sender's side. `None` if the receiver does not know the secret.
    pub fn initiate(mut stream: S, secret: &Secret) -> Result<Option<Self>> {
        let mut state = handshake(secret, |builder| builder.build_initiator());
        stream.write_all(&name_of(secret))?;
        write_message(&mut stream, |out| state.write_message(&[], out))?;
        let answer = read_message(&mut stream)?;
        if answer.is_empty() {
            return Ok(None);
        }
        state
            .read_message(&answer, &mut [])
            .map_err(undecryptable)?;
        Self::after(stream, state).map(Some)
    }

    /// The receiver's side. `None` if `find` has no secret of the name that was sent.
    pub fn respond(
        mut stream: S,
        find: impl FnOnce(&SecretName) -> Option<Secret>,
    ) -> Result<Option<Self>> {
        let mut name = SecretName::default();
        stream.read_exact(&mut name)?;
        let opening = read_message(&mut stream)?;
        let Some(secret) = find(&name) else {
            write_message(&mut stream, |_| Ok(0))?;
            return Ok(None);
        };
        let mut state = handshake(&secret, |builder| builder.build_responder());
        state
            .read_message(&opening, &mut [])
            .map_err(undecryptable)?;
        write_message(&mut stream, |out| state.write_message(&[], out))?;
        Self::after(stream, state).map(Some)
    }

    fn after(stream: S, handshake: HandshakeState) -> Result<Self> {
        let keys = handshake.into_transport_mode();
        Ok(Self {
            stream,
            keys: keys.map_err(|cause| Error::Damaged(cause.to_string()))?,
            received: Cursor::default(),
        })
    }
}

impl<S: Read> Read for Encrypted<S> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.received.position() == self.received.get_ref().len() as u64 {
            let message = read_message(&mut self.stream)?;
            let mut plain = vec![0; message.len()];
            let length = self.keys.read_message(&message, &mut plain);
            plain.truncate(length.map_err(undecryptable)?);
            self.received = Cursor::new(plain);
        }
        self.received.read(out)
    }
}

impl<S: Write> Write for Encrypted<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(MAX_MESSAGE_BYTES - TAG_BYTES)];
        write_message(&mut self.stream, |out| self.keys.write_message(piece, out))?;
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
