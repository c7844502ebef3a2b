//! Reads an object's TTL.

use cluster::object;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

pub const LABEL: &str = "cleanup.kyverno.io/ttl";
const PROPAGATION: &str = "cleanup.kyverno.io/propagation-policy";

/// When and how an object is to be deleted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ttl {
    pub due: Timestamp,
    pub propagation: Option<&'static str>,
}

impl Ttl {
    /// The object's TTL, or what cannot be read.
    pub fn of(object: &Value) -> Result<Self, String> {
        let text = object::label(object, LABEL).unwrap_or_default();
        let due = date(text).or_else(|| {
            let created: Timestamp =
                object::text(object, "/metadata/creationTimestamp").parse().ok()?;
            // The creation time is rounded down to the second, and a TTL must not fire early.
            created.checked_add(duration(text)?.checked_add(SignedDuration::from_secs(1))?).ok()
        });
        let due = due.ok_or_else(|| {
            format!("{LABEL}={text} is neither a duration such as 90m or 7d, nor a date such as 2030-01-31 or 2030-01-31T235900Z")
        })?;
        // A misspelt Orphan must not take the dependents along.
        let propagation = object::annotation(object, PROPAGATION)
            .filter(|given| !given.is_empty())
            .map(|given| {
                let known = ["Foreground", "Background", "Orphan"]
                    .into_iter()
                    .find(|known| *known == given);
                known
                    .ok_or_else(|| format!("{PROPAGATION} is not Foreground, Background or Orphan"))
            });
        Ok(Self { due, propagation: propagation.transpose()? })
    }
}

fn date(text: &str) -> Option<Timestamp> {
    // The lengths rule out short years and fields, which strptime would take for long ago.
    let time = match text.len() {
        10 => Date::strptime("%Y-%m-%d", text).ok()?.into(),
        18 => DateTime::strptime("%Y-%m-%dT%H%M%SZ", text).ok()?,
        _ => return None,
    };
    Offset::UTC.to_timestamp(time).ok()
}

/// A Go duration, or whole numbers with longer units: `1d12h`, `2weeks`.
fn duration(text: &str) -> Option<SignedDuration> {
    if let Some(nanoseconds) = expr::duration::parse(text) {
        return Some(SignedDuration::from_nanos(nanoseconds));
    }
    let (mut rest, mut seconds) = (text, 0_i64);
    loop {
        let (number, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (unit, tail) =
            tail.split_at(tail.find(|c: char| c.is_ascii_digit()).unwrap_or(tail.len()));
        let unit = match unit.to_ascii_lowercase().as_str() {
            "s" | "sec" | "secs" | "second" | "seconds" => 1,
            "m" | "min" | "mins" | "minute" | "minutes" => 60,
            "h" | "hr" | "hour" | "hours" => 3600,
            "d" | "day" | "days" => 86_400,
            "w" | "wk" | "week" | "weeks" => 7 * 86_400,
            _ => return None,
        };
        seconds = number.parse::<i64>().ok()?.checked_mul(unit)?.checked_add(seconds)?;
        if tail.is_empty() {
            return Some(SignedDuration::from_secs(seconds));
        }
        rest = tail;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(ttl: &str, propagation: &str) -> Result<Ttl, String> {
        Ttl::of(&json!({"metadata": {
            "creationTimestamp": "2026-03-01T10:00:00Z",
            "labels": {LABEL: ttl},
            "annotations": {PROPAGATION: propagation},
        }}))
    }

    #[test]
    fn durations_count_from_the_end_of_the_second_of_creation() {
        for (ttl, due) in [
            ("10s", "2026-03-01T10:00:11Z"),
            ("1.5h", "2026-03-01T11:30:01Z"),
            ("1d12h", "2026-03-02T22:00:01Z"),
            ("2weeks", "2026-03-15T10:00:01Z"),
            ("2026-04-01", "2026-04-01T00:00:00Z"),
            ("2026-04-01T233000Z", "2026-04-01T23:30:00Z"),
        ] {
            assert_eq!(read(ttl, "").expect(ttl).due, due.parse().unwrap(), "{ttl}");
        }
    }

    #[test]
    fn what_cannot_be_read_has_no_time() {
        for ttl in [
            "",
            "10",
            "10ay",
            "1.5d",
            "1mo",
            "d",
            "26-4-1",
            "2026-02-30",
            "99999999999999999999d",
            "9999999w",
        ] {
            assert!(read(ttl, "").is_err(), "{ttl}");
        }
        assert_eq!(read("1h", "Orphan").unwrap().propagation, Some("Orphan"));
        assert!(read("1h", "orphan").is_err());
    }
}
