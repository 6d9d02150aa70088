#!/usr/bin/env bash
# Makes .venv, installs the locked dependencies and this checkout in it, and builds KenLM's lmplz.
# It needs no root, may be interrupted or run twice at once, and returns at once when nothing changed.
#
# Usage: [PYTHON=python3.11] local/setup.sh [base|train|dask|encoders|dev]
#   base      transcription and scoring, without PyTorch
#   train     all that run.sh needs (the default)
#   dask      adds clusters
#   encoders  adds pretrained encoders for emotion
#   dev       all of these, with the test tools and the benchmarks' peers
set -euo pipefail

part=${1:-train}
home=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$home/.venv
stamps=$venv/stamps
lock_file=local/requirements.lock
k2_wheels=https://k2-fsa.github.io/k2/cuda.html

say() { echo "setup: $*" >&2; }
die() { echo "error: $*" >&2; exit 1; }
trains() { [[ $part == train || $part == dev ]]; }
stamp_is() { [[ -f $stamps/$1 && $(<"$stamps/$1") == "$2" ]]; }
supported() { "$1" -c 'import sys; sys.exit(not (3, 10) <= sys.version_info[:2] <= (3, 12))' 2>/dev/null; }

find_python() {
  if [[ -n ${PYTHON:-} ]]; then
    supported "$PYTHON" || die "PYTHON=$PYTHON is not Python 3.10, 3.11 or 3.12; name one of those"
    "$PYTHON" -c 'import sys; print(sys.executable)'
    return
  fi
  local candidate
  for candidate in python3 python3.{12,11,10} "${PYENV_ROOT:-${HOME:-}/.pyenv}"/versions/3.1[012]*/bin/python; do
    supported "$candidate" && "$candidate" -c 'import sys; print(sys.executable)' && return
  done
  die "found no Python 3.10, 3.11 or 3.12. Install one (Debian, Ubuntu: sudo apt install python3-dev" \
    "python3-venv; without root: pyenv install 3.11), or name one: PYTHON=/path/to/python local/setup.sh"
}

check_compiler() {
  local fix="Debian, Ubuntu: sudo apt install build-essential; Fedora: sudo dnf install gcc-c++ make"
  local compiler
  read -ra compiler <<<"${CXX:-c++}"
  "${compiler[@]}" -x c++ -fsyntax-only - <<<'#include <string>' 2>/dev/null ||
    die "KenLM needs a C++ compiler, and '${compiler[*]}' is missing or does not work. Install one ($fix) or set CXX"
  command -v make >/dev/null || die "KenLM needs make. Install it ($fix)"
}

check_python() {
  local include
  include=$("$1" -c 'import sysconfig; print(sysconfig.get_path("include"))')
  [[ -f $include/Python.h ]] ||
    die "KenLM needs the headers of $1, and $include/Python.h is missing. Install them" \
      "(Debian, Ubuntu: sudo apt install python3-dev; Fedora: sudo dnf install python3-devel)"
  "$1" -c 'import ensurepip' 2>/dev/null ||
    die "$1 cannot make a virtual environment. Install that part (Debian, Ubuntu: sudo apt install python3-venv)"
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
  check_compiler
  if nvidia-smi -L >/dev/null 2>&1; then
    "$home/local/install_k2.sh" "$1" "$k2_wheels" || say "going on without k2: training will use tieng's own loss"
  fi
  has_lmplz "$1" && return
  say "building KenLM's lmplz (about a minute)"
  "$home/local/build_kenlm.sh" "$1"
}

has_lmplz() { [[ -x ${1%/*}/lmplz ]]; }

# A folder made by `tieng init` uses the environment that made it, and installs no extras there.
set_up_workspace() {
  local python
  python=$(<"$home/.environment")
  [[ -x $python ]] || die "this folder uses $python, which is gone; install tieng again and run: tieng init '$home'"
  if ! trains || has_lmplz "$python"; then return; fi
  "$python" -c 'import importlib.metadata as m; [m.version(p) for p in ("zipformer", "lhotse", "cmeel-boost")]' \
    2>/dev/null ||
    die "training needs tieng's [train] extra, which $python lacks. Install the same wheel, folder or URL" \
      "again with it, as in: pip install '/path/to/tieng[train]'"
  take_turn "$python"
  add_training_tools "$python"
}

# An environment holds absolute paths, so one that was moved, or left half made, is made again.
venv_is_usable() { [[ -x $venv/bin/python ]] && { [[ ! -f $stamps/home ]] || stamp_is home "$home"; }; }
is_installed() { venv_is_usable && stamp_is "$part" "$wanted" && { ! trains || has_lmplz "$venv/bin/python"; }; }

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

install_packages() {
  local package=".[$part]"
  [[ $part != base ]] || package=.
  local options=(--python .venv --constraints "$lock_file" --editable "$package")
  # An install that was cut short may have left a package that looks whole and is not.
  if grep -qsx unfinished "$stamps"/*; then options+=(--reinstall); fi
  echo unfinished >"$stamps/$part"
  say "installing the dependencies for '$part'"
  UV_SYSTEM_CERTS=1 .venv/bin/uv pip install "${options[@]}" ||
    die "the dependencies did not install; the cause is above. Run the same command to try again"
}

set_up_checkout() {
  wanted=$(cat "$home/$lock_file" "$home/pyproject.toml" | cksum)
  is_installed && return

  local python=$venv/bin/python
  venv_is_usable || python=$(find_python)
  supported "$python" || die "$venv does not hold Python 3.10, 3.11 or 3.12; remove it and run this again"
  check_python "$python"
  check_compiler

  take_turn "$python"
  is_installed && return
  # uv splits the name of a constraints file at spaces, so it gets relative paths.
  cd "$home"
  make_venv "$python"
  install_packages
  if trains; then add_training_tools "$venv/bin/python"; fi
  echo "$wanted" >"$stamps/$part"
  if [[ $part == dev ]]; then echo "$wanted" | tee "$stamps"/{train,dask,encoders} >/dev/null; fi
  echo "$wanted" >"$stamps/base"
}

case $#:$part in
  1:base | [01]:train | 1:dask | 1:encoders | 1:dev) ;;
  1:-h | 1:--help) sed -n '2,/^set /s/^# \{0,1\}//p' "$0"; exit ;;
  *) die "unknown part '$*'; give one of base, train, dask, encoders, dev" ;;
esac

# Standard output is for the results of the script that called this one.
exec >&2
if [[ -f $home/.environment ]]; then set_up_workspace; else set_up_checkout; fi
