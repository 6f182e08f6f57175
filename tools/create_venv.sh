#!/bin/sh
# Usage: create_venv.sh DIRECTORY [PYTHON]
# Creates the virtual environment, unless this script made it and its interpreter and location are unchanged.
set -eu
venv=$1 requested=${2:-} versions="3.14 3.13 3.12"

# Prints a line that identifies a supported interpreter. Fails for any other, such as a pyenv shim that does not run.
identify_python() {
  "$1" -S -c '
import os, sys, sysconfig
version = "%d.%d" % sys.version_info[:2]
if version not in sys.argv[1].split() or sysconfig.get_config_var("Py_GIL_DISABLED"):
    sys.exit(1)
print(version, os.path.realpath(sys.executable), os.getcwd())' "$versions" 2>/dev/null
}

find_python() {
  for version in $versions; do
    for candidate in "python$version" "${PYENV_ROOT:-${HOME:-}/.pyenv}/versions/$version"*/bin/python3; do
      identify_python "$candidate" >/dev/null && echo "$candidate" && return
    done
  done
  identify_python python3 >/dev/null && echo python3
}

fail() {
  echo "$1" >&2
  exit 1
}

if [ -n "$requested" ] && ! identify_python "$requested" >/dev/null; then
  fail "PYTHON=$requested is not Python 3.12 to 3.14: install Python 3.14 and pass its path."
fi
if identity=$(identify_python "$venv/bin/python") && [ "$identity" = "$(cat "$venv/.python" 2>/dev/null)" ]; then
  if [ -z "$requested" ] || [ "$identity" = "$(identify_python "$requested")" ]; then
    exit 0
  fi
fi

python=${requested:-$(find_python)} ||
  fail "No Python 3.12 to 3.14 found: install Python 3.14 (for example, pyenv install 3.14), or pass PYTHON=path."
command -v "${CXX:-c++}" >/dev/null || fail "No C++ compiler found: install one (sudo apt install build-essential)."
# The interpreter on PATH may be that of the environment which is about to be cleared.
python=$("$python" -S -c 'import os, sys; print(os.path.realpath(sys.executable))')
echo "Creating $venv with $python"
"$python" -m venv --clear "$venv"
identify_python "$venv/bin/python" >"$venv/.python"
