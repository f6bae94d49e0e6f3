//! Lengths of time, as people and Microsoft's tools write them.

use std::time::Duration;

/// `10s`, `1m 30s`, a number of seconds, or `[[DD:]HH:]MM:SS`.
pub fn parse(text: &str) -> Result<Duration, String> {
    let duration = match clock_seconds(text) {
        Some(seconds) => Duration::from_secs(seconds),
        None => humantime::parse_duration(text).map_err(|_| "write it as 10s, 5m or 00:00:10")?,
    };
    if duration < Duration::from_millis(1) {
        return Err("it must be more than 0".to_owned());
    }
    Ok(duration)
}

fn clock_seconds(text: &str) -> Option<u64> {
    let mut units = [1, 60, 60 * 60, 24 * 60 * 60].into_iter();
    let parts = text
        .rsplit(':')
        .map(|part| Some(u64::from(part.parse::<u32>().ok()?) * units.next()?));
    parts.sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_are_read_and_nonsense_is_refused() {
        for (text, seconds) in [
            ("00:00:10", 10),
            ("01:00:01:00", 86_460),
            ("1m 5s", 65),
            ("7", 7),
        ] {
            assert_eq!(parse(text), Ok(Duration::from_secs(seconds)));
        }
        for text in ["0", "00:00:00", "-5s", "", "1:2:3:4:5", "soon"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
