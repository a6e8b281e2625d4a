"""Three dask-jobqueue workers, each a job, count words."""
import glob
import os
import sys

from dask_jobqueue import PBSCluster
from distributed import Client

if __name__ == "__main__":
    torque = sys.argv[1] == "torque"
    cluster = PBSCluster(
        cores=2, processes=1, nanny=False, memory="1GB", walltime="00:05:00", account="physics", log_directory="logs",
        resource_spec="nodes=1:ppn=2" if torque else None,
        scheduler_options={"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--no-dashboard"], job_directives_skip=["-e "], job_extra_directives=["-j oe"],
    )
    with cluster, Client(cluster) as client:
        cluster.scale(jobs=3)
        client.wait_for_workers(3, timeout=80)
        assert client.gather(client.map(lambda line: len(line.split()), ["a", "a b", "a b c"])) == [1, 2, 3]
        assert set(client.run(lambda: os.environ["NCPUS"]).values()) == {"2"}
    assert len(glob.glob("logs/dask-worker.o*" if torque else "logs/*.head.OU")) == 3, os.listdir("logs")
    print("all is well")
