"""Each way in which a host cannot be used has a message that names the cause."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import clozelab
from app.launch import main
from core.remote import ssh
from core.remote.asking import Asking
from core.remote.entry import disconnect_all
from core.remote.frames import GREETING, build
from core.storage.away import away_of, host_of
from core.storage.hosts import Host, client_id, known_hosts
from core.storage.paths import data_folder
from tests.support.ssh_server import PROGRAM, ROOT, new_key


@pytest.fixture
def refusal(tiny, capsys):
    def said(*more):
        assert main(["tokenize", "--model", str(tiny("bert")), "--host", "gpu", *more, "train"]) == 2
        return capsys.readouterr().err

    return said


def test_an_unknown_host_key_is_not_accepted(gpu, refusal):
    gpu.known_hosts.write_text("")
    assert "The host key of gpu is unknown" in refusal()
    assert (gpu.known_hosts.read_text(), gpu.processes()) == ("", [])


def test_a_changed_host_key_is_never_put_to_the_user(gpu, refusal, monkeypatch):
    monkeypatch.setattr(Asking, "ask", lambda _: pytest.fail("it was asked"))
    gpu.known_hosts.write_text(gpu.known_hosts.read_text().replace(gpu.key, new_key(gpu.folder / "other")))
    assert "The host key of gpu has changed" in refusal()


def test_a_wrong_password_is_named_and_a_cancelled_one_is_never_tried(start_host, refusal, monkeypatch):
    gpu, asked = start_host(settings="PasswordAuthentication yes\nPermitRootLogin no"), []
    gpu.configure("PubkeyAuthentication no\nNumberOfPasswordPrompts 1")
    monkeypatch.setattr(Asking, "ask", lambda question: asked.append(question) or "not the password")
    assert "gpu refused the user name, the password or the key" in refusal()
    assert [(each.kind, "password" in each.text) for each in asked] == [("secret", True)]
    disconnect_all()
    monkeypatch.setattr(Asking, "ask", lambda _: None)
    assert "Signing in to gpu was cancelled" in refusal()
    assert sum(b"Failed password" in line for line in gpu.log) == 1


def test_a_host_that_is_down_is_named(gpu, refusal):
    gpu.line.is_down = True
    assert "gpu cannot be reached" in refusal()


def test_a_missing_program_is_named(gpu, refusal, monkeypatch):
    assert "gpu has no program ~/bin/$(touch x)" in refusal("--host-command", "~/bin/$(touch x)")
    assert not list(gpu.home.rglob("x"))
    broken = gpu.script("broken", "echo 'No module named torch' >&2; exit 1")
    assert "Clozelab did not start on gpu: No module named torch" in refusal("--host-command", f"~/{broken}")
    (gpu.tools / "clozelab").unlink()
    assert "Clozelab is not installed on gpu" in refusal()
    disconnect_all()
    monkeypatch.setenv("CLOZELAB_SSH", "no-such-ssh")
    assert "The command in CLOZELAB_SSH was not found" in refusal()
    disconnect_all()
    monkeypatch.delenv("CLOZELAB_SSH")
    monkeypatch.setenv("PATH", str(gpu.home))
    assert "The program ssh was not found" in refusal()


def test_another_version_is_named(gpu, refusal):
    newer = gpu.script("newer", f"echo {GREETING.decode()}9.9.9+abc; read line")
    assert f"gpu has Clozelab 9.9.9+abc, and this computer has {build()}" in refusal(
        f"--host-command=./{newer}"
    )
    released = gpu.script("released", f"exec {PROGRAM} --an-option-that-it-lacks")
    assert "gpu has an older Clozelab" in refusal(f"--host-command=./{released}")


@pytest.mark.parametrize(
    "blocks", [8, 400]
)  # too few for the model that is sent; for the state that is saved
def test_a_full_quota_is_named(gpu, learner, colours, blocks):
    """A limit on a file's size stands in for it, since only an administrator can set a quota."""
    if blocks > 8:
        clozelab.tokenize(learner, "a", host="gpu"), clozelab.sentence_vectors(learner, ["a"], host="gpu")
    # Python would leave its cached bytecode cut short.
    limited = gpu.script("limited", f'ulimit -f {blocks}; PYTHONDONTWRITEBYTECODE=1 exec {PROGRAM} "$@"')
    given = {"task": "classification", "train": colours, "max_steps": 2, "save_every": 1}
    with pytest.raises(clozelab.ClozelabError, match="Your quota or the disk on gpu is full"):
        clozelab.finetune(learner, host="gpu", host_command=f"./{limited}", **given)
    assert not list(gpu.home.rglob("*.partial"))


