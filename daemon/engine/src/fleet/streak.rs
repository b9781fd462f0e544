//! Telling a bad card from a bad set-up, so that an agent with no login does not block a whole board.

use std::{fmt, time::Duration};

use belay_board::limits::ATTEMPTS;

const BLOCKED_LIMIT: u32 = 3;
const FIRST_REST: Duration = Duration::from_secs(60);
const LONGEST_REST: Duration = Duration::from_secs(30 * 60);

/// What the end of a claim says about the worker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    /// Its agent did work that could be judged, however that went.
    Sound,
    Neutral,
    /// Its agent did not get to work.
    Failed,
    /// It blocked the card, for a reason that could hold for every card.
    Blocked,
}

#[derive(Default)]
pub(super) struct Streak {
    failed: u32,
    blocked: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ailment {
    Failing { times: u32, rest: Duration },
    Blocking,
}

impl Streak {
    /// One card's worth of failures may be that card's doing. More are not.
    pub fn spares_cards(&self) -> bool {
        self.failed >= ATTEMPTS
    }

    pub fn note(&mut self, sign: Sign) -> Option<Ailment> {
        match sign {
            Sign::Sound => *self = Self::default(),
            Sign::Neutral => {}
            Sign::Failed => {
                self.failed += 1;
                let (times, rests) = (self.failed, self.failed.checked_sub(ATTEMPTS + 1)?);
                let rest = FIRST_REST.saturating_mul(2u32.saturating_pow(rests));
                let rest = rest.min(LONGEST_REST);
                return Some(Ailment::Failing { times, rest });
            }
            Sign::Blocked => {
                self.blocked += 1;
                return (self.blocked >= BLOCKED_LIMIT).then_some(Ailment::Blocking);
            }
        }
        None
    }
}

impl fmt::Display for Ailment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Failing { times, .. } => write!(f, "it could not work {times} times in a row"),
            Self::Blocking => write!(f, "it blocked {BLOCKED_LIMIT} cards in a row"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rests_start_after_one_cards_attempts_and_grow_to_a_limit() {
        let mut streak = Streak::default();
        let minutes = (0..100).map(|_| match streak.note(Sign::Failed) {
            Some(Ailment::Failing { rest, .. }) => rest.as_secs() / 60,
            _ => 0,
        });
        let minutes = Vec::from_iter(minutes);
        assert_eq!(minutes[..10], [0, 0, 0, 1, 2, 4, 8, 16, 30, 30]);
        assert_eq!(minutes[99], 30);
        assert!(streak.spares_cards());
        streak.note(Sign::Sound);
        assert!(!streak.spares_cards());
    }

    #[test]
    fn only_sound_work_ends_a_streak() {
        use Sign::{Blocked, Neutral, Sound};
        let mut streak = Streak::default();
        for sign in [Blocked, Blocked, Sound, Blocked, Neutral, Blocked] {
            assert_eq!(streak.note(sign), None);
        }
        assert_eq!(streak.note(Blocked), Some(Ailment::Blocking));
    }
}
