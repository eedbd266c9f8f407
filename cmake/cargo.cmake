# Runs cargo. Sets arcmix_object, the whole library as one object file, and arcmix_command.

find_program(ARCMIX_CARGO cargo HINTS ENV CARGO_HOME "$ENV{HOME}/.cargo" PATH_SUFFIXES bin NO_CMAKE_FIND_ROOT_PATH)
if(NOT ARCMIX_CARGO)
  message(FATAL_ERROR "Building arcmix needs Rust's cargo, which was not found. Install it from https://rustup.rs, "
                      "set ARCMIX_CARGO to it, or use find_package on a binary tarball of arcmix.")
endif()
set(ARCMIX_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where cargo keeps what it builds")
set(ARCMIX_RUST_TARGET "" CACHE STRING "Rust's target when cross-compiling, such as aarch64-unknown-linux-gnu")
if(CMAKE_CROSSCOMPILING AND NOT ARCMIX_RUST_TARGET)
  message(FATAL_ERROR "To cross-compile arcmix, set ARCMIX_RUST_TARGET, such as to aarch64-unknown-linux-gnu.")
endif()

# A host's Debug build gets the optimised library too: unoptimised SIMD is of no use to anyone.
set(cargo_options --release --locked --manifest-path "${PROJECT_SOURCE_DIR}/Cargo.toml"
                  --target-dir "${ARCMIX_CARGO_TARGET_DIR}")
if(ARCMIX_RUST_TARGET)
  list(APPEND cargo_options --target ${ARCMIX_RUST_TARGET}
                            --config "target.${ARCMIX_RUST_TARGET}.linker='${CMAKE_C_COMPILER}'")
endif()
cmake_path(APPEND ARCMIX_CARGO_TARGET_DIR ${ARCMIX_RUST_TARGET} release OUTPUT_VARIABLE cargo_output)

# Cargo knows what is out of date, so it always runs. The object is replaced only when it changes.
set(arcmix_object "${PROJECT_BINARY_DIR}/arcmix.o")
add_custom_target(arcmix_cargo_library
  COMMAND "${ARCMIX_CARGO}" rustc --lib --crate-type staticlib --no-default-features ${cargo_options}
  COMMAND "${CMAKE_COMMAND}" "-DARCHIVE=${cargo_output}/libarcmix.a" "-DOBJECT=${arcmix_object}"
          "-DHEADER=${PROJECT_SOURCE_DIR}/include/arcmix.h" "-DLINKER=${CMAKE_LINKER}" "-DOBJCOPY=${CMAKE_OBJCOPY}"
          -P "${CMAKE_CURRENT_LIST_DIR}/seal.cmake"
  BYPRODUCTS "${arcmix_object}"
  COMMENT "Building the arcmix library with cargo"
  USES_TERMINAL VERBATIM)

if(ARCMIX_BUILD_COMMAND)
  set(arcmix_command "${PROJECT_BINARY_DIR}/arcmix")
  add_custom_target(arcmix_cargo_command ALL
    COMMAND "${ARCMIX_CARGO}" build --bin arcmix ${cargo_options}
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output}/arcmix" "${arcmix_command}"
    BYPRODUCTS "${arcmix_command}"
    COMMENT "Building the arcmix command with cargo"
    USES_TERMINAL VERBATIM)
  # Both builds write to cargo's one output folder.
  add_dependencies(arcmix_cargo_command arcmix_cargo_library)
endif()
