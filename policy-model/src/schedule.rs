//! Cron schedules, as Kubernetes' CronJobs write them.

use std::time::{Duration, SystemTime};

use cron_time::{Timestamp, tz::TimeZone};
use croner::Cron;

/// When a delete rule runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    source: String,
    times: Times,
}

#[derive(Clone, Debug, PartialEq)]
enum Times {
    Every(Duration),
    Cron(Box<Cron>, TimeZone),
}

impl Schedule {
    /// Reads five cron fields or a name such as `@daily`, in UTC unless `CRON_TZ=` comes first;
    /// or `@every` with a duration.
    pub fn parse(source: &str) -> Result<Self, String> {
        let text = source.trim();
        let zoned = text.strip_prefix("CRON_TZ=").or_else(|| text.strip_prefix("TZ="));
        let (zone, text) = match zoned.and_then(|rest| rest.split_once(' ')) {
            Some((zone, rest)) => {
                (TimeZone::get(zone).map_err(|error| error.to_string())?, rest.trim())
            }
            None => (TimeZone::UTC, text),
        };
        let times = match text.strip_prefix("@every ") {
            Some(period) => expr::duration::parse(period.trim())
                .and_then(|nanos| u64::try_from(nanos).ok())
                .map(|nanos| Times::Every(Duration::from_secs((nanos / 1_000_000_000).max(1))))
                .ok_or_else(|| format!("{period:?} is not a duration"))?,
            None => Times::Cron(Box::new(cron(text)?), zone),
        };
        Ok(Self { source: source.into(), times })
    }

    /// The text that was read.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The first time after `time`; `None` if there is none, as for February 30.
    pub fn next_after(&self, time: SystemTime) -> Option<SystemTime> {
        match &self.times {
            Times::Every(period) => time.checked_add(*period),
            Times::Cron(cron, zone) => {
                let second =
                    Timestamp::from_second(Timestamp::try_from(time).ok()?.as_second()).ok()?;
                let next = cron
                    .find_next_occurrence(&second.to_zoned_datetime(zone.clone()), false)
                    .ok()?;
                next.timestamp().try_into().ok()
            }
        }
    }
}

fn cron(text: &str) -> Result<Cron, String> {
    use croner::parser::{CronParser, Seconds, Year};
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .sloppy_ranges(true)
        .build();
    let text = if text == "@midnight" { "@daily" } else { text };
    parser.parse(text).map_err(|error| format!("{text:?} is not a cron schedule: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_its_next_time() {
        let now: Timestamp = "2030-01-15T10:07:30.5Z".parse().unwrap();
        for (text, next) in [
            ("* * * * *", "2030-01-15T10:08:00Z"),
            ("5/10 * * * *", "2030-01-15T10:15:00Z"),
            ("@midnight", "2030-01-16T00:00:00Z"),
            ("@every 90s", "2030-01-15T10:09:00.5Z"),
            ("CRON_TZ=Asia/Tokyo 0 9 * * *", "2030-01-16T00:00:00Z"),
        ] {
            let found = Schedule::parse(text).unwrap().next_after(now.try_into().unwrap()).unwrap();
            assert_eq!(Timestamp::try_from(found).unwrap().to_string(), next, "{text}");
        }
        for text in
            ["", "* * * *", "* * * * * *", "61 * * * *", "@every day", "CRON_TZ=Nowhere * * * * *"]
        {
            assert!(Schedule::parse(text).is_err(), "{text}");
        }
    }
}
