//! Limits gRPC's connections, and keeps some for brief use.
//!
//! A client keeps its connection open for good, so enough clients would shut out the one that
//! brings a WinningPoSt. Those past the limit are therefore served apart, and soon asked to leave.

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tonic::transport::server::Connected;

/// After a failed accept, as when the process has no file left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A connection, which frees its place when it is dropped.
pub struct Counted<S> {
    stream: S,
    _place: OwnedSemaphorePermit,
}

/// Where accepted connections go.
pub struct Servers<S> {
    pub lasting: mpsc::Sender<io::Result<Counted<S>>>,
    pub brief: mpsc::Sender<io::Result<Counted<S>>>,
}

/// Hands out up to `most` connections at a time. Further ones wait to be accepted.
pub async fn share_out<S>(
    incoming: impl Stream<Item = io::Result<S>>,
    most: usize,
    servers: Servers<S>,
) {
    let lasting = Arc::new(Semaphore::new(most - most / 4));
    let brief = Arc::new(Semaphore::new(most / 4));
    let mut incoming = pin!(incoming);
    while let Some(accepted) = incoming.next().await {
        let Ok(stream) = accepted else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let (place, server) = tokio::select! {
            biased;
            place = lasting.clone().acquire_owned() => (place, &servers.lasting),
            place = brief.clone().acquire_owned() => (place, &servers.brief),
        };
        let _place = place.expect("they are never closed");
        if server.send(Ok(Counted { stream, _place })).await.is_err() {
            return;
        }
    }
}

impl<S: Connected> Connected for Counted<S> {
    type ConnectInfo = S::ConnectInfo;

    fn connect_info(&self) -> S::ConnectInfo {
        self.stream.connect_info()
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Counted<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Counted<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
