#!/bin/sh
# Installs one thing that the Makefile needs, unless it is there already. It says what it installs;
# where it cannot install, it names the command to run and fails. It never takes root for itself:
# set SUDO=sudo to allow that.
#
#   rust | chromium | node | python
#   apt PROGRAM PACKAGE...    system packages, unless PROGRAM is on PATH
#   deb NAME PACKAGE...       Debian packages unpacked in .tools/NAME, which starts no service
#   conda NAME PACKAGE...     conda-forge packages, in .tools/NAME
#   npm NAME FOLDER [FLAG...] what FOLDER/package-lock.json lists, in .tools/NAME
#   pip NAME FILE             what a requirements FILE lists, in .tools/NAME, after `python`
set -eu

mkdir -p .tools
tools=$(cd -P .tools && pwd)

has() { command -v "$1" >/dev/null 2>&1; }

needs() {
  printf '%s is missing. Run this, then try again:\n\n    %s\n\n' "$1" "$2" >&2
  exit 1
}

# update_lists WHAT COMMAND: COMMAND is what a user who is not root must run.
update_lists() {
  [ "$(id -u)" = 0 ] || [ -n "${SUDO:-}" ] || needs "$1" "$2"
  ${SUDO:-} apt-get update -qq
}

# system WHAT BREW_ARGUMENTS DEBIAN_PACKAGE...
system() {
  what=$1 brew=$2
  shift 2
  if [ -n "$brew" ] && [ "$(uname)" = Darwin ]; then needs "$what" "brew install $brew"; fi
  has apt-get || needs "$what" "(with your package manager) install $*"
  update_lists "$what" "sudo apt-get update && sudo apt-get install $*"
  echo "Installing $what with apt-get: $*"
  ${SUDO:-} env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# once FOLDER KEY COMMAND...: runs COMMAND unless FOLDER was last installed from the same KEY.
# Contents decide rather than file times, which every checkout changes.
once() {
  folder=$1 key=$2
  shift 2
  [ "$(cat "$folder/.installed" 2>/dev/null)" = "$key" ] && return
  echo "Installing into ${folder#"$PWD"/}"
  "$@"
  echo "$key" >"$folder/.installed"
}

has_chromium() {
  [ -n "${CHROMIUM:-}" ] && return
  for name in chromium chromium-browser google-chrome google-chrome-stable; do
    has $name && return
  done
  [ -d /Applications/Chromium.app ] || [ -d "/Applications/Google Chrome.app" ]
}

# Debian 12 packages only Node.js 18, so the system's package is no answer.
need_node() {
  has npm && node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' && return
  needs "Node.js 20 or newer" "nvm install --lts    # or see https://nodejs.org/en/download"
}

install_python() {
  python3 -c 'import ensurepip' 2>/dev/null || system Python python python3 python3-venv
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    needs "Python 3.11 or newer" "pyenv install 3.11    # or see https://www.python.org/downloads"
  python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check uv
  "$tools/python/bin/uv" pip install --quiet --compile-bytecode \
    --python "$tools/python/bin/python" -r tests/requirements.txt
}

install_conda() {
  has micromamba || needs micromamba 'curl -L https://micro.mamba.pm/install.sh | bash'
  rm -rf "${tools:?}/$name"
  micromamba create --quiet --yes --prefix "$tools/$name" --override-channels -c conda-forge "$@"
}

install_deb() {
  has apt-get || needs "$name" "(on Debian or Ubuntu) make $name"
  mkdir -p "$tools/$name"
  cd "$tools/$name"
  # The download fails when the package lists are absent or stale.
  download="apt-get download -qq -o APT::Sandbox::User=root"
  $download "$@" 2>/dev/null || { update_lists "$name" "sudo apt-get update" && $download "$@"; }
  for package in *.deb; do dpkg -x "$package" . && rm "$package"; done
  cd "$OLDPWD"
}

install_npm() {
  mkdir -p "$tools/$name"
  cp "$from/package.json" "$from/package-lock.json" "$tools/$name"
  (cd "$tools/$name" && npm ci --ignore-scripts --no-audit --no-fund --loglevel error "$@")
}

install_pip() {
  "$tools/python/bin/uv" venv --quiet --clear --python python3 "$tools/$name"
  "$tools/python/bin/uv" pip install --quiet --compile-bytecode \
    --python "$tools/$name/bin/python" -r "$1"
}

kind=$1
shift
case $kind in
rust)
  has cargo || needs Rust "curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh"
  has cc || system "A C compiler" gcc build-essential
  ;;
chromium) has_chromium || system Chromium "--cask google-chrome" chromium fonts-liberation ;;
node)
  need_node
  once node_modules "$(cksum <package-lock.json)" npm ci --no-audit --no-fund --loglevel error
  ;;
python) once "$tools/python" "$(cksum <tests/requirements.txt)" install_python ;;
apt)
  program=$1
  shift
  has "$program" || system "$program" "" "$@"
  ;;
conda | deb)
  name=$1
  shift
  once "$tools/$name" "$*" "install_$kind" "$@"
  ;;
npm)
  name=$1 from=$2
  shift 2
  need_node
  once "$tools/$name" "$(cksum <"$from/package-lock.json")" install_npm "$@"
  ;;
pip)
  name=$1
  once "$tools/$name" "$(cksum <"$2")" install_pip "$2"
  ;;
*)
  echo "unknown kind of install: $kind" >&2
  exit 2
  ;;
esac
