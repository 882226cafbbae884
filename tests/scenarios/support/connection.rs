//! HTTP over a bare connection, for requests that a test must hold open or send in part.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use super::wait::PATIENCE;

const CONTINUE: &str = "HTTP/1.1 100 Continue\r\n\r\n";

/// One request that is under way. Dropping it hangs up.
pub struct Connection(TcpStream);

impl Connection {
    /// Sends the start of a request to the server at `url`.
    pub fn begin(url: &str, start: &str) -> Self {
        let address = url.split('/').nth(2).unwrap();
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut connection = Self(stream);
        connection.send(start);
        connection
    }

    /// Returns once the server has the `GET` in hand, which it shows by its `100 Continue`.
    pub fn get_in_flight(url: &str, path: &str) -> Self {
        let headers = "Host: localhost\r\nExpect: 100-continue\r\nConnection: close";
        let mut connection = Self::begin(url, &format!("GET {path} HTTP/1.1\r\n{headers}\r\n\r\n"));
        assert_eq!(connection.read(CONTINUE.len()), CONTINUE);
        connection
    }

    /// A job whose body never arrives.
    pub fn stalled_upload(url: &str) -> Self {
        let start = "POST /v1/jobs HTTP/1.1\r\nHost: x\r\nContent-Length: 9000\r\n\r\n{";
        Self::begin(url, start)
    }

    pub fn send(&mut self, more: impl AsRef<[u8]>) {
        self.0.write_all(more.as_ref()).unwrap();
    }

    /// Returns once the answer has begun, and leaves it unread.
    pub fn await_answer(&self) {
        self.0.peek(&mut [0]).unwrap();
    }

    /// That of the answer, of which it reads no more.
    pub fn status(&mut self) -> u16 {
        assert_eq!(self.read("HTTP/1.1 ".len()), "HTTP/1.1 ");
        self.read(3).parse().unwrap()
    }

    /// The answer's body, once the server has closed the connection.
    pub fn json(self) -> Value {
        let answer = io::read_to_string(self.0).unwrap();
        let (_, body) = answer.split_once("\r\n\r\n").unwrap();
        serde_json::from_str(body).unwrap()
    }

    fn read(&mut self, bytes: usize) -> String {
        io::read_to_string((&self.0).take(bytes as u64)).unwrap()
    }
}
