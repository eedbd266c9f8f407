# CPack's tarball works wherever it is unpacked, through find_package and pkg-config, and keeps Rust to itself.
source "$(dirname "$0")/common.sh"
enter_empty_folder
cmake -S "$ROOT" -B package -DARCMIX_CARGO_TARGET_DIR="$EMBEDDING_TARGET"
cmake --build package --target package
rm -rf "$PREFIX"
mkdir "$PREFIX"
tar -xf package/arcmix-*.tar.gz -C "$PREFIX" --strip-components=1
echo ">> $(du -h package/arcmix-*.tar.gz)"
rm -r package
"$PREFIX/bin/arcmix" --version

# Both libraries define the header's functions and nothing else, and the shared one is never unloaded.
defined() { nm --defined-only --extern-only --format=just-symbols "$@" | sort; }
grep -o 'arcmix_[a-z0-9_]*(' "$PREFIX/include/arcmix.h" | tr -d '(' | sort -u >declared
defined "$PREFIX/lib/libarcmix.a" | diff declared -
defined --dynamic "$PREFIX/lib/libarcmix.so" | diff declared -
[[ $(readelf --dynamic "$PREFIX/lib/libarcmix.so") == *NODELETE* ]]
build_c_test dlclose unload
./unload "$PREFIX/lib/libarcmix.so"

# Built with LTO, another Rust library brings its own copy of the symbols of Rust's runtime.
rustc --edition=2024 --crate-type=staticlib -O -C lto -o libsecond.a "$ROOT/tests/c/second_library.rs"
build_c_test second_library ours_first "$PREFIX/lib/libarcmix.a" libsecond.a
build_c_test second_library ours_last libsecond.a "$PREFIX/lib/libarcmix.a"
./ours_first
./ours_last

# No input makes arcmix panic, so the other library shows that a panic still unwinds after seal.cmake.
objcopy --redefine-sym second_library_sum=arcmix_sum libsecond.a renamed.a
echo "arcmix_sum(" >renamed.h
cmake -DARCHIVE=renamed.a -DHEADER=renamed.h -DOBJECT=sealed.o -DLINKER=ld -DOBJCOPY=objcopy -P "$ROOT/cmake/seal.cmake"
build_c_test second_library unwinds -Dsecond_library_sum=arcmix_sum sealed.o "$PREFIX/lib/libarcmix.a"
./unwinds

# From here on, as on a machine without Rust.
PATH=/usr/bin:/bin
copy_consumer
check_cmake_route find_package -DCMAKE_PREFIX_PATH="$PREFIX"

export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig LD_LIBRARY_PATH=$PREFIX/lib
declare -A modules=([ON]=arcmix [OFF]=arcmix-static)
for shared in ON OFF; do
    read -ra flags < <(pkg-config --cflags --libs "${modules[$shared]}")
    cc fit.c -o server "${flags[@]}" -lm
    cc serve.c -o serve "${flags[@]}" -lm
    check_consumer . C $shared
    c++ -std=c++17 doc1.cpp -o server "${flags[@]}"
    check_consumer . CXX $shared
done
echo ">> pkg-config: C and C++, static and shared"

# A host's own shared library exports nothing of a static arcmix.
cc -shared -fPIC serve.c -o host.so "${flags[@]}"
[[ $(defined --dynamic host.so) == main ]]
