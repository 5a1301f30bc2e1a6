//! The thread that meets the core's deadlines when no request arrives to do so.

use std::time::Duration;

use super::shared::Shared;
use super::sync;

/// Periods go by local time, which can jump without notice. The timer looks at it this often.
const CALENDAR_INTERVAL: Duration = Duration::from_secs(60);

pub(super) fn run(shared: &Shared) {
    let mut calendar = shared.calendar.clone();
    let mut local_start = calendar.local(Duration::ZERO);
    loop {
        calendar.resync(&shared.clock);
        shared.change(|state, now| {
            let local = calendar.local(now);
            if local_start.saturating_add(now) != local {
                local_start = local.saturating_sub(now);
                state.core.set_clock(now, local);
            }
            state.core.tick(now, &state.readings);
        });

        let mut state = shared.state.lock();
        if state.is_stopping {
            return;
        }
        let now = shared.clock.now();
        let alarm =
            state.core.next_deadline().unwrap_or(Duration::MAX).min(now + CALENDAR_INTERVAL);
        if alarm > now {
            state.alarm = alarm;
            let mut state = sync::wait(&shared.wake_timer, state, Some(alarm - now));
            // Nobody needs to notify the timer while it is awake.
            state.alarm = Duration::ZERO;
        }
    }
}
