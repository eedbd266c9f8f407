# The ONNX Runtime example and operator give the command's probabilities. It needs the step `tarball` first.
source "$(dirname "$0")/common.sh"
project=$ROOT/integrations/onnxruntime
"$project/install.sh" "$WORK"

enter_empty_folder
cmake -S "$project" -B . -DCMAKE_PREFIX_PATH="$PREFIX;$WORK/onnxruntime" -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror"
cmake --build . --parallel 2
export PYTHONDONTWRITEBYTECODE=1
"$WORK/python/bin/python" "$project/digits.py" "$PREFIX/bin/arcmix" . | sed 's/^/>> /'

# The benchmark's two sides must do the same maths. Its times are not judged.
"$WORK/python/bin/python" "$project/time_one_row.py" "$PREFIX/bin/arcmix" . "$ROOT/src/bin/arcmix/demo" --all-members | tee timed
awk '/^largest difference/ { agrees = $3 <= 1e-4 } END { exit !agrees }' timed
