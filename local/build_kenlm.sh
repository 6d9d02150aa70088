#!/usr/bin/env bash
# Builds KenLM's lmplz and build_binary without root, and puts them beside PYTHON.
# The Python module only queries models; KenLM's source archive holds the rest. CMake and Boost
# come from PYTHON's environment, where the [train] extra installs them.
#
# Usage: local/build_kenlm.sh PYTHON
set -euo pipefail

python=${1:?usage: local/build_kenlm.sh PYTHON}
bin=$(dirname "$(command -v "$python")")
if [[ ! -w $bin ]]; then
  echo "error: cannot write lmplz to $bin; install tieng in a virtual environment of your own" >&2
  exit 1
fi

build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

logged() {
  "$@" >"$build/log" 2>&1 && return
  tail -n 30 "$build/log" >&2
  echo "error: KenLM's lmplz did not build; the cause is above" >&2
  exit 1
}

version=0.3.0
logged "$python" -m pip download --no-deps --no-binary kenlm --no-build-isolation -d "$build" "kenlm==$version"
tar -xzf "$build"/kenlm-*.tar.gz -C "$build"
# Boost.System is only headers, and Boost no longer has a library of that name to ask for.
sed -i '/^  system$/d' "$build/kenlm-$version/CMakeLists.txt"

# Boost stays in the environment, and the programs find it there at run time. Text reaches lmplz
# uncompressed, so it need not depend on the compression libraries of the machine that built it.
logged "$python" -m cmake -S "$build/kenlm-$version" -B "$build/out" \
  -DCMAKE_PREFIX_PATH="$("$python" -m cmeel cmake 2>/dev/null)" \
  -DCMAKE_CXX_FLAGS_RELEASE='-O2 -DNDEBUG' \
  -DCMAKE_DISABLE_FIND_PACKAGE_{Eigen3,ZLIB,BZip2,LibLZMA}=ON
logged "$python" -m cmake --build "$build/out" --target lmplz build_binary \
  --parallel "$(getconf _NPROCESSORS_ONLN)"

# lmplz comes last and by renaming, so that where it exists, both programs are whole.
for program in build_binary lmplz; do
  cp "$build/out/bin/$program" "$bin/.partial-$$-$program"
  mv "$bin/.partial-$$-$program" "$bin/$program"
done
