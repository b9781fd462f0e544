//! When a worker wakes.

use std::{fmt, str::FromStr};

use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use jiff::{Timestamp, tz::TimeZone};

const MAX_BYTES: usize = 256;

/// Five cron fields, with seconds before them if there are six; or a word such as `@daily`.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    written: String,
    cron: Cron,
}

impl Schedule {
    /// The first time after `unix_ms`, by the daemon's time zone.
    pub fn next(&self, unix_ms: i64) -> Option<i64> {
        self.next_in(unix_ms, TimeZone::system())
    }

    pub fn next_in(&self, unix_ms: i64, zone: TimeZone) -> Option<i64> {
        let after = Timestamp::from_second(unix_ms.div_euclid(1000)).ok()?;
        let next = self
            .cron
            .find_next_occurrence(&after.to_zoned_datetime(zone), false);
        Some(next.ok()?.timestamp().as_millisecond())
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("a schedule is at most {MAX_BYTES} bytes"));
        }
        let written = Vec::from_iter(text.split_whitespace()).join(" ");
        let parser = CronParser::builder()
            .seconds(Seconds::Optional)
            .year(Year::Disallowed)
            .build();
        let cron = parser.parse(&written).map_err(|error| {
            format!(
                "{written:?} is not a schedule ({error}); write minute, hour, day, month and weekday, \
                 as in \"0 3 * * mon-fri\", or \"@daily\""
            )
        })?;
        let schedule = Self { written, cron };
        match schedule.next_in(0, TimeZone::UTC) {
            Some(_) => Ok(schedule),
            None => Err(format!("the schedule \"{schedule}\" never comes")),
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.written)
    }
}
