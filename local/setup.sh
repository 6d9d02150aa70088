#!/usr/bin/env bash
# Makes .venv, installs the locked dependencies and this checkout in it, and builds KenLM's lmplz.
# It needs no root, may be interrupted or run twice at once, and returns at once when nothing changed.
#
# Usage: [PYTHON=/path/to/python] local/setup.sh [base|train|cuda|dask|encoders|teachers|dev]
#   base      transcription and scoring, without PyTorch
#   train     all that run.sh needs (the default)
#   cuda      adds decoding on a GPU
#   dask      adds clusters
#   encoders  adds pretrained encoders for emotion
#   teachers  adds Whisper and wav2vec 2.0 recognisers
#   dev       all of these but cuda, with the test tools and the benchmarks' peers
set -euo pipefail

part=${1:-train}
home=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$home/.venv
stamps=$venv/stamps
lock_file=local/requirements.lock
zipformer=zipformer==0.1.3
export UV_SYSTEM_CERTS=1
k2_wheels=https://k2-fsa.github.io/k2/cuda.html

say() { echo "setup: $*" >&2; }
die() { echo "error: $*" >&2; exit 1; }
trains() { [[ $part == train || $part == dev ]]; }
has_gpu() { nvidia-smi -L >/dev/null 2>&1; }
stamp_is() { [[ -f $stamps/$1 && $(<"$stamps/$1") == "$2" ]]; }

# Prints the real path of the Python given, if it has the version that .python-version names.
suitable() {
  "$1" -c 'import sys
if "%d.%d" % sys.version_info[:2] != sys.argv[1]: sys.exit(1)
print(sys.executable)' "$version" 2>/dev/null
}

find_python() {
  if [[ -n ${PYTHON:-} ]]; then
    suitable "$PYTHON" || die "PYTHON=$PYTHON is not Python $version; name one that is, or leave PYTHON unset"
    return
  fi
  local candidate
  for candidate in "python$version" python3 "${PYENV_ROOT:-${HOME:-}/.pyenv}/versions/$version"*/bin/python; do
    suitable "$candidate" && return
  done
  fetch_python ||
    die "found no Python $version, and uv could not fetch one. Install it (pyenv install $version, or" \
      "conda create -n tieng python=$version), then name it: PYTHON=/path/to/python local/setup.sh"
}

fetch_python() (
  say "found no Python $version; asking uv for one"
  if ! command -v uv >/dev/null; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    { python3 -m venv "$scratch" && "$scratch/bin/python" -m pip install --quiet uv; } >&2 || exit
    PATH=$scratch/bin:$PATH
  fi
  uv python install --no-bin "$version" >&2 && suitable "$(uv python find --system --no-project "$version")"
)

check_compiler() {
  local fix="Debian, Ubuntu: sudo apt install build-essential; Fedora: sudo dnf install gcc-c++ make"
  local compiler
  read -ra compiler <<<"${CXX:-c++}"
  "${compiler[@]}" -x c++ -fsyntax-only - <<<'#include <string>' 2>/dev/null ||
    die "KenLM's lmplz needs a C++ compiler, and '${compiler[*]}' is missing or does not work." \
      "Install one ($fix) or set CXX"
  command -v make >/dev/null || die "KenLM's lmplz needs make. Install it ($fix)"
}

check_python() {
  "$1" -c 'import ensurepip' 2>/dev/null ||
    die "$1 cannot make a virtual environment. Install that part" \
      "(Debian, Ubuntu: sudo apt install python$version-venv)"
}

# Held until this script and its children end, however they end. Not every system has flock(1).
take_turn() {
  mkdir -p "$home/exp"
  exec 9>>"$home/exp/.setup.lock"
  "$1" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX | fcntl.LOCK_NB)' 2>/dev/null && return
  say "waiting for another set-up of this folder"
  "$1" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
}

# What pip cannot install, for the environment of the Python given.
add_training_tools() {
  # Its own list of dependencies pins an old PyTorch. The [train] extra holds those that it imports.
  "$1" -m pip install --quiet --disable-pip-version-check --no-deps "$zipformer" ||
    die "$zipformer did not install; the cause is above. Run the same command to try again"
  if has_gpu; then
    "$home/local/install_k2.sh" "$1" "$k2_wheels" || say "going on without k2: training will use tieng's own loss"
  fi
  has_lmplz "$1" && return
  check_compiler
  say "building KenLM's lmplz (about a minute)"
  "$home/local/build_kenlm.sh" "$1"
}

