#!/bin/sh
# Installs Clozelab for this user on Linux or macOS, with its own Python, and adds a launcher.
#
#   sh install.sh [SOURCE]     SOURCE is a folder, a wheel or a git+ URL; by default, this script's folder
#   sh install.sh --server SOURCE   as “clozelab set-up-host” does on another computer: no launcher
#   sh install.sh --remove     your runs, workspaces and downloaded models stay
#
# CLOZELAB_TORCH names a torch wheel to use in place of a download, and UV_TORCH_BACKEND a build, such as cpu.
set -eu

usual="$HOME/.local/bin"
private="${XDG_DATA_HOME:-$HOME/.local/share}/clozelab-uv"

recent_uv() {
    for uv in uv "$usual/uv" "$private/uv"; do
        case "$("$uv" tool install --help 2>/dev/null)" in *--torch-backend*) return 0 ;; esac
    done
    return 1
}

# uv's own `auto` looks only at the driver, and takes a large build for any Intel display adapter.
# CUDA 13 has no kernels below compute capability 7.5, and CUDA 12.6 none above 9. install.ps1 has the same table.
torch_backend() {
    cards="$(nvidia-smi --query-gpu=compute_cap,driver_version --format=csv,noheader 2>/dev/null)" || cards=
    # CUDA puts the fastest card first. The builds for ARM begin at 8.0.
    echo "$cards" | LC_ALL=C awk -F, -v machine="$(uname -m)" '
        $1 + 0 > card { card = $1 + 0; driver = $2 + 0 }
        END {
            if (machine == "aarch64" && card < 8) print "cpu"
            else if (card >= 7.5 && driver >= 580) print "cu130"
            else if (card >= 5 && card < 10 && driver >= 528) print "cu126"
            else print "cpu"
        }'
}

if [ "$(uname -sm)" = "Darwin x86_64" ]; then
    echo "Clozelab needs torch 2.13 or later, which has no build for Macs with Intel processors." >&2
    exit 2
fi
# The PATH stays as it is: uv edits the shell's profile only for a folder that is not on it.
if ! recent_uv; then
    place="UV_INSTALL_DIR=$usual"
    if command -v uv >/dev/null || [ -e "$usual/uv" ]; then
        echo "Your uv is too old to choose a build of torch. It stays, and a newer one goes into $private."
        place="UV_UNMANAGED_INSTALL=$private"
    fi
    curl -LsSf https://astral.sh/uv/install.sh | env "$place" sh || true
    recent_uv || { echo "uv could not be downloaded. Install its latest version, and try again." >&2; exit 2; }
fi
bin="$("$uv" tool dir --bin)"

if [ "${1:-}" = --remove ]; then
    "$bin/clozelab" launcher --remove
    exec "$uv" tool uninstall clozelab
fi

server=
if [ "${1:-}" = --server ]; then
    server=yes
    shift
    # A cluster's login node has no GPU to ask. This build has kernels for the most kinds of card.
    if sh -lc 'command -v sbatch' >/dev/null 2>&1 && [ "$(torch_backend)" = cpu ]; then
        export UV_TORCH_BACKEND="${UV_TORCH_BACKEND:-cu126}"
    fi
fi
source="${1:-$(cd "$(dirname "$0")" && pwd)}"
if [ -n "${CLOZELAB_TORCH:-}" ]; then
    set -- --with "$CLOZELAB_TORCH"
else
    set -- --torch-backend "${UV_TORCH_BACKEND:-$(torch_backend)}"
    if [ "$2" = cpu ] && [ -z "${UV_TORCH_BACKEND:-}" ] && command -v nvidia-smi >/dev/null; then
        echo "No build of torch suits this NVIDIA card and its driver, so Clozelab will use the CPU."
        echo "With a card from 2015 or later, update the driver and run this again."
    fi
fi
"$uv" tool install --force --reinstall-package clozelab --python 3.11 "$@" "$source"
[ -z "$server" ] || exit 0
"$bin/clozelab" launcher
QT_QPA_PLATFORM="${QT_QPA_PLATFORM:-xcb}" DISPLAY="${DISPLAY:-:0}" \
    "$("$uv" tool dir)/clozelab/bin/python" -P -m clozelab._app.shell.preflight || true
# It fails for a shell that it does not know, and for a profile that has the line already.
"$uv" tool update-shell 2>/dev/null || true
echo "Clozelab is among your programs. In a new terminal it is clozelab, or else $bin/clozelab"
