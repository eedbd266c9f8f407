#!/bin/sh
# Installs ONNX Runtime's C++ CPU build into FOLDER/onnxruntime, and the scripts' Python packages into
# FOLDER/python. With an ONNX Runtime of your own, only the Python packages are needed.
set -eu
folder=${1:?usage: install.sh FOLDER}
command -v micromamba >/dev/null || {
    echo "install.sh gets ONNX Runtime from conda-forge with micromamba, which is not on PATH" >&2
    exit 1
}

[ -d "$folder/onnxruntime" ] ||
    micromamba create --yes --quiet --prefix "$folder/onnxruntime" --channel conda-forge 'onnxruntime-cpp=1.24.*=*cpu'
python3 -m venv "$folder/python"
"$folder/python/bin/pip" install --quiet --no-compile --requirement "$(dirname "$0")/requirements.txt"
