# Every header, example and block of code in the two pages compiles without a warning under gcc and clang.
source "$(dirname "$0")/common.sh"
enter_empty_folder
doc_blocks c
doc_blocks cpp

# Each header alone, and twice.
for header in "$ROOT"/include/*; do
    name=$(basename "$header")
    printf '#include <%s>\n' "$name" "$name" >"$name.cpp"
    [[ $name == *.hpp ]] || cp "$name.cpp" "$name.c"
done

strict=(-Wall -Wextra -pedantic -Werror -fsyntax-only -I"$ROOT/include")
for compiler in gcc clang; do
    $compiler -std=c99 "${strict[@]}" ./*.c "$ROOT"/c_examples/*.c
    $compiler -std=c++17 "${strict[@]}" ./*.cpp "$ROOT"/tests/embedding/*.cpp
    # Hosts often turn these on too, and a header cannot opt out.
    $compiler -std=c++20 "${strict[@]}" -Wshadow -Wconversion -Wold-style-cast arcmix.hpp.cpp
done
