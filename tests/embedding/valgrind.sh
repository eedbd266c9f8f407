# The C tests, the examples and the C++ layer are clean under Valgrind, leaks included.
source "$(dirname "$0")/common.sh"

export ARCMIX_TEST_RUNNER="${LEAK_CHECK[*]}"

# Valgrind emulates fused multiply-adds slowly, so only the C++ layer runs with them. A child of fork() cannot
# free the pool that it inherits.
ARCMIX_SIMD=sse2 cargo test --release --locked --test c every_example
ARCMIX_SIMD=sse2 cargo test --release --locked --test c -- \
    --test-threads=1 --skip abi:: --skip examples:: --skip before_fork

library=$(realpath "${CARGO_TARGET_DIR:-target}/release/deps/libarcmix.so")
enter_empty_folder
for source in "$ROOT"/tests/embedding/*.cpp; do
    c++ -std=c++17 -g -I"$ROOT/include" "$source" "$library" -pthread -o program
    "${LEAK_CHECK[@]}" ./program
done
