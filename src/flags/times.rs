//! Moments, as people write them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo, Timestamp};

/// A moment that was given as itself, or as a length of time from now.
#[derive(Clone, Copy)]
pub enum Moment {
    At(Timestamp),
    Away(Duration),
}

impl std::str::FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let moment = text.parse().ok().or_else(|| midnight(text)).map(Self::At);
        moment.or_else(|| length(text).ok().map(Self::Away)).ok_or(
            "give a length of time such as 20m or 7d, a UTC date such as 2027-01-31, or an RFC 3339 time such as 2027-01-31T12:00:00Z",
        )
    }
}

/// A time of day with no offset is not taken, since nothing says whose it is.
fn midnight(text: &str) -> Option<Timestamp> {
    format!("{text}T00:00:00Z").parse().ok()
}

/// Such as `20m` or `7d`.
pub fn length(text: &str) -> Result<Duration, &'static str> {
    let span = text.trim().parse::<Span>().ok();
    let length = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    let length = length.and_then(|length| Duration::try_from(length).ok());
    length.ok_or("give a length of time such as 45s, 20m or 7d")
}

fn since_1970(moment: Timestamp) -> u64 {
    moment.as_millisecond().max(0) as u64
}

pub fn now_ms() -> u64 {
    since_1970(Timestamp::now())
}

/// In RFC 3339, to the second.
pub fn shown(millis: u64) -> String {
    let moment = Timestamp::from_second((millis / 1000) as i64);
    moment.unwrap_or(Timestamp::MAX).to_string()
}

impl Moment {
    /// In milliseconds since 1970, where a length counts on from now.
    pub fn ahead(self) -> u64 {
        match self {
            Self::At(moment) => since_1970(moment),
            Self::Away(length) => now_ms() + length.as_millis() as u64,
        }
    }

    /// The same, where a length counts back.
    pub fn ago(self) -> u64 {
        match self {
            Self::At(moment) => since_1970(moment),
            Self::Away(length) => now_ms().saturating_sub(length.as_millis() as u64),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_dates_and_times_are_read_and_what_is_ambiguous_is_not() {
        let lengths = [
            ("20m", 1_200_000),
            ("1h30m", 5_400_000),
            ("2 days", 172_800_000),
            ("1.5s", 1500),
            ("500ms", 500),
        ];
        for (text, expected) in lengths {
            assert!(
                matches!(text.parse(), Ok(Moment::Away(length)) if length.as_millis() == expected),
                "{text}"
            );
        }
        for text in [
            "1970-01-02",
            "1970-01-02T00:00:00Z",
            " 1970-01-02 02:00:00+02:00",
        ] {
            assert_eq!(
                text.parse::<Moment>().unwrap().ahead(),
                86_400_000,
                "{text}"
            );
        }
        for text in ["20", "-5m", "1 month", "2027-01-31T12:00:00", "soon", ""] {
            assert!(text.parse::<Moment>().is_err(), "{text}");
        }
    }
}
