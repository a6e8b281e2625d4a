"""Parsl runs apps in a pilot job on two nodes, and follows that job's state."""
import os
import shlex
import sys
import time

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.jobs.states import JobState
from parsl.launchers import SimpleLauncher
from parsl.providers import PBSProProvider, TorqueProvider


@parsl.python_app
def node_file():
    import os
    return open(os.environ["PBS_NODEFILE"]).read().split()


if __name__ == "__main__":
    provider = (TorqueProvider if sys.argv[1] == "torque" else PBSProProvider)(
        nodes_per_block=2, account="physics", walltime="00:05:00", launcher=SimpleLauncher(),
        worker_init="export PATH=" + shlex.quote(os.environ["PATH"]),
    )
    executor = HighThroughputExecutor(provider=provider, address="127.0.0.1", max_workers_per_node=1, encrypted=False)
    with parsl.load(parsl.Config(executors=[executor], usage_tracking=0, strategy_period=1)):
        assert len(node_file().result(timeout=80)) == 2
        jobs = list(provider.resources)
        assert [status.state for status in provider.status(jobs)] == [JobState.RUNNING]
    while not provider.status(jobs)[0].terminal:
        time.sleep(0.1)
    print("all is well")
