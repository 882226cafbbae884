//! The protocol. Each side opens with `PYWIRE` and a 16-bit version. A frame is then a 32-bit
//! length, a CRC-32 and that many bytes of bincode, all little-endian.
//!
//! The sender makes a proposal and waits for a yes, streams some arrays, and waits for a second yes.
//!
//! | Version | A proposal is for | Its arrays |
//! |---|---|---|
//! | 1 | A packed assignment | Bits, runs and full scalars |
//! | 2 | That, or the openings that determine one | Nodes and positions |
//!
//! In version 3 the greetings are followed by an encrypted channel, which carries one of those from
//! its own greetings on. The receiver answers a greeting with the same version if it can.

use std::io::{Read, Write};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use proofyard_groth16::openings::{Openings, Scheme};
use proofyard_groth16::{Assignment, Run, ScalarBytes};
use serde::{Deserialize, Serialize};

const MAGIC: &[u8; 6] = b"PYWIRE";
/// Every release speaks this one.
pub const FIRST_VERSION: u16 = 1;
const OPENINGS_VERSION: u16 = 2;
pub(crate) const ENCRYPTED_VERSION: u16 = 3;
const CHUNK_BYTES: usize = 1 << 20;
const MAX_FRAME_BYTES: usize = CHUNK_BYTES + 64;

// Only an array's last chunk may be short, and scalars are sent piece by piece.
const _: () =
    assert!((Assignment::PIECE_SCALARS * size_of::<ScalarBytes>()).is_multiple_of(CHUNK_BYTES));

/// Lets one assignment in. Only the store, the sender and the receiver know it.
pub type Secret = [u8; 16];

/// The outcome of a step of a transfer.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a transfer failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Io(std::io::Error),
    #[error("the other node fell silent")]
    Stalled,
    #[error("the other node hung up")]
    Closed,
    #[error(
        "the other node speaks wire version {0}, and this one {FIRST_VERSION} to {ENCRYPTED_VERSION}; run the same release on both"
    )]
    Version(u16),
    #[error("the transfer is damaged: {0}")]
    Damaged(String),
    #[error("the GPU node refused it: {0}")]
    Refused(String),
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        match cause.kind() {
            std::io::ErrorKind::WouldBlock => Self::Stalled,
            std::io::ErrorKind::UnexpectedEof => Self::Closed,
            _ => Self::Io(cause),
        }
    }
}

/// Says which worker an assignment is for, and how long its arrays are.
pub struct Proposal {
    pub secret: Secret,
    contents: Contents,
}

enum Contents {
    Packed(PackedHeader),
    Openings(Box<OpeningsHeader>),
}

#[derive(Serialize, Deserialize)]
struct PackedHeader {
    variables: u32,
    runs: u32,
    scalars: u32,
}

#[derive(Serialize, Deserialize)]
struct OpeningsHeader {
    scheme: Scheme,
    nodes: u32,
    positions: u32,
}

fn bytes_of<T>(length: u32) -> u64 {
    u64::from(length) * size_of::<T>() as u64
}

impl Proposal {
    /// The size of its arrays.
    pub fn bytes(&self) -> u64 {
        match &self.contents {
            Contents::Packed(header) => {
                bytes_of::<u32>(header.variables.div_ceil(32))
                    + bytes_of::<Run>(header.runs)
                    + bytes_of::<ScalarBytes>(header.scalars)
            }
            Contents::Openings(header) => {
                bytes_of::<ScalarBytes>(header.nodes) + bytes_of::<u32>(header.positions)
            }
        }
    }
}

