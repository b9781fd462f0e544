//! Who works when: pauses, schedules, the cap, and the end of a crew that has nothing left to do.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use belay_board::Wait;
use belay_proto::v1::{CrewMode, WorkerState};

use super::{
    Crew, Stop, Target,
    roster::{Entry, Roster},
    streak::{Ailment, Sign},
};

/// A timer stands still while the machine sleeps, so the time of day is read again after this long.
const LONGEST_SLEEP: Duration = Duration::from_secs(300);

pub(super) enum Turn {
    End(Stop),
    Sleep(Wait),
    /// For work. The wait is cancelled when the roster has news.
    Look(Wait),
}

impl Entry {
    fn is_off_shift(&self, now: i64) -> bool {
        self.next_shift.is_some_and(|it| it > now)
    }

    fn turn(&mut self, now: i64) -> Turn {
        if let Some(how) = self.stop {
            return Turn::End(how);
        }
        self.wait = Wait::forever();
        if self.paused_until.take_if(|it| *it <= now).is_some() {
            self.paused = None;
        }
        let until = match self.paused.clone() {
            Some(why) => {
                self.show(WorkerState::Paused, why);
                self.paused_until
            }
            None if self.is_off_shift(now) => {
                self.end_shift(now);
                self.next_shift
            }
            None => {
                if self.next_shift.take().is_some() {
                    (self.is_behind, self.has_looked) = (true, false);
                    self.log.note("woken by its schedule");
                }
                return Turn::Look(self.wait.clone());
            }
        };
        let time = until.map(|it| Duration::from_millis(it.abs_diff(now)).min(LONGEST_SLEEP));
        Turn::Sleep(time.map_or_else(|| self.wait.clone(), |it| self.wait.limited(it)))
    }
}

impl Roster {
    pub fn turn(&mut self, crew: &Arc<Crew>, index: usize, now: i64) -> Turn {
        let turn = self.entry(crew, index).turn(now);
        if !matches!(turn, Turn::Look(_)) {
            self.leave_queue(crew, index);
        }
        turn
    }

    fn leave_queue(&mut self, crew: &Arc<Crew>, index: usize) {
        if self.entry(crew, index).queued.take().is_some() {
            self.nudge(Target::All);
        }
    }

    pub fn found_nothing(&mut self, crew: &Arc<Crew>, index: usize, why: String, now: i64) {
        self.leave_queue(crew, index);
        let entry = self.entry(crew, index);
        entry.show(WorkerState::Idle, why);
        // If it has been nudged since it looked, what it saw is out of date.
        entry.has_looked = !entry.wait.is_cancelled();

        let has_nothing = |it: &mut Entry| {
            // One that is paused holds up a drain, but not the end of a shift.
            let is_away =
                it.is_off_shift(now) || it.paused.is_some() && crew.mode == CrewMode::Stay;
            it.is_over()
                || !it.is_working() && (is_away || it.has_looked && it.next_shift.is_none())
        };
        if !self.among(Target::Crew(crew)).all(has_nothing) {
            return;
        }
        for entry in self.among(Target::Crew(crew)).filter(|it| !it.is_over()) {
            match crew.mode {
                CrewMode::Stay if entry.profile().schedule.is_none() => continue,
                CrewMode::Stay if entry.next_shift.is_some() => continue,
                CrewMode::Stay => entry.end_shift(now),
                _ => entry.stop(Stop::Drained),
            }
            entry.wait.cancel();
        }
    }

    /// Whether it may start now. Places go to those who have waited longest, or builders would
    /// keep a reviewer out until the backlog was empty. `cap` is for all crews together.
    pub fn take_place(&mut self, crew: &Arc<Crew>, index: usize, cap: u32) -> bool {
        let entry = self.entry(crew, index);
        entry.has_looked = false;
        if entry.wait.is_cancelled() {
            return false;
        }
        let since = *entry.queued.get_or_insert_with(Instant::now);
        let of = |crew| (self.entries.iter()).filter(move |it| Arc::ptr_eq(&it.crew, crew));
        let is_under = |count: usize, cap: Option<u32>| cap.is_none_or(|it| count < it as usize);
        let is_ahead = |it: &&Entry| it.is_working() || it.queued.is_some_and(|it| it < since);
        let competes = |it: &&Entry| {
            let working = (self.entries.iter())
                .filter(|other| Arc::ptr_eq(&other.crew, &it.crew) && other.is_working());
            it.is_working() || is_under(working.count(), it.crew.max_workers)
        };
        let reached = if !is_under(of(crew).filter(is_ahead).count(), crew.max_workers) {
            crew.max_workers
        } else {
            let ahead = self.entries.iter().filter(is_ahead).filter(competes);
            Some(cap).filter(|_| !is_under(ahead.count(), Some(cap)))
        };
        let entry = self.entry(crew, index);
        match reached {
            Some(cap) => {
                let why = format!("it has work, and waits its turn: the cap is {cap} at once");
                entry.show(WorkerState::Idle, why);
            }
            None => {
                (entry.queued, entry.has_lost) = (None, false);
                entry.show(WorkerState::Working, "starting".into());
            }
        }
        reached.is_none()
    }

    /// What it has done may be work for others.
    pub fn leave_place(&mut self, crew: &Arc<Crew>, index: usize, state: WorkerState, why: String) {
        let entry = self.entry(crew, index);
        entry.show(state, why);
        (entry.status.card, entry.status.title, entry.status.pass) = Default::default();
        entry.queued = None;
        (self.among(Target::Crew(crew))).for_each(|it| it.has_looked = false);
        self.nudge(Target::All);
    }

    /// Workers of one profile share an agent, and so its troubles. Returns why this one has to give
    /// up, if it does: a crew that stays waits for things to get better.
    pub fn heed(
        &mut self,
        crew: &Arc<Crew>,
        index: usize,
        (sign, reason): (Sign, &str),
        now: i64,
    ) -> Option<String> {
        let (profile, mut why) = (&crew.members[index].profile.name, None);
        let alike = |it: &&mut Entry| it.profile().name == *profile && !it.is_over();
        for entry in self.among(Target::Crew(crew)).filter(alike) {
            let Some(ailment) = entry.streak.note(sign) else {
                continue;
            };
            let told = format!("{ailment}; the last time, {reason}");
            match ailment {
                _ if crew.mode != CrewMode::Stay => why = Some(told),
                // A person's pause does not end by itself.
                _ if entry.paused.is_some() && entry.paused_until.is_none() => {}
                Ailment::Blocking => entry.pause(&format!(
                    "{told}. Put that right, then run `belayctl fleet resume`"
                )),
                Ailment::Failing { rest, .. } => {
                    let time = belay_settings::Duration(rest);
                    entry.pause(&format!(
                        "{told}. It tries again in {time}, or after `belayctl fleet resume`"
                    ));
                    entry.paused_until = Some(now + rest.as_millis() as i64);
                }
            }
        }
        why
    }
}
