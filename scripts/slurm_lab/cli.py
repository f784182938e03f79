import argparse
import signal
from collections.abc import Mapping

from lab_base.daemons import until_interrupted

from .config import NODES
from .lab import Lab

ACCOUNTS = ("alder", "birch")


def main() -> int:
    parser = argparse.ArgumentParser(description="Run a throwaway Slurm cluster with fake GPUs until interrupted.")
    parser.add_argument("gres", nargs="*", help=f"One for each node. Default: {' '.join(NODES.values())}.")
    nodes = {f"n{number}": gres for number, gres in enumerate(parser.parse_args().gres, 1)}
    return until_interrupted(lambda: _run(nodes or NODES))


def _run(nodes: Mapping[str, str]) -> None:
    with Lab(nodes) as lab:
        name = lab.user.pw_name
        lab.run("sacctmgr", "--immediate", "add", "account", ",".join(ACCOUNTS))
        lab.run("sacctmgr", "--immediate", "add", "user", name, f"Account={','.join(ACCOUNTS)}")
        print(f"export SLURM_CONF={lab.conf}")
        print(f"Listening on {', '.join(sorted(lab.listeners()))}.")
        print(f"slurmrestd is at {lab.rest_url}, with a token in {lab.token_file}.")
        print(f"Submit as {name}, from {lab.work}, to the accounts {' and '.join(ACCOUNTS)}.")
        print("Ctrl-C stops the lab and removes its folder.", flush=True)
        signal.pause()