/// Variants are sent by number, so new ones go last.
#[derive(Serialize, Deserialize)]
enum Frame<'a> {
    ProposePacked(Secret, PackedHeader),
    Chunk(#[serde(with = "serde_bytes")] &'a [u8]),
    Yes,
    No(&'a str),
    ProposeOpenings(Secret, Box<OpeningsHeader>),
}

/// Either end of one transfer.
pub struct Connection<S> {
    stream: S,
    version: u16,
    buffer: Vec<u8>,
}

fn out_of_turn<T>() -> Result<T> {
    Err(Error::Damaged("a frame came out of turn".into()))
}

/// The lowest version that carries an assignment in the form that it has.
pub fn version_for(assignment: &Assignment) -> u16 {
    match assignment.openings() {
        Some(_) => OPENINGS_VERSION,
        None => FIRST_VERSION,
    }
}

pub(crate) fn write_greeting(stream: &mut impl Write, version: u16) -> Result<()> {
    Ok(stream.write_all(&[&MAGIC[..], &version.to_le_bytes()].concat())?)
}

/// Returns the peer's version.
pub(crate) fn read_greeting(stream: &mut impl Read) -> Result<u16> {
    let mut greeting = [0; 8];
    stream.read_exact(&mut greeting)?;
    let [magic @ .., low, high] = greeting;
    if magic != *MAGIC {
        return Err(Error::Damaged(
            "the other end is not a Proofyard node".into(),
        ));
    }
    Ok(u16::from_le_bytes([low, high]))
}

impl<S: Read + Write> Connection<S> {
    /// The sender's start. It refuses a receiver that does not speak this version.
    pub fn open(mut stream: S, version: u16) -> Result<Self> {
        write_greeting(&mut stream, version)?;
        let theirs = read_greeting(&mut stream)?;
        Self::agree(stream, version, theirs)
    }

    /// The receiver's start. It refuses a sender that speaks another protocol or an unknown version.
    pub fn greet(mut stream: S) -> Result<Self> {
        let theirs = read_greeting(&mut stream)?;
        Self::return_greeting(stream, theirs)
    }

    pub(crate) fn return_greeting(mut stream: S, theirs: u16) -> Result<Self> {
        let version = theirs.clamp(FIRST_VERSION, OPENINGS_VERSION);
        write_greeting(&mut stream, version)?;
        Self::agree(stream, version, theirs)
    }

    fn agree(stream: S, version: u16, theirs: u16) -> Result<Self> {
        if theirs != version {
            return Err(Error::Version(theirs));
        }
        Ok(Self {
            stream,
            version,
            buffer: Vec::new(),
        })
    }

    fn write(&mut self, frame: &Frame) -> Result<()> {
        self.buffer.clear();
        self.buffer.resize(8, 0);
        bincode::serialize_into(&mut self.buffer, frame).expect("plain data serialises");
        let (header, body) = self.buffer.split_at_mut(8);
        header[..4].copy_from_slice(&(body.len() as u32).to_le_bytes());
        header[4..].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
        Ok(self.stream.write_all(&self.buffer)?)
    }

    fn read(&mut self) -> Result<Frame<'_>> {
        let mut header = [[0; 4]; 2];
        self.stream.read_exact(header.as_flattened_mut())?;
        let [length, checksum] = header.map(u32::from_le_bytes);
        if length as usize > MAX_FRAME_BYTES {
            return Err(Error::Damaged(format!("a frame claims {length} bytes")));
        }
        self.buffer.resize(length as usize, 0);
        self.stream.read_exact(&mut self.buffer)?;
        if crc32fast::hash(&self.buffer) != checksum {
            return Err(Error::Damaged("a frame's checksum is wrong".into()));
        }
        bincode::deserialize(&self.buffer).map_err(|cause| Error::Damaged(cause.to_string()))
    }

    /// The sender's whole side of a transfer.
    pub fn send(&mut self, secret: Secret, assignment: &Assignment) -> Result<()> {
        match assignment.openings() {
            Some(openings) if self.version >= OPENINGS_VERSION => {
                self.send_openings(secret, openings)?
            }
            _ => self.send_packed(secret, assignment)?,
        }
        self.read_answer()
    }

    /// Any openings are traced on the way.
    fn send_packed(&mut self, secret: Secret, assignment: &Assignment) -> Result<()> {
        let header = PackedHeader {
            variables: assignment.variables() as u32,
            runs: assignment.runs().len() as u32,
            scalars: assignment.scalar_count() as u32,
        };
        self.write(&Frame::ProposePacked(secret, header))?;
        self.read_answer()?;
        self.write_array(assignment.ones().words())?;
        self.write_array(assignment.runs())?;
        for piece in assignment.scalar_pieces() {
            self.write_array(&piece)?;
        }
        Ok(())
    }

    fn send_openings(&mut self, secret: Secret, openings: &Openings) -> Result<()> {
        let header = OpeningsHeader {
            scheme: openings.scheme().clone(),
            nodes: openings.nodes().len() as u32,
            positions: openings.positions().len() as u32,
        };
        self.write(&Frame::ProposeOpenings(secret, header.into()))?;
        self.read_answer()?;
        self.write_array(openings.nodes())?;
        self.write_array(openings.positions())
    }

    fn write_array<T: Pod>(&mut self, array: &[T]) -> Result<()> {
        for chunk in cast_slice::<T, u8>(array).chunks(CHUNK_BYTES) {
            self.write(&Frame::Chunk(chunk))?;
        }
        Ok(())
    }

    fn read_answer(&mut self) -> Result<()> {
        match self.read()? {
            Frame::Yes => Ok(()),
            Frame::No(reason) => Err(Error::Refused(reason.into())),
            _ => out_of_turn(),
        }
    }

    /// Says yes, or no with a reason.
    pub fn answer(&mut self, refusal: Option<&str>) -> Result<()> {
        self.write(&refusal.map_or(Frame::Yes, Frame::No))
    }

    pub fn read_proposal(&mut self) -> Result<Proposal> {
        let takes_openings = self.version >= OPENINGS_VERSION;
        let (secret, contents) = match self.read()? {
            Frame::ProposePacked(secret, header) => (secret, Contents::Packed(header)),
            Frame::ProposeOpenings(secret, header) if takes_openings => {
                (secret, Contents::Openings(header))
            }
            _ => return out_of_turn(),
        };
        Ok(Proposal { secret, contents })
    }

    /// Allocates what the proposal says, so check its size first.
    pub fn read_assignment(&mut self, proposal: Proposal) -> Result<Assignment> {
        let checked = match proposal.contents {
            Contents::Packed(header) => {
                let ones = self.read_array(header.variables.div_ceil(32))?;
                let runs = self.read_array(header.runs)?;
                let scalars = self.read_array(header.scalars)?;
                Assignment::from_parts(header.variables as usize, ones, runs, scalars)
            }
            Contents::Openings(header) => {
                let nodes = self.read_array(header.nodes)?;
                let positions = self.read_array(header.positions)?;
                Openings::new(header.scheme, nodes, positions).map(Assignment::from_openings)
            }
        };
        checked.map_err(|cause| Error::Damaged(cause.to_string()))
    }

    fn read_array<T: Pod>(&mut self, length: u32) -> Result<Vec<T>> {
        let mut array = bytemuck::zeroed_vec(length as usize);
        for piece in cast_slice_mut::<T, u8>(&mut array).chunks_mut(CHUNK_BYTES) {
            match self.read()? {
                Frame::Chunk(bytes) if bytes.len() == piece.len() => piece.copy_from_slice(bytes),
                _ => return out_of_turn(),
            }
        }
        Ok(array)
    }
}

