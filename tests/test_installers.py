"""install.sh and install.ps1 in an empty home folder, with stand-ins for uv, its download and nvidia-smi."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are shell scripts")
ROOT = Path(__file__).parents[1]
UV = """
case "$*" in
"tool install --help") echo "--force {flag}" ;;
"tool dir --bin") echo "$HOME/.local/bin" ;;
"tool dir") echo "$HOME/tools" ;;
"tool update-shell") case ":$PATH:" in *":$HOME/.local/bin:"*) ;; *) echo added >> "$HOME/.profile" ;; esac ;;
"tool install"*) echo "{age} uv $*" >> "$HOME/calls"; cp -R "$HOME/installed/." "$HOME"
    exit "${{FAILS:-0}}" ;;
*) echo "{age} uv $*" >> "$HOME/calls" ;;
esac
"""
UV_INSTALLER = """
folder="${UV_UNMANAGED_INSTALL:-$UV_INSTALL_DIR}"
mkdir -p "$folder" && cp "$HOME/new-uv" "$folder/uv" && cp "$HOME/new-uv" "$folder/uv.exe"
"""
# A console in a Western European Windows, whose numbers have a decimal comma
POWERSHELL = """
[Console]::OutputEncoding = [Text.Encoding]::GetEncoding(850)
[Globalization.CultureInfo]::CurrentCulture = 'de-DE'
function Invoke-RestMethod { if ($env:OFFLINE) { throw 'No network' }; '& "$HOME/uv-installer"' }
function Install {
    & $env:SCRIPT @args
    "Status $LASTEXITCODE, code page $([Console]::OutputEncoding.CodePage)"
}
"""
# What nvidia-smi says, and the build for it
CARDS = [
    ("6.1, 580.95.05", "cu126"),  # GTX 1080
    ("7.0, 580.95.05", "cu126"),  # V100
    ("7.5, 580.95.05", "cu130"),  # T4
    ("8.6, 535.183.01", "cu126"),  # RTX 3090
    ("9.0, 590.44", "cu130"),  # H100
    ("12.0, 581.29", "cu130"),  # RTX 5090
    ("12.0, 572.16", "cpu"),
    ("8.6, 510.47.03", "cpu"),
    ("3.7, 580.95.05", "cpu"),
    ("6.1, 581.29\\n12.0, 581.29\\n8.6, 581.29", "cu130"),
    ("[N/A], 581.29", "cpu"),
    ("NVIDIA-SMI has failed because it could not communicate with the NVIDIA driver.", "cpu"),
]


class Computer:
    def __init__(self, folder, script):
        self.script, self.home = ROOT / script, folder / "José Müller"
        self.write("new-uv", UV.format(flag="--torch-backend", age="new"))
        self.write("uv-installer", UV_INSTALLER)
        self.write("path/curl", '[ -z "$OFFLINE" ] && cat "$HOME/uv-installer"')
        self.write("path/uname", 'case "$1" in -m) echo "${MACHINE:-x86_64}" ;; *) echo Linux ;; esac')
        for name in ("clozelab", "clozelab.exe"):
            self.write(f"installed/.local/bin/{name}", 'echo "clozelab $*" >> "$HOME/calls"')
        for name in ("bin/python", "Scripts/python.exe"):
            self.write(f"installed/tools/clozelab/{name}", '[ -z "$LACKS" ] || { echo "$LACKS"; exit 1; }')
        # Nothing else is on the PATH, so the real uv, curl and nvidia-smi are out of reach.
        for name in ("sh", "awk", "cat", "cp", "dirname", "env", "mkdir"):
            (self.home / "path" / name).symlink_to(shutil.which(name))

    def write(self, name, commands):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{commands}\n", encoding="utf-8")
        path.chmod(0o755)

    def install(self, *variants, remove=False):
        """Once for each set of variables, in one shell, since PowerShell is slow to start."""
        if self.script.suffix == ".sh":
            shell, setting, lines = [shutil.which("sh"), "-c"], "export {}='{}'", []
            run = f'sh "$SCRIPT" {"--remove" * remove}; echo "Status $?,"'
        else:
            shell, setting = [shutil.which("pwsh"), "-NoProfile", "-Command"], "$env:{} = '{}'"
            run, lines = f"Install {'-Remove' * remove}", [POWERSHELL]
        for variables in variants or [{}]:
            lines += [*(setting.format(*each) for each in variables.items()), run]
        environment = {
            name: value for name, value in os.environ.items() if name.startswith(("DOTNET", "LD_"))
        }
        environment |= {
            "POWERSHELL_TELEMETRY_OPTOUT": "1",
            "POWERSHELL_UPDATECHECK": "Off",
            "LANG": "C.UTF-8",
        }
        environment |= {"HOME": self.home, "LOCALAPPDATA": self.home / ".local/share"}
        environment |= {"PATH": self.home / "path", "SCRIPT": self.script}
        done = subprocess.run([*shell, "\n".join(lines)], env=environment, capture_output=True, timeout=120)
        return (done.stdout + done.stderr).decode(errors="replace")

    @property
    def calls(self):
        return (self.home / "calls").read_text(encoding="utf-8").splitlines()

    @property
    def builds(self):
        return [call.split(" 3.11 ")[1].split()[1] for call in self.calls if "tool install" in call]


@pytest.fixture(params=["install.sh", "install.ps1"])
def computer(request, tmp_path):
    if request.param == "install.ps1" and not shutil.which("pwsh"):
        pytest.skip("PowerShell (pwsh) is not on the PATH")
    return Computer(tmp_path, request.param)


def test_a_bare_computer_gets_uv_the_cpu_build_and_a_path(computer):
    said = computer.install()
    assert computer.calls == [
        f"new uv tool install --force --reinstall-package clozelab --python 3.11 --torch-backend cpu {ROOT}",
        "clozelab launcher",
    ], said
    assert (computer.home / ".local/bin/uv").is_file()
    assert (computer.home / ".profile").read_text(encoding="utf-8") == "added\n"
    assert "Status 0," in said
    assert "NVIDIA" not in said
    assert computer.script.suffix == ".sh" or "code page 850" in said

    assert "Status 0," in computer.install({"OFFLINE": "1"}, remove=True)
    assert computer.calls[2:] == ["clozelab launcher --remove", "new uv tool uninstall clozelab"]


def test_an_old_uv_is_left_alone_and_a_new_one_is_fetched_once(computer):
    computer.write("path/uv", UV.format(flag="", age="old"))
    said = computer.install({"OFFLINE": "1"}, {"OFFLINE": ""}, {"OFFLINE": "1"})
    assert [line[7] for line in said.splitlines() if line.startswith("Status")] == ["2", "0", "0"], said
    assert said.count("uv could not be downloaded") == 1
    assert [call.split()[0] for call in computer.calls] == ["new", "clozelab"] * 2
    assert (computer.home / ".local/share/clozelab-uv/uv").is_file()
    assert not (computer.home / ".local/bin/uv").exists()


def test_the_build_has_kernels_for_the_card_and_runs_on_its_driver(computer):
    asked = "--query-gpu=compute_cap,driver_version --format=csv,noheader"
    computer.write("path/nvidia-smi", f'[ "$*" = "{asked}" ] && printf "$CARDS\\n"')
    said = computer.install(
        *({"CARDS": cards} for cards, _ in CARDS), {"UV_TORCH_BACKEND": "cu132"}, {"CLOZELAB_TORCH": "t.whl"}
    )
    assert computer.builds == [*(build for _, build in CARDS), "cu132", "t.whl"]
    assert said.count("update the driver") == computer.builds.count("cpu")


def test_the_builds_for_arm_begin_with_ampere(tmp_path):
    computer = Computer(tmp_path, "install.sh")
    computer.write("path/nvidia-smi", 'echo "$CARDS"')
    computer.install({"MACHINE": "aarch64", "CARDS": "7.5, 580.95"}, {"CARDS": "9.0, 580.95"})
    assert computer.builds == ["cpu", "cu130"]


def test_a_missing_library_is_named_and_a_failure_of_uv_stops_it(computer):
    said = computer.install({"LACKS": "Install the runtime."}, {"FAILS": "7"})
    assert said.count("Install the runtime.") == 1
    assert "Status 7," in said
    assert computer.calls.count("clozelab launcher") == 1
    assert computer.script.suffix == ".sh" or "Status 1," in said


def test_windows_powershell_can_read_its_script():
    """Version 5.1 reads a file in the system's code page, lacks these operators, and stops at `2>`."""
    source = (ROOT / "install.ps1").read_text(encoding="ascii")
    assert not [each for each in ("&&", "||", "??", "?.", " ? ", "2>", "$IsWindows") if each in source]
