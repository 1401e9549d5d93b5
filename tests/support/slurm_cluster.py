"""Debian's Slurm on the loopback address: two nodes, which are both this computer. It is for tests only."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support.ssh_server import free_port, wait_until

PROGRAMS = ["sbatch", "srun", "squeue", "sinfo", "scancel", "scontrol"]
DAEMONS = [shutil.which(each, path="/usr/sbin") for each in ("slurmctld", "slurmd")]


class Cluster:
    """A job in `urgent` pre-empts one in `main`. The node `one` has two make-believe GPUs, in `cards`."""

    def __init__(self):
        self.folder = folder = Path(tempfile.mkdtemp(prefix="slurm-"))
        user, name = getpass.getuser(), socket.gethostname().partition(".")[0]
        node = f"NodeHostname={name} NodeAddr=127.0.0.1 CPUs=8"
        settings = f"""
            ClusterName=test
            SlurmctldHost={name}(127.0.0.1)
            SlurmctldPort={free_port()}
            SlurmUser={user}
            SlurmdUser={user}
            AuthType=auth/none
            CredType=cred/none
            AuthInfo=cred_expire=5
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            MpiDefault=none
            MailProg=/bin/true
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            StateSaveLocation={folder}/state
            SlurmdSpoolDir={folder}/spool-%n
            SlurmctldPidFile={folder}/slurmctld.pid
            SlurmdPidFile={folder}/%n.pid
            SlurmdParameters=config_overrides
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            SchedulerParameters=sched_interval=1,batch_sched_delay=0
            PreemptType=preempt/partition_prio
            PreemptMode=REQUEUE
            ReturnToService=2
            GresTypes=gpu
            NodeName=one {node} Port={free_port()} Gres=gpu:2
            NodeName=two {node} Port={free_port()}
            PartitionName=main Nodes=one,two Default=YES PriorityTier=1
            PartitionName=cards Nodes=one PriorityTier=1
            PartitionName=urgent Nodes=one,two PriorityTier=9
        """
        (folder / "slurm.conf").write_text("\n".join(map(str.strip, settings.splitlines())))
        (folder / "gres.conf").write_text(
            "NodeName=one Name=gpu File=/dev/null\nNodeName=one Name=gpu File=/dev/zero\n"
        )
        self.environment = {"SLURM_CONF": str(folder / "slurm.conf")}
        controller, worker = DAEMONS
        with (folder / "log").open("w") as log:
            self._daemons = [
                subprocess.Popen([*words, "-D"], env=os.environ | self.environment, stdout=log, stderr=log)
                for words in ([controller], [worker, "-N", "one"], [worker, "-N", "two"])
            ]
        wait_until(lambda: set(self.run("sinfo", "-h", "-o", "%T").split()) == {"idle"})

    def run(self, *words):
        environment = os.environ | self.environment
        return subprocess.run(words, env=environment, cwd=self.folder, capture_output=True, text=True).stdout

    def jobs(self, form="%j %T"):
        return self.run("squeue", "-h", "-o", form).splitlines()

    def occupy(self, partition):
        """A job that takes both nodes, until it is cancelled."""
        words = [
            "sbatch",
            "--parsable",
            "-J",
            "other",
            "-p",
            partition,
            "-N2",
            "--exclusive",
            "-o",
            "/dev/null",
        ]
        return self.run(*words, "--wrap", "sleep 600").strip()

    def stop(self):
        self.run("scancel", "--me")
        try:
            wait_until(lambda: not self.jobs())
        finally:
            for each in self._daemons:
                each.terminate()
                each.wait()
            shutil.rmtree(self.folder, ignore_errors=True)
