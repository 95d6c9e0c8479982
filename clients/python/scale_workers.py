#!/usr/bin/env python3
"""Run a workflow, with as many workers on as it has tasks that are ready or running.

The workflow is a JSON object of tasks. In a command, {node} stands for the worker's name:

    {"split": {"run": ["ssh", "{node}", "./split"]},
     "align": {"run": ["ssh", "{node}", "./align"], "after": ["split"]}}
"""

from __future__ import annotations

import argparse
import graphlib
import json
import signal
import subprocess
import sys
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from http import HTTPStatus
from pathlib import Path
from typing import Any

import napctl

# Leases are short and renewed, so that the workers go off soon after this program is killed.
TERM = 600
PAUSE = 5


class Workers:
    """Leases on nodes of a pool, one for each, so that each can be given back alone."""

    def __init__(self, client: napctl.Client, pool: str) -> None:
        self.client = client
        self.pool = pool
        self.leases: list[napctl.Lease] = []
        self.idle: list[napctl.Lease] = []
        self.unfit: set[str] = set()

    def scale(self, wanted: int) -> None:
        """Come as near to that many as others' leases and our running tasks allow."""
        before = len(self.leases)
        while len(self.leases) > wanted and self.idle:
            lease = self.idle.pop()
            lease.release()
            self.leases.remove(lease)
        for lease in self.leases:
            if lease.until.timestamp() - time.time() < TERM / 2:
                lease.extend(TERM)
        if len(self.leases) < wanted:
            self._grow(wanted)
        if len(self.leases) != before:
            print(f"workers: {len(self.leases)}", flush=True)

    def discard(self, lease: napctl.Lease) -> None:
        """Give back a worker that did not come up, and never ask for it again."""
        lease.release()
        self.leases.remove(lease)
        self.unfit.update(lease.nodes)

    def _grow(self, wanted: int) -> None:
        nodes = [node for name, node in self.client.get_info(self.pool).items() if name not in self.unfit]
        if not nodes:
            raise napctl.NotReady("no node of the pool comes up")
        free = [n for n in nodes if not (n["leases"] or n["degraded"] or "hold" in n or n["power"] == "unknown")]
        refusals = []
        # A node that is on already costs no boot.
        for node in sorted(free, key=lambda node: node["power"] != "on"):
            if len(self.leases) == wanted:
                return
            try:
                lease = self.client.request(node["name"], seconds=TERM, reason="workflow")
            except napctl.Refused as refusal:
                if refusal.status != HTTPStatus.CONFLICT:
                    raise
                refusals.append(refusal)
            else:
                self.leases.append(lease)
                self.idle.append(lease)
        if not self.leases:
            print(f"waiting: {refusals[0] if refusals else 'no node of the pool is free'}", file=sys.stderr)


def run_task(command: list[str], lease: napctl.Lease) -> None:
    node = lease.wait().nodes[0]
    subprocess.run([word.replace("{node}", node) for word in command], check=True)


def run_workflow(tasks: dict[str, Any], workers: Workers, most: int) -> bool:
    """Run every task that no failed task comes before, and tell whether none failed."""
    order = graphlib.TopologicalSorter({name: task.get("after", []) for name, task in tasks.items()})
    order.prepare()
    ready = list(order.get_ready())
    running: dict[Future[None], tuple[str, napctl.Lease]] = {}
    with ThreadPoolExecutor(most) as threads:
        try:
            while ready or running:
                workers.scale(min(most, len(ready) + len(running)))
                while ready and workers.idle:
                    name, lease = ready.pop(0), workers.idle.pop()
                    running[threads.submit(run_task, tasks[name]["run"], lease)] = name, lease
                if not running:
                    time.sleep(PAUSE)
                for future in wait(running, PAUSE, FIRST_COMPLETED).done:
                    name, lease = running.pop(future)
                    error = future.exception()
                    if isinstance(error, napctl.NotReady):
                        print(f"{name} needs another worker: {error}", file=sys.stderr)
                        workers.discard(lease)
                        ready.append(name)
                        continue
                    workers.idle.append(lease)
                    if error:
                        print(f"{name} failed: {error}", file=sys.stderr)
                    else:
                        print(f"{name} is done", flush=True)
                        order.done(name)
                ready += order.get_ready()
        finally:
            # If this is an interruption, a task under way keeps its worker until it ends.
            wait(running)
            workers.idle = list(workers.leases)
            workers.scale(0)
    return not order.is_active()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workflow", type=Path)
    parser.add_argument("pool", help="the host list to take workers from")
    parser.add_argument("--most", type=int, default=64, help="the most workers at once")
    parser.add_argument("--address", help="the daemon's directory, socket or URL")
    parser.add_argument("--token-file", type=Path, help="a file that holds only the token")
    parser.add_argument("--cafile", type=Path, help="the certificates to trust")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        tasks = json.loads(args.workflow.read_text())
        if unknown := {name for task in tasks.values() for name in task.get("after", [])} - set(tasks):
            parser.error(f"no such task: {', '.join(sorted(unknown))}")
        token = args.token_file.read_text() if args.token_file else None
        client = napctl.Client(args.address, token=token, cafile=args.cafile)
        return 0 if run_workflow(tasks, Workers(client, args.pool), args.most) else 1
    except (napctl.Error, OSError, ValueError) as error:
        print(error, file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
