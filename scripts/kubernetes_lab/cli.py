import argparse
import signal

from lab_base.daemons import until_interrupted

from .lab import Lab
from .programs import find, install

NAMESPACES = ("alder", "birch")


def main() -> int:
    parser = argparse.ArgumentParser(description="Run a throwaway Kubernetes with fake GPU nodes until interrupted.")
    parser.add_argument("--install", action="store_true", help="Only install its programs, with micromamba.")
    parser.add_argument("--nodes", type=int, default=4, help="Each has 8 GPUs. Default: 4.")
    parser.add_argument("--observe", action="store_true", help="Leave out enforce.yaml, the webhook and the watchdog.")
    options = parser.parse_args()
    return until_interrupted(install if options.install else lambda: _run(options.nodes, options.observe))


def _run(node_count: int, observe: bool) -> None:
    with Lab() as lab:
        for number in range(1, node_count + 1):
            lab.nodes.add(f"n{number}", {"nvidia.com/gpu": 8}, {"nvidia.com/gpu.product": "H100"})
        for name in NAMESPACES:
            lab.add_namespace(name, opted_in=True)
        if not observe:
            lab.enforce()
        print(f"Listening on {', '.join(sorted(lab.listeners()))}.")
        print(f"The namespaces {' and '.join(NAMESPACES)} have opted in. Try:")
        print(f"  gpufolio connect lab --kubeconfig {lab.kubeconfig('bridge')}")
        print(f"  {find('kubectl')} --kubeconfig {lab.kubeconfig('admin')} get nodes")
        print("Ctrl-C stops the lab and removes its folder.", flush=True)
        signal.pause()
