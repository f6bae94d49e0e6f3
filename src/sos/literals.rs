//! Dates, times, decimals, GUIDs and enums, as C# prints them in the invariant culture. Dates have the round-trip format.

use jiff::{SignedDuration, civil::DateTime};

use super::reader::Instance;
use crate::{dac::model::Enum, error::Result};

const TICKS_A_SECOND: u64 = 10_000_000;
const TICKS_A_DAY: u64 = 86_400 * TICKS_A_SECOND;
/// Above these bits, a `DateTime` has its kind.
const TICKS: u64 = (1 << 62) - 1;

/// `None` for any other struct, and for bits that are no such value.
pub(super) fn of_struct(it: Instance<'_>, name: &str) -> Result<Option<String>> {
    let bits = |name| it.field(name)?.bits();
    Ok(match name {
        "System.DateTime" => {
            let data = bits("_dateData")?;
            // The zone of a local time is not in the dump.
            let kind = ["", "Z", " (local)", " (local)"][(data >> 62) as usize];
            date_time(data & TICKS).map(|text| text + kind)
        }
        "System.DateTimeOffset" => {
            let (utc, minutes) = (
                it.field("_dateTime")?.bits()? & TICKS,
                it.integer("_offsetMinutes")?,
            );
            let local = utc.checked_add_signed(minutes.saturating_mul(60 * TICKS_A_SECOND as i64));
            let (sign, minutes) = (if minutes < 0 { '-' } else { '+' }, minutes.unsigned_abs());
            (local.and_then(date_time))
                .map(|it| format!("{it}{sign}{:02}:{:02}", minutes / 60, minutes % 60))
        }
        "System.DateOnly" => (bits("_dayNumber")?
            .checked_mul(TICKS_A_DAY)
            .and_then(date_time))
        .map(|it| it[..10].to_owned()),
        "System.TimeOnly" | "System.TimeSpan" => Some(time_span(it.integer("_ticks")?)),
        "System.Decimal" => decimal(
            bits("_flags")?,
            u128::from(bits("_hi32")?) << 64 | u128::from(bits("_lo64")?),
        ),
        "System.Guid" => it.session.runtime().memory().array(it.data).map(guid),
        _ => None,
    })
}

fn date_time(ticks: u64) -> Option<String> {
    let since = SignedDuration::new(
        (ticks / TICKS_A_SECOND) as i64,
        (ticks % TICKS_A_SECOND * 100) as i32,
    );
    let time = DateTime::constant(1, 1, 1, 0, 0, 0, 0).checked_add(since);
    time.ok().map(|it| format!("{it:.7}"))
}

fn time_span(ticks: i64) -> String {
    let (sign, ticks) = (if ticks < 0 { "-" } else { "" }, ticks.unsigned_abs());
    let seconds = ticks % TICKS_A_DAY / TICKS_A_SECOND;
    let days = Some(ticks / TICKS_A_DAY)
        .filter(|&it| it > 0)
        .map(|it| format!("{it}."));
    let fraction = Some(ticks % TICKS_A_SECOND)
        .filter(|&it| it > 0)
        .map(|it| format!(".{it:07}"));
    let (days, fraction) = (days.unwrap_or_default(), fraction.unwrap_or_default());
    format!(
        "{sign}{days}{:02}:{:02}:{:02}{fraction}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    )
}

fn decimal(flags: u64, digits: u128) -> Option<String> {
    let scale = Some((flags >> 16 & 0xFF) as usize).filter(|&it| it <= 28)?;
    let sign = if flags >> 31 != 0 && digits != 0 {
        "-"
    } else {
        ""
    };
    let digits = format!("{digits:0width$}", width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    Some(format!(
        "{sign}{whole}{}{fraction}",
        if scale > 0 { "." } else { "" }
    ))
}

fn guid([a, b, c, d, e, f, g, h, i, j, rest @ ..]: [u8; 16]) -> String {
    let hex = |bytes: &[u8]| String::from_iter(bytes.iter().map(|it| format!("{it:02x}")));
    [&[d, c, b, a][..], &[f, e], &[h, g], &[i, j], &rest]
        .map(hex)
        .join("-")
}

/// `None` where C# prints the number.
pub(super) fn of_enum(members: &Enum, bits: u64) -> Option<String> {
    if let Some((name, _)) = members.values.iter().find(|it| it.1 == bits) {
        return Some(name.clone());
    }
    let mut largest_first = Vec::from_iter(members.values.iter().filter(|it| it.1 != 0));
    largest_first.sort_by_key(|it| std::cmp::Reverse(it.1));
    let (mut rest, mut names) = (bits, Vec::new());
    for (name, value) in largest_first {
        if rest & value == *value {
            rest &= !value;
            names.insert(0, name.as_str());
        }
    }
    (members.is_flags && rest == 0 && bits != 0).then(|| names.join(", "))
}
