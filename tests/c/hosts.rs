//! What host programs do to a library. Each C file makes its own assertions, and exits non-zero if one fails.

use std::path::PathBuf;

use crate::workshop::{Workshop, in_repository, output_of, shared_library, static_library, tool};

fn source(name: &str) -> PathBuf {
    in_repository("tests/c").join(name)
}

#[test]
fn every_mistake_gets_a_status_and_a_message() {
    Workshop::new().run(&source("errors.c"));
}

#[test]
fn clients_of_older_and_newer_releases_run() {
    Workshop::new().run(&source("other_releases.c"));
}

#[test]
fn eight_threads_share_a_model() {
    Workshop::new().run(&source("shared_model.c"));
}

#[test]
fn a_pool_made_before_fork_answers_in_the_child() {
    Workshop::new().run(&source("fork.c"));
}

#[test]
fn threads_follow_the_cpu_affinity() {
    Workshop::new().run(&source("cpu_limits.c"));
}

/// Runs a program that includes allocator.h.
fn run_with_own_allocator(name: &str) {
    let shop = Workshop::new();
    let wrapped = "-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign";
    output_of(&mut shop.command(&shop.build(&source(name), &[&static_library(), &wrapped])));
}

#[test]
fn predict_allocates_nothing_after_reserve() {
    run_with_own_allocator("no_allocation.c");
}

#[test]
fn a_large_allocation_that_fails_gets_a_status() {
    run_with_own_allocator("out_of_memory.c");
}

#[test]
fn boosting_keeps_its_promises() {
    run_with_own_allocator("boost.c");
}

#[test]
fn a_thread_exits_after_dlclose() {
    let shop = Workshop::new();
    output_of(shop.command(&shop.build(&source("dlclose.c"), &[])).arg(shared_library()));
}

#[test]
fn a_second_rust_static_library_links_in_either_order() {
    let shop = Workshop::new();
    let (ours, theirs) = (static_library(), shop.path("libsecond.a"));
    let options = ["--edition=2024", "--crate-type=staticlib", "-o"];
    output_of(tool("RUSTC", "rustc").args(options).arg(&theirs).arg(source("second_library.rs")));
    for [first, second] in [[&ours, &theirs], [&theirs, &ours]] {
        output_of(&mut shop.command(&shop.build(&source("second_library.c"), &[first, second])));
    }
}

#[test]
fn a_model_moves_to_the_baseline_instruction_set() {
    let shop = Workshop::new();
    let program = shop.build(&source("portable_model.c"), &[&shared_library()]);
    output_of(shop.command(&program).arg("save"));
    output_of(shop.command(&program).arg("check").env("ARCMIX_SIMD", "baseline"));
}