#[cfg(test)]
mod tests {
    use proofyard_groth16::Fr;

    use super::*;
    use crate::test_support::openings;

    /// Reads from a script, and keeps what is written.
    struct Scripted<'a>(&'a [u8], Vec<u8>);

    impl Read for Scripted<'_> {
        fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
            self.0.read(out)
        }
    }

    impl Write for Scripted<'_> {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.1.write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    fn receive(bytes: &[u8]) -> Result<Assignment> {
        let mut connection = Connection::greet(Scripted(bytes, Vec::new()))?;
        let proposal = connection.read_proposal()?;
        connection.read_assignment(proposal)
    }

    /// What a sender writes to a receiver that says yes twice.
    fn sent(version: u16, send: impl FnOnce(&mut Connection<Scripted>) -> Result<()>) -> Vec<u8> {
        let yes = [4, 0, 0, 0, 0x97, 0x17, 0x4d, 0x8b, 2, 0, 0, 0];
        let replies = [&MAGIC[..], &version.to_le_bytes(), &yes, &yes].concat();
        let mut sender = Connection::open(Scripted(&replies, Vec::new()), version).unwrap();
        send(&mut sender).unwrap();
        sender.stream.1
    }

    fn assert_damage_is_seen(sent: &[u8]) {
        for at in 0..sent.len() {
            let mut flipped = sent.to_vec();
            flipped[at] ^= 0x10;
            assert!(
                receive(&flipped).is_err() && receive(&sent[..at]).is_err(),
                "damage at byte {at} went unseen"
            );
        }
    }

    #[test]
    fn half_a_transfer_is_never_readable() {
        let mut assignment = Assignment::default();
        for value in [1, 0, 7, 8, 1, 9] {
            assignment.push(Fr::from(value));
        }
        let sent = sent(version_for(&assignment), |sender| {
            sender.send([3; 16], &assignment)
        });
        assert_eq!(receive(&sent).unwrap(), assignment);
        assert_eq!(
            sent,
            include_bytes!("../tests/transfer-version-1.bin"),
            "version 1 has changed"
        );
        assert_damage_is_seen(&sent);
    }

    #[test]
    fn nor_is_half_a_transfer_of_openings() {
        let assignment = Assignment::from_openings(openings(2));
        let sent = sent(2, |sender| sender.send([3; 16], &assignment));
        assert!(receive(&sent).unwrap().openings() == assignment.openings());
        let checksum = crc32fast::hash(&sent);
        assert_eq!(checksum, 2_744_311_360, "version 2 has changed");
        assert_damage_is_seen(&sent);
    }

    #[test]
    fn openings_that_contradict_their_scheme_are_refused() {
        let openings = openings(2);
        let mut scheme = openings.scheme().clone();
        scheme.octal_levels += 1;
        let header = OpeningsHeader {
            scheme,
            nodes: openings.nodes().len() as u32,
            positions: openings.positions().len() as u32,
        };
        let sent = sent(2, |sender| {
            sender.write(&Frame::ProposeOpenings([3; 16], header.into()))?;
            sender.write_array(openings.nodes())?;
            sender.write_array(openings.positions())
        });
        let error = receive(&sent).unwrap_err().to_string();
        assert!(error.contains("its nodes do not match"), "{error}");
    }

    #[test]
    fn another_version_is_named() {
        assert!(
            receive(b"PYWIRE\x04\x00")
                .unwrap_err()
                .to_string()
                .contains("wire version 4")
        );
    }
}
