# Installs Clozelab for this user on Windows, with its own Python, and adds it to the Start menu.
#
#   install.ps1 [SOURCE]     SOURCE is a folder, a wheel or a git+ URL; by default, this script's folder
#   install.ps1 -Remove      your runs, workspaces and downloaded models stay
#
# CLOZELAB_TORCH names a torch wheel to use in place of a download, and UV_TORCH_BACKEND a build, such as cpu.
#
# For Windows PowerShell 5.1, this file is ASCII, and no program's errors are redirected: that would stop it.
param([string]$Source, [switch]$Remove)
$ErrorActionPreference = "Stop"
if (-not $Source) { $Source = $PSScriptRoot }

$usual = Join-Path $HOME ".local/bin"
$private = Join-Path $env:LOCALAPPDATA "clozelab-uv"

function Find-Uv {
    foreach ($name in "uv", (Join-Path $usual "uv.exe"), (Join-Path $private "uv.exe")) {
        if (Get-Command $name -ErrorAction SilentlyContinue) { $name }
    }
}

function Find-RecentUv {
    @(Find-Uv | Where-Object { (& $_ tool install --help) -match "--torch-backend" }) | Select-Object -First 1
}

function Install-Uv {
    $variable, $folder = "UV_INSTALL_DIR", $usual
    if (Find-Uv) {
        Write-Host "Your uv is too old to choose a build of torch. It stays, and a newer one goes into $private."
        $variable, $folder = "UV_UNMANAGED_INSTALL", $private
    }
    $before = [Environment]::GetEnvironmentVariable($variable)
    Set-Item "env:$variable" $folder
    try { & { Invoke-RestMethod https://astral.sh/uv/install.ps1 | Invoke-Expression } }
    catch { Write-Host $_ }
    finally { Set-Item "env:$variable" $before }
}

# uv's own `auto` looks only at the driver, and takes a large build for any Intel display adapter.
# CUDA 13 has no kernels below compute capability 7.5, and CUDA 12.6 none above 9. install.sh has the same table.
function Get-TorchBackend {
    if ($env:UV_TORCH_BACKEND) { return $env:UV_TORCH_BACKEND }
    if (-not (Get-Command nvidia-smi -ErrorAction SilentlyContinue)) { return "cpu" }
    $card, $driver = 0, 0
    foreach ($line in nvidia-smi "--query-gpu=compute_cap,driver_version" "--format=csv,noheader") {
        # CUDA puts the fastest card first.
        if ($line -match '^(\d+\.\d+), *(\d+)' -and [double]$Matches[1] -gt $card) {
            $card, $driver = [double]$Matches[1], [int]$Matches[2]
        }
    }
    if ($card -ge 7.5 -and $driver -ge 580) { return "cu130" }
    if ($card -ge 5 -and $card -lt 10 -and $driver -ge 528) { return "cu126" }
    Write-Host "No build of torch suits this NVIDIA card and its driver, so Clozelab will use the CPU."
    Write-Host "With a card from 2015 or later, update the driver and run this again."
    return "cpu"
}

# uv writes UTF-8. Read in the console's code page, a folder with an accent in its name would not be found.
$encoding = [Console]::OutputEncoding
[Console]::OutputEncoding = New-Object Text.UTF8Encoding $false
try {
    if (-not (Find-RecentUv)) { Install-Uv }
    $uv = Find-RecentUv
    if (-not $uv) {
        Write-Host "uv could not be downloaded. Install its latest version, and try again."
        exit 2
    }
    $program = Join-Path (& $uv tool dir --bin) "clozelab.exe"

    if ($Remove) {
        & $program launcher --remove
        & $uv tool uninstall clozelab
        exit $LASTEXITCODE
    }

    $torch = if ($env:CLOZELAB_TORCH) { "--with", $env:CLOZELAB_TORCH } else { "--torch-backend", (Get-TorchBackend) }
    & $uv tool install --force --reinstall-package clozelab --python 3.11 @torch $Source
    if ($LASTEXITCODE) { exit $LASTEXITCODE }
    & $uv tool update-shell
    & $program launcher
    $status = $LASTEXITCODE
    # It names a missing Visual C++ runtime.
    & (Join-Path (& $uv tool dir) "clozelab/Scripts/python.exe") -P -m clozelab._app.shell.preflight
    if ($LASTEXITCODE) { exit $LASTEXITCODE }
    if (-not $status) { Write-Host "Clozelab is in the Start menu. In a new terminal it is clozelab, or else $program" }
    exit $status
}
finally { [Console]::OutputEncoding = $encoding }
