use std::time::Duration;

use rand::Rng;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// Well inside a lease, so that a node is back before its work is taken.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Pauses between tries at a store that is away: longer each time, and uneven, so that nodes do not return in step.
#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    pub fn next_pause(&mut self) -> Duration {
        self.0 = (2 * self.0).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.0.mul_f64(rand::thread_rng().gen_range(0.5..1.0))
    }

    pub fn pause(&mut self) {
        std::thread::sleep(self.next_pause());
    }
}