has_lmplz() { [[ -x ${1%/*}/lmplz ]]; }
has_training_tools() {
  has_lmplz "$1" && "$1" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("zipformer"))'
}

# A folder made by `tieng init` uses the environment that made it, and installs no extras there.
set_up_workspace() {
  local python
  python=$(<"$home/.environment")
  [[ -x $python ]] || die "this folder uses $python, which is gone; install tieng again and run: tieng init '$home'"
  if ! trains || has_training_tools "$python"; then return; fi
  "$python" -c 'import importlib.metadata as m; [m.version(p) for p in ("atdataset", "lhotse", "cmeel-boost")]' \
    2>/dev/null ||
    die "training needs tieng's [train] extra, which $python lacks. Install the same wheel, folder or URL" \
      "again with it, as in '/path/to/tieng[train]'"
  take_turn "$python"
  add_training_tools "$python"
}

# An environment holds absolute paths, so one that was moved is made again. So is one that was left
# half made, or that holds another version of Python.
venv_is_usable() {
  [[ -x $venv/bin/python && -d $venv/lib/python$version ]] && { [[ ! -f $stamps/home ]] || stamp_is home "$home"; }
}
# As when set-up ran on a cluster's login node, and the job runs on a node with a GPU.
needs_cuda_build() { [[ $part != base ]] && stamp_is torch cpu && has_gpu; }
is_installed() {
  venv_is_usable && stamp_is "$part" "$wanted" && ! needs_cuda_build && { ! trains || has_lmplz "$venv/bin/python"; }
}

make_venv() {
  if ! venv_is_usable; then
    say "making $venv"
    rm -rf "$venv"
    mkdir -p "$stamps"
    echo unfinished >"$stamps/home"
    "$1" -m venv "$venv"
  fi
  mkdir -p "$stamps"
  "$venv/bin/python" -m pip --version >/dev/null 2>&1 || "$venv/bin/python" -m ensurepip
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --constraint "$lock_file" uv
  stamp_is home "$home" || echo "$home" >"$stamps/home"
}

# Without a GPU, PyTorch's CPU build saves several gigabytes. It comes from an index of its own.
takes_cpu_build() {
  [[ $part != base && $part != dask && $part != cuda ]] && ! has_gpu &&
    UV_HTTP_TIMEOUT=10 UV_HTTP_RETRIES=0 .venv/bin/uv pip compile --quiet --no-deps --python .venv \
      --constraints "$lock_file" --torch-backend cpu - <<<$'torch\ntorchaudio' >/dev/null 2>&1
}

install_packages() {
  local package=".[$part]"
  [[ $part != base ]] || package=.
  local options=(--python .venv --constraints "$lock_file" --editable "$package")
  # An install that was cut short may have left a package that looks whole and is not.
  if grep -qsx unfinished "$stamps"/*; then options+=(--reinstall); fi
  echo unfinished >"$stamps/$part"
  if needs_cuda_build; then
    options+=(--reinstall-package torch --reinstall-package torchaudio)
    echo default >"$stamps/torch"
  elif ! stamp_is torch default && takes_cpu_build; then
    options+=(--torch-backend cpu)
    echo cpu >"$stamps/torch"
  fi
  say "installing the dependencies for '$part'"
  .venv/bin/uv pip install "${options[@]}" ||
    die "the dependencies did not install; the cause is above. Run the same command to try again"
  # ONNX Runtime's two builds have the same files, and the one that is written last counts.
  if .venv/bin/uv pip show --quiet --python .venv onnxruntime-gpu >/dev/null 2>&1; then
    .venv/bin/uv pip install --quiet --python .venv --constraints "$lock_file" --no-deps --reinstall onnxruntime-gpu
  fi
}

set_up_checkout() {
  version=$(<"$home/.python-version")
  wanted=$(cat "$home/$lock_file" "$home/pyproject.toml" | cksum)
  is_installed && return

  local python=$venv/bin/python
  venv_is_usable || python=$(find_python)
  check_python "$python"
  if trains && ! { venv_is_usable && has_lmplz "$python"; }; then check_compiler; fi

  take_turn "$python"
  is_installed && return
  # uv splits the name of a constraints file at spaces, so it gets relative paths.
  cd "$home"
  make_venv "$python"
  install_packages
  if trains; then add_training_tools "$venv/bin/python"; fi
  echo "$wanted" >"$stamps/$part"
  if [[ $part == dev ]]; then echo "$wanted" | tee "$stamps"/{train,dask,encoders,teachers} >/dev/null; fi
  echo "$wanted" >"$stamps/base"
}

case $#:$part in
  1:base | [01]:train | 1:cuda | 1:dask | 1:encoders | 1:teachers | 1:dev) ;;
  1:-h | 1:--help) sed -n '2,/^set /s/^# \{0,1\}//p' "$0"; exit ;;
  *) die "unknown part '$*'; give one of base, train, cuda, dask, encoders, teachers, dev" ;;
esac

# Standard output is for the results of the script that called this one.
exec >&2
if [[ -f $home/.environment ]]; then set_up_workspace; else set_up_checkout; fi
