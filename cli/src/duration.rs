//! Lengths of time, as people and Microsoft's tools write them.

use std::{
    io::{self, Write},
    time::Duration,
};

/// `10s`, `1m 30s`, a number of seconds, `[[DD:]HH:]MM:SS[.F]`, or .NET's `D.HH:MM:SS[.F]`.
pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let duration = match clock(text) {
        Some(duration) => duration,
        None => humantime::parse_duration(text).map_err(|_| "write it as 10s, 5m or 00:00:10")?,
    };
    if duration < Duration::from_millis(1) {
        return Err("it must be more than 0".to_owned());
    }
    if text.matches(':').count() == 1 && !text.contains('.') {
        let [ours, theirs] = [duration, duration * 60].map(humantime::format_duration);
        let _ = writeln!(
            io::stderr(),
            "note: {text} is read as {ours}. Microsoft's tools read it as {theirs}."
        );
    }
    Ok(duration)
}

fn clock(text: &str) -> Option<Duration> {
    let text = match text.split(':').collect::<Vec<_>>()[..] {
        [days_and_hours, minutes, seconds] => format!(
            "{}:{minutes}:{seconds}",
            days_and_hours.replacen('.', ":", 1)
        ),
        _ => text.to_owned(),
    };
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, "0"));
    fraction
        .bytes()
        .all(|it| it.is_ascii_digit())
        .then_some(())?;
    let mut units = [1, 60, 60 * 60, 24 * 60 * 60].into_iter();
    let parts =
        (whole.rsplit(':')).map(|part| Some(u64::from(part.parse::<u32>().ok()?) * units.next()?));
    let seconds: u64 = parts.sum::<Option<_>>()?;
    Some(Duration::new(
        seconds,
        format!("{fraction:0<9.9}").parse().ok()?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_is_read_and_nonsense_is_refused() {
        for (text, milliseconds) in [
            ("00:00:10", 10_000),
            ("01:00:01:00", 86_460_000),
            ("1m 5s", 65_000),
            ("7", 7000),
            ("00:02", 2000),
            ("00:00:01.500", 1500),
            ("00:00:01.5000000", 1500),
            ("0.00:00:01", 1000),
            ("1.00:00:01.25", 86_401_250),
            ("1.5", 1500),
        ] {
            assert_eq!(
                parse(text),
                Ok(Duration::from_millis(milliseconds)),
                "{text}"
            );
        }
        for text in [
            "0",
            "00:00:00",
            "-5s",
            "",
            "1:2:3:4:5",
            "soon",
            "1.02:03",
            "1.2.3",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
