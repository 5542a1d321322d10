//! Whether the machine has room for an allocation.

use sysinfo::System;

/// Below this, asking the system would cost a noticeable share of the job.
const WORTH_ASKING: usize = 16 << 20;

pub(super) fn can_allocate(bytes: usize) -> bool {
    if bytes < WORTH_ASKING {
        return true;
    }
    let mut system = System::new();
    system.refresh_memory();
    let mut available = system.available_memory() + system.free_swap();
    if let Some(container) = system.cgroup_limits() {
        // Its own figure for free memory counts the file cache as taken.
        available = available.min(container.total_memory.saturating_sub(container.rss));
    }
    // Reserving touches no page, and is what a limit on address space refuses.
    let mut trial = Vec::<u8>::new();
    let reserved = trial.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(trial);
    reserved && (system.total_memory() == 0 || bytes as u64 <= available)
}
