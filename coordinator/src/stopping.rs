//! Lets calls in flight finish when the coordinator stops, and answers those that cannot.

use std::time::Duration;

use tokio::sync::watch;

use crate::problem::{Answer, Problem, ProblemCode};

/// From the end of all waits until the calls that are left get an error.
pub const LAST_ANSWERS: Duration = Duration::from_secs(1);

/// The two steps of a stop. The servers work on between them.
#[derive(Default)]
pub struct Stopping {
    /// Each call that began before this was set holds one of its receivers.
    has_begun: watch::Sender<bool>,
    is_closed: watch::Sender<bool>,
}

impl Stopping {
    /// Every call runs in this.
    pub async fn around<T>(&self, call: impl Future<Output = T>) -> Answer<T> {
        let _in_flight = self.check().is_ok().then(|| self.has_begun.subscribe());
        let cut_off = async {
            self.closed().await;
            tokio::time::sleep(LAST_ANSWERS).await;
        };
        tokio::select! {
            outcome = call => Ok(outcome),
            () = cut_off => Err(Self::problem()),
        }
    }

    /// An error once the stop has begun.
    pub fn check(&self) -> Answer<()> {
        if *self.has_begun.borrow() {
            return Err(Self::problem());
        }
        Ok(())
    }

    fn problem() -> Problem {
        ProblemCode::Stopping.because("this coordinator is stopping; its jobs go on, so call again")
    }

    /// Returns once the calls that are now in flight have ended.
    pub async fn begin(&self) {
        self.has_begun.send_replace(true);
        self.has_begun.closed().await;
    }

    /// Ends every wait.
    pub fn close(&self) {
        self.is_closed.send_replace(true);
    }

    pub fn is_closed(&self) -> bool {
        *self.is_closed.borrow()
    }

    pub fn closed(&self) -> impl Future<Output = ()> + use<> {
        let mut is_closed = self.is_closed.subscribe();
        async move {
            let _ = is_closed.wait_for(|&is_closed| is_closed).await;
        }
    }
}
