//! Tunes the allocator that rowcast shares with librdkafka.

/// `mi_option_purge_delay` of mimalloc's header, which its bindings leave out.
const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;

/// Has mimalloc give freed memory back after 20 ms, and not after a second. Batches and a snapshot's
/// rows are freed on other threads than made them, and a second of those is a third of the peak.
///
/// Call it before any other thread starts, since mimalloc does not guard its options.
pub fn return_freed_memory_soon() {
    // SAFETY: the call only stores a number, and mimalloc ignores an option that it does not have.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, 20) };
}
