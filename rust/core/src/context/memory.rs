//! Whether the machine, the control group and the process's own limits leave room for a step.

use std::path::Path;

use sysinfo::System;

/// Below this, asking the system would cost a noticeable share of the job.
const WORTH_ASKING: usize = 16 << 20;

/// The same for a trial allocation, which takes microseconds.
const WORTH_TRYING: usize = 1 << 20;

/// What a step takes besides its own arrays: scratch, stacks, and the arena that glibc maps for a
/// new thread. Past a limit on address space, an allocation that fails ends the process.
const SLACK: usize = 96 << 20;

/// For each version of control groups: its controller, its mount, the file with the limit, and
/// the entry of `memory.stat` for what is taken. The file cache is not, since it gives way.
const VERSIONS: [[&str; 4]; 2] = [
    ["", "sys/fs/cgroup", "memory.max", "anon "],
    ["memory", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "],
];

pub(super) fn can_allocate(bytes: usize) -> bool {
    (bytes < WORTH_TRYING || can_map(bytes.saturating_add(bytes / 8).saturating_add(SLACK)))
        && (bytes < WORTH_ASKING || bytes as u64 <= available())
}

/// Reserving touches no page, and is what `RLIMIT_AS` and `RLIMIT_DATA` refuse.
fn can_map(bytes: usize) -> bool {
    let mut trial = Vec::<u8>::new();
    let reserved = trial.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(trial);
    reserved
}

fn available() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    let is_known = system.total_memory() > 0;
    let free = if is_known { system.available_memory() + system.free_swap() } else { u64::MAX };
    room_in_groups(Path::new("/")).map_or(free, |room| room.min(free))
}

/// The least room in this process's control group and those above it. `sysinfo` reads only the
/// topmost, which is a container's, but not that of a systemd unit or a Slurm job.
fn room_in_groups(root: &Path) -> Option<u64> {
    let read = |path| std::fs::read_to_string::<std::path::PathBuf>(path).ok();
    let memberships = read(root.join("proc/self/cgroup"))?;
    let room_under = |[controller, mount, limit, taken]: [&str; 4]| {
        let own = memberships.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
            controllers.split(',').any(|name| name == controller).then_some(group)
        })?;
        let room = |group: &Path| {
            let folder = root.join(mount).join(group);
            let limit: u64 = read(folder.join(limit))?.trim().parse().ok()?;
            let figures = read(folder.join("memory.stat"))?;
            let taken = figures.lines().find_map(|line| line.strip_prefix(taken))?;
            Some(limit.saturating_sub(taken.parse().ok()?))
        };
        Path::new(own).ancestors().filter_map(room).min()
    };
    VERSIONS.into_iter().filter_map(room_under).min()
}

#[cfg(test)]
mod tests {
    use std::fs;

    fn room_with(name: &str, files: &[(&str, &str)]) -> std::io::Result<Option<u64>> {
        let root = std::env::temp_dir().join(format!("coterie-{name}-{}", std::process::id()));
        for (path, text) in files {
            let path = root.join(path);
            fs::create_dir_all(path.parent().unwrap_or(&root))?;
            fs::write(path, text)?;
        }
        let room = super::room_in_groups(&root);
        fs::remove_dir_all(root).map(|()| room)
    }

    #[test]
    fn the_limit_of_a_group_above_counts() -> std::io::Result<()> {
        let files = [
            ("proc/self/cgroup", "0::/job/step\n"),
            ("sys/fs/cgroup/job/memory.max", "1000\n"),
            ("sys/fs/cgroup/job/memory.stat", "anon_thp 7\nanon 300\nfile 600\n"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("sys/fs/cgroup/job/step/memory.stat", "anon 100\n"),
        ];
        assert_eq!(room_with("nested", &files)?, Some(700));
        assert_eq!(room_with("unlimited", &[files[0], files[3], files[4]])?, None);
        Ok(())
    }

    #[test]
    fn a_container_of_the_first_version_sees_its_group_at_the_top() -> std::io::Result<()> {
        let files = [
            ("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/1f\n0::/\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "500\n"),
            ("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 100\n"),
        ];
        assert_eq!(room_with("container", &files)?, Some(400));
        Ok(())
    }
}
