//! Numbers as people read them.

/// `1,234,567`
pub(crate) fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let mut shown = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            shown.push(',');
        }
        shown.push(digit);
    }
    shown
}

/// `+1,234`
pub(crate) fn signed(number: i64) -> String {
    let sign = ["-", "", "+"][(number.signum() + 1) as usize];
    format!("{sign}{}", grouped(number.unsigned_abs()))
}

/// `612 MB`, in powers of 1024.
pub(crate) fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let (amount, unit) = (
        bytes as f64 / (1u64 << (10 * power)) as f64,
        ["B", "KB", "MB", "GB", "TB"][power as usize],
    );
    let decimals = usize::from(power > 0 && amount < 10.0);
    format!("{amount:.decimals$} {unit}")
}
