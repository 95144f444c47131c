use std::{fmt, sync::Arc, time::SystemTime};

/// Tells a thread the time, so that each event records when it happened.
///
/// A thread has no clock until it is [given one](crate::Thread::set_clock), and then logs the same
/// events for the same inputs. Times never enter a request.
///
/// ```
/// use std::time::{Duration, SystemTime};
///
/// use ctxkit_core::Limits;
/// use ctxkit_thread::{Clock, Thread};
///
/// let noon = SystemTime::UNIX_EPOCH + Duration::from_secs(12 * 3_600);
/// let mut thread = Thread::new(Limits::new(32_000)?);
/// thread.set_clock(Clock::new(move || noon));
/// thread.say("What time is it?");
/// assert_eq!(thread.events(0).last().and_then(|event| event.time()), Some(noon));
/// # Ok::<(), ctxkit_core::InvalidSetting>(())
/// ```
#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> SystemTime + Send + Sync>);

impl Clock {
    /// A clock of the host's own, such as a simulated one.
    pub fn new(now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self(Arc::new(now))
    }

    /// The system's clock.
    pub fn system() -> Self {
        Self::new(SystemTime::now)
    }

    /// The time in milliseconds since 1970, unless it is earlier.
    pub(crate) fn millis(&self) -> Option<u64> {
        self.0().duration_since(SystemTime::UNIX_EPOCH).ok()?.as_millis().try_into().ok()
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Clock")
    }
}
