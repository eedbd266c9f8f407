//! Loads a mutated model file, and runs it if it loads. docs/file-format.md has the command.
#![no_main]

#[path = "../../tests/it/support/forgery.rs"]
mod forgery;

use forgery::{Parts, loads_and_works, with_checksum};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let context = &mut arcmix::Context::new(1).unwrap();
    // As it is; past the checksum; and past the container's lengths and offsets too.
    if !loads_and_works(context, file)
        && !loads_and_works(context, &with_checksum(&file[..file.len().saturating_sub(8)]))
        && let Some(parts) = Parts::of(file)
    {
        loads_and_works(context, &parts.assemble());
    }
});