@pytest.mark.parametrize("name", ["-oProxyCommand=touch x", "a b", "a;b", "$(id)", "a\nb"])
def test_a_hosts_name_is_never_an_option_or_a_command(name, monkeypatch):
    monkeypatch.setenv("CLOZELAB_SSH", "false")
    with pytest.raises(clozelab.ClozelabError, match="is no name of a computer"):
        clozelab.doctor(host=name)


def test_ssh_is_told_nothing_about_keys_and_opens_no_port(monkeypatch):
    monkeypatch.delenv("CLOZELAB_SSH", raising=False)
    *options, end, host, command = ssh.command_line("gpu", ["sh", "it's; a b"])
    assert (end, host, shlex.split(command)) == ("--", "gpu", ["sh", "it's; a b"])
    assert not [each for each in options if "Key" in each or "Hosts" in each]
    assert "-oClearAllForwardings=yes" in options


def test_setting_up_finds_clozelab_and_keeps_the_settings(gpu, capsys):
    assert main(["set-up-host", "gpu", "--partition", "long", "--time-limit", "30"]) == 0
    assert "checks passed" in capsys.readouterr().out
    assert known_hosts() == (Host("gpu", partition="long", time_limit=30),)
    assert not [
        link for each in gpu.processes() for link in each.net_connections() if link.status == "LISTEN"
    ]


@pytest.mark.acceptance
def test_setting_up_installs_this_version_beside_another(start_host, tiny):
    """With the real install.sh and uv, from whichever package index this computer uses."""
    prefixes = ("UV_", "PIP_", "SSL_", "CLOZELAB_TORCH", "HTTP", "NO_PROXY")
    own = {name: value for name, value in os.environ.items() if name.upper().startswith(prefixes)}
    gpu = start_host(own | {"UV_TORCH_BACKEND": "cpu"}, programs=[Path(sys.executable).with_name("uv")])
    (gpu.tools / "python3.11").symlink_to(Path(sys.executable).resolve())
    (gpu.tools / "clozelab").unlink()
    gpu.script(".local/bin/clozelab", f"echo {GREETING.decode()}0.0.1; read line")
    with pytest.raises(clozelab.ClozelabError, match=r"gpu has Clozelab 0\.0\.1"):
        clozelab.set_up_host("gpu")
    assert clozelab.set_up_host("gpu", update=True).passed
    there = clozelab.fill_mask(tiny("bert"), "a [MASK]", host="gpu")
    assert there.rows == clozelab.fill_mask(tiny("bert"), "a [MASK]").rows
    (server,) = (each for each in gpu.processes() if "--serve" in each.cmdline())
    assert f"{ssh.INSTALLS}/{build()}/" in " ".join(server.cmdline())
    assert not list(gpu.home.glob(f"{ssh.INSTALLS}/*/tool/clozelab/lib/*/site-packages/PySide6"))


def test_format_1_of_the_hosts_and_of_a_runs_mark_opens():
    shutil.copytree(ROOT / "tests/fixtures/hosts-v1", data_folder())
    away = away_of(data_folder())
    assert (away.lacking, client_id()) == (("checkpoints/step-000010/model.safetensors",), "0123456789abcdef")
    assert host_of(away) == Host("ann@cluster", "~/bin/clozelab", 2, True, "long", 1, 240, 5, "--account=nlp")
