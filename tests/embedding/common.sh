# What .ci/embedding, its steps and .ci/aarch64 share. A step's lines that start with ">> " are its summary.
set -Eeuo pipefail
shopt -s inherit_errexit
trap 'echo "${BASH_SOURCE[0]}:$LINENO: failed: $BASH_COMMAND" >&2' ERR

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
cd "$ROOT"
WORK=$(realpath -m "${CARGO_TARGET_DIR:-target}/embedding")
EMBEDDING_TARGET=$WORK/cargo
# The unpacked tarball, which the step `tarball` leaves for later ones.
PREFIX=$WORK/unpacked
mkdir -p "$WORK"

LEAK_CHECK=(valgrind -q --error-exitcode=99 --leak-check=full "--errors-for-leak-kinds=definite,indirect,possible")

install_packages() {
    dpkg --status "$@" >/dev/null 2>&1 && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# Moves outside the checkout, to a folder that goes when the script ends.
enter_empty_folder() {
    SCRATCH=$(mktemp -d)
    trap 'rm -rf "$SCRATCH"' EXIT
    cd "$SCRATCH"
}

# doc_blocks LANGUAGE: writes each such fenced block of the pages to doc1.LANGUAGE, doc2.LANGUAGE and so on.
doc_blocks() {
    awk -v language="$1" '
        /^```/ { file = $0 == "```" language ? "doc" ++count "." language : ""; next }
        file { print > file }' "$ROOT/docs/embedding.md" "$ROOT/docs/c-api.md" "$ROOT/README.md"
}

# build_c_test NAME OUTPUT LINKED...: compiles tests/c/NAME.c.
build_c_test() {
    "${CC:-cc}" -O1 -I"$ROOT/include" -I"$ROOT/c_examples" "$ROOT/tests/c/$1.c" -o "$2" "${@:3}" -pthread -ldl -lm
}

# Copies a user's C and C++ projects here: the two examples, and the page's C++ program.
copy_consumer() {
    cp "$ROOT"/tests/embedding/consumer/CMakeLists.txt "$ROOT"/c_examples/{example.h,fit.c,serve.c} .
    doc_blocks cmake
    doc_blocks cpp
}

# check_consumer FOLDER C|CXX ON|OFF: runs what FOLDER holds, which links the shared library if ON.
check_consumer() {
    rm -f model.arcmix
    if [[ $2 == C ]]; then
        "$1/server"
        [[ $("$1/serve") == *"7 of 8 answered" ]]
    else
        [[ $("$1/server") == "class 1"* ]]
    fi
    local is_shared=OFF
    [[ $(readelf --dynamic "$1/server") == *"[libarcmix.so."* ]] && is_shared=ON
    [[ $is_shared == "$3" ]]
}

# check_cmake_route WORD OPTION...: builds and runs both projects, static and shared, through the page's CMake
# block that holds WORD. They take turns in one build folder, so that arcmix is fetched and compiled once.
check_cmake_route() {
    local block language shared
    block=$(grep -l "$1" "$PWD"/doc*.cmake)
    local -A programs=([C]="fit.c;serve.c" [CXX]=doc1.cpp)
    for language in C CXX; do
        for shared in OFF ON; do
            cmake -S . -B "build-$1" -DGET_ARCMIX="$block" -DLANGUAGE=$language -DPROGRAMS="${programs[$language]}" \
                -DARCMIX_SHARED=$shared "${@:2}"
            cmake --build "build-$1"
            check_consumer "build-$1" $language $shared
        done
    done
    echo ">> $1: C and C++, static and shared"
}
