# The libraries load and run on a CPU without AVX, where QEMU would trap any such instruction.
source "$(dirname "$0")/common.sh"
nehalem=(qemu-x86_64 -cpu Nehalem)
ARCMIX_TEST_RUNNER="${nehalem[*]}" cargo test --release --locked --test c examples::

library=$(realpath "${CARGO_TARGET_DIR:-target}/release/deps/libarcmix.so")
enter_empty_folder
build_c_test portable_model program "$library"
./program save
"${nehalem[@]}" ./program check | sed 's/^/>> /' | tee checked
grep -q "on sse2" checked
