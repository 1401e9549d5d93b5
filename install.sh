#!/bin/sh
# Installs Clozelab for this user on Linux or macOS, with its own Python, and adds a launcher.
#
#   sh install.sh [SOURCE]     SOURCE is a folder, a wheel or a git+ URL; by default, this script's folder
#   sh install.sh --remove     your runs, workspaces and downloaded models stay
#
# With CLOZELAB_TORCH set to a torch wheel, that is used in place of a download.
set -eu

if ! command -v uv >/dev/null; then
    PATH="$HOME/.local/bin:$PATH"
    command -v uv >/dev/null || curl -LsSf https://astral.sh/uv/install.sh | sh
    command -v uv >/dev/null || { echo "uv could not be downloaded. Install it, and try again." >&2; exit 2; }
fi
program="$(uv tool dir --bin)/clozelab"

if [ "${1:-}" = --remove ]; then
    "$program" launcher --remove
    exec uv tool uninstall clozelab
fi
if [ "$(uname -sm)" = "Darwin x86_64" ]; then
    echo "Clozelab needs torch 2.13 or later, which has no build for Macs with Intel processors." >&2
    exit 2
fi

source="${1:-$(cd "$(dirname "$0")" && pwd)}"
if [ -n "${CLOZELAB_TORCH:-}" ]; then
    uv tool install --force --reinstall-package clozelab --python 3.11 --with "$CLOZELAB_TORCH" "$source"
else
    # auto takes a CUDA build only if it finds an NVIDIA driver.
    uv tool install --force --reinstall-package clozelab --python 3.11 --torch-backend auto "$source"
fi
"$program" launcher
QT_QPA_PLATFORM="${QT_QPA_PLATFORM:-xcb}" DISPLAY="${DISPLAY:-:0}" \
    "$(uv tool dir)/clozelab/bin/python" -P -m clozelab._app.shell.preflight || true
echo "Clozelab is among your programs. In a terminal, it is $program"
