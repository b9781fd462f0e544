//! The allocator's hold on memory.

/// Gives freed memory back to the system. glibc would keep, for each thread, most of what its largest job took.
pub fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's own locks, and touches nothing that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Has glibc keep at most `arenas` heaps, and give back at once any free stretch of `slack` bytes at
/// a heap's end or in one allocation. Left alone it makes eight heaps a core, and lets each keep 64 MB.
pub fn bound(arenas: u16, slack: u32) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (parameter, value) in [
        (libc::M_ARENA_MAX, arenas.into()),
        (libc::M_TRIM_THRESHOLD, slack.cast_signed()),
        (libc::M_MMAP_THRESHOLD, slack.cast_signed()),
    ] {
        // SAFETY: it only sets a number, under the allocator's own lock.
        unsafe { libc::mallopt(parameter, value) };
    }
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    let _ = (arenas, slack);
}
