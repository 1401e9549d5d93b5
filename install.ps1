# Installs Clozelab for this user on Windows, with its own Python, and adds it to the Start menu.
#
#   install.ps1 [SOURCE]     SOURCE is a folder, a wheel or a git+ URL; by default, this script's folder
#   install.ps1 -Remove      your runs, workspaces and downloaded models stay
#
# With CLOZELAB_TORCH set to a torch wheel, that is used in place of a download.
param([string]$Source = $PSScriptRoot, [switch]$Remove)
$ErrorActionPreference = "Stop"

$env:Path += ";$HOME\.local\bin"
if (-not (Get-Command uv -ErrorAction SilentlyContinue)) {
    Invoke-RestMethod https://astral.sh/uv/install.ps1 | Invoke-Expression
}
$program = Join-Path (uv tool dir --bin) "clozelab.exe"

if ($Remove) {
    & $program launcher --remove
    uv tool uninstall clozelab
    exit $LASTEXITCODE
}

# auto takes a CUDA build only if it finds an NVIDIA driver.
$torch = if ($env:CLOZELAB_TORCH) { "--with", $env:CLOZELAB_TORCH } else { "--torch-backend", "auto" }
uv tool install --force --reinstall-package clozelab --python 3.11 @torch $Source
if ($LASTEXITCODE) { exit $LASTEXITCODE }
& $program launcher
exit $LASTEXITCODE
