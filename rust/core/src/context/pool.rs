//! Helper threads, kept between jobs.
//!
//! Each job has a pool to itself, so a short job never waits behind a long one. Threads do not
//! survive `fork`, so pools are marked with their process, and rayon's global one is never used.

use std::sync::Mutex;

use rayon::{ThreadPool, ThreadPoolBuilder};

const MOST_IDLE: usize = 8;

/// Only ever tried, never waited for: a child process may have inherited it locked.
static IDLE: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());

/// A pool that goes back to the idle ones when dropped.
pub(super) struct Lease(Option<(u32, ThreadPool)>);

impl Lease {
    /// `None` if no helper is wanted, or the system refuses threads; the job then runs without.
    pub(super) fn new(helpers: usize) -> Option<Self> {
        if helpers == 0 {
            return None;
        }
        let process = std::process::id();
        if let Ok(mut idle) = IDLE.try_lock() {
            // Dropping an inherited pool would touch locks that no thread can release.
            idle.extract_if(.., |(owner, _)| *owner != process).for_each(std::mem::forget);
            if let Some(at) =
                idle.iter().position(|(_, pool)| pool.current_num_threads() == helpers)
            {
                return Some(Self(Some(idle.remove(at))));
            }
        }
        let builder = ThreadPoolBuilder::new().num_threads(helpers);
        let pool = builder.thread_name(|index| format!("coterie-{index}")).build().ok()?;
        Some(Self(Some((process, pool))))
    }

    pub(super) fn pool(&self) -> Option<&ThreadPool> {
        self.0.as_ref().map(|(_, pool)| pool)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Ok(mut idle) = IDLE.try_lock() {
            idle.extend(self.0.take());
            if idle.len() > MOST_IDLE {
                idle.remove(0);
            }
        }
    }
}
