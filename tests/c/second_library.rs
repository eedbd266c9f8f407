//! Another vendor's Rust static library, with its own threads, allocations and panics.

/// The sum of 1 to `count`, found on a new thread after a caught panic.
#[unsafe(no_mangle)]
pub extern "C" fn second_library_sum(count: u64) -> u64 {
    let caught = std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(count))).unwrap_err();
    let numbers: Vec<u64> = (1..=*caught.downcast().unwrap()).collect();
    std::thread::spawn(move || numbers.iter().sum()).join().unwrap()
}
