//! One refusal for all of a job's damaged parts, so that a client need not find them one by one.

use proofyard_workload::{Refusal, Result};

const LIST_OPENS: &str = ". All the damaged";

/// The first part's refusal, which goes on to list them all if there are more. `parts` is their
/// plural noun.
pub fn refuse_all(damaged: Vec<(String, Refusal)>, parts: &str) -> Result<()> {
    let (names, refusals): (Vec<_>, Vec<_>) = damaged.into_iter().unzip();
    let Some(mut refusal) = refusals.into_iter().next() else {
        return Ok(());
    };
    if names.len() > 1 {
        refusal.detail += &format!("{LIST_OPENS} {parts}: {}", names.join(", "));
    }
    Err(refusal)
}

/// The end of a refusal that [`refuse_all`] added, if it did.
pub fn list_of_all(refusal: &Refusal) -> &str {
    let start = refusal.detail.find(LIST_OPENS);
    start.map_or("", |start| &refusal.detail[start..])
}

/// What each partition gave, unless some were refused.
pub fn all_partitions<T>(outcomes: Vec<Result<T>>) -> Result<Vec<T>> {
    let mut sound = Vec::new();
    let mut damaged = Vec::new();
    for (nth, outcome) in outcomes.into_iter().enumerate() {
        match outcome {
            Ok(part) => sound.push(part),
            Err(refusal) => damaged.push((nth.to_string(), refusal)),
        }
    }
    refuse_all(damaged, "partitions")?;
    Ok(sound)
}
