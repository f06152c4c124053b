"""The scheduler, the overhead of tasks, or a stalled event loop holds the job back."""

import subprocess
import threading
import time
from collections import Counter

import dask
import dask.array as da
import yaml
from distributed import SchedulerPlugin, WorkerPlugin
from tornado.ioloop import PeriodicCallback

from ..catalogue import Cause, Fix, job
from ..work import simulate, smooth


class Progress(SchedulerPlugin):
    def start(self, scheduler):
        self.scheduler = scheduler

    def transition(self, key, start, finish, *args, **kwargs):
        if finish == "memory":
            self.recount()

    def recount(self):
        self.counts = Counter()
        for task in self.scheduler.tasks.values():
            for line in self.scheduler.transition_log:
                if line[0] == task.key:
                    self.counts[line[2]] += 1


@job(Cause("scheduler-bound"))
def costly_progress_plugin(client):
    client.register_plugin(Progress())
    for _ in range(2):
        client.gather(client.map(simulate, [3] * 150, pure=False))


def status_page(dask_scheduler):
    return yaml.safe_dump({str(key): task.state for key, task in dask_scheduler.tasks.items()})


@job(Cause("scheduler-bound"))
def status_polled_without_rest(client):
    done = threading.Event()

    def poll():
        while not done.is_set():
            client.run_on_scheduler(status_page)

    pollers = [threading.Thread(target=poll) for _ in range(4)]
    for poller in pollers:
        poller.start()
    try:
        da.ones(90 * 50_000, chunks=50_000).map_blocks(smooth, dtype=float).sum().compute()
    finally:
        done.set()
        for poller in pollers:
            poller.join()


@job(Cause("tiny-tasks"), fix=Fix("bigger chunks", {"chunk": 450}))
def small_chunks(client, chunk=50):
    field = da.ones((900, 900), chunks=chunk)
    (field - field.mean(axis=0)).max().compute()


def to_celsius(fahrenheit):
    return (fahrenheit - 32) / 1.8


@job(Cause("tiny-tasks", prefix="to_celsius"))
def task_per_record(client):
    client.gather(client.map(to_celsius, range(1300)))


class HealthCheck(WorkerPlugin):
    def setup(self, worker):
        self.timer = PeriodicCallback(self.probe_mount, 150)
        self.timer.start()

    def teardown(self, worker):
        self.timer.stop()

    def probe_mount(self):
        subprocess.run(["sleep", "0.58"], check=True)


@job(Cause("blocked-loop", function="probe_mount"))
def health_check_on_the_worker(client):
    client.register_plugin(HealthCheck(), name="health")
    da.ones(8 * 200_000, chunks=200_000).map_blocks(smooth, dtype=float).sum().compute()
    client.unregister_worker_plugin("health")


class Lineage(SchedulerPlugin):
    def transition(self, key, start, finish, *args, **kwargs):
        if finish == "memory" and str(key).startswith("stage"):
            self.post_lineage()

    def post_lineage(self):
        time.sleep(0.7)


@job(Cause("blocked-loop", function="post_lineage"))
def upload_on_the_scheduler(client):
    client.register_plugin(Lineage())
    state = 0.3
    for stage in range(4):
        parts = [dask.delayed(simulate)(50, state) for _ in range(8)]
        state = dask.delayed(max)(parts, dask_key_name=f"stage-{stage}")
    state.compute()
