//! The timer, which meets the manager's deadlines when no request arrives to do so.
//!
//! On the system's clock it is a thread. An injected clock wakes it in the clock's own way.

use std::sync::{Arc, Weak};
use std::task::Wake;
use std::time::Duration;

use super::clock::{Calendar, Stopwatch};
use super::shared::Shared;
use super::state::State;
use super::sync;
use super::warning::Warning;

/// Periods go by local time, which can jump without notice. The timer looks at it this often.
const CALENDAR_INTERVAL: Duration = Duration::from_secs(60);

/// Runs the timer on this thread until the manager stops.
pub(super) fn keep_time(shared: &Shared) {
    let mut calendar = shared.calendar.clone();
    loop {
        calendar.resync(&shared.clock);
        shared.change(|state, _| state.tick(&calendar));

        let mut state = shared.lock();
        if state.is_stopping {
            return;
        }
        let now = shared.clock.now();
        let alarm = state.next_alarm(now);
        if alarm > now {
            state.alarm = alarm;
            let mut state = sync::wait(&shared.wake_timer, state, Some(alarm - now));
            // Nobody needs to notify the timer while it is awake.
            state.alarm = Duration::ZERO;
        }
    }
}

/// The timer of a manager with an injected clock. It does not keep the manager alive.
pub(super) struct Alarm(Weak<Shared>);

impl Alarm {
    pub(super) fn start(shared: &Arc<Shared>) {
        let alarm = Arc::new(Self(Arc::downgrade(shared)));
        shared.alarm.get_or_init(|| alarm.into()).wake_by_ref();
    }
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        let Some(shared) = self.0.upgrade() else { return };
        shared.change(|state, now| {
            // Otherwise this call is left from an earlier plan, and the clock has the present one.
            if state.alarm <= now {
                state.alarm = Duration::MAX;
            }
            state.tick(&shared.calendar);
            state.settle();
            state.wake_timer_by(state.next_alarm(now));
        });
    }
}

impl Shared {
    /// Tells the timer of an earlier deadline than it knew.
    pub(super) fn set_alarm(&self, deadline: Duration) {
        if let (Stopwatch::Injected { clock, origin }, Some(alarm)) =
            (&self.clock, self.alarm.get())
        {
            clock.wake_at(*origin + deadline, alarm.clone());
        } else {
            self.wake_timer.notify_one();
        }
    }
}

impl State {
    #[inline]
    pub(super) fn wake_timer_by(&mut self, deadline: Duration) {
        if deadline < self.alarm {
            self.bring_alarm_forward(deadline);
        }
    }

    #[cold]
    fn bring_alarm_forward(&mut self, deadline: Duration) {
        self.alarm = deadline.min(self.now + CALENDAR_INTERVAL);
        self.effects.add().alarm = Some(self.alarm);
    }

    /// Does what the passing of time has made due.
    fn tick(&mut self, calendar: &Calendar) {
        let (now, local) = (self.now, calendar.local(self.now));
        if self.local_start.saturating_add(now) != local {
            self.local_start = local.saturating_sub(now);
            self.core.set_clock(now, local);
        }
        let wants_flex = self.core.needs_readings(now) && self.core.has_flex_waiters();
        self.core.tick(now, &self.readings);
        if wants_flex && self.readings.amps.is_empty() {
            self.warn_once(Warning::NoReadings);
        }
        while let Some(hold) = self.holds.first_entry().filter(|hold| hold.key().0 <= now) {
            self.effects.add().wakers.push(hold.remove());
        }
        self.check_sink();
        if self.next_review().is_some_and(|due| due <= now) {
            self.review_leases();
        }
    }

    fn next_alarm(&self, now: Duration) -> Duration {
        let first_hold = self.holds.first_key_value().map(|(&(until, _), _)| until);
        let end_of_grace = self.closing.as_ref().and_then(|closing| closing.deadline());
        let deadlines = [self.core.next_deadline(), first_hold, end_of_grace, self.next_review()];
        deadlines.into_iter().flatten().fold(now + CALENDAR_INTERVAL, Duration::min)
    }
}
