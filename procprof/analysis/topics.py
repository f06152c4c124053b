"""The parts of Dask that can be asked for by name, whatever a release calls their functions."""

# Each entry is a glob for the module, and globs for the names without their classes.
TOPICS: dict[str, dict[str, str]] = {
    "transitions": {
        "distributed.scheduler": "transitions _transitions transition _transition",
        "distributed.worker_state_machine": "_transitions _transition",
        "distributed.worker": "transitions transition _transitions _transition",
    },
    "comms": {
        "distributed.comm.*": "read write to_frames from_frames _to_frames _from_frames",
        "distributed.batched": "send _background_send",
        "tornado.iostream": "_handle_events",
    },
    "serialization": {
        "distributed.protocol.core": "dumps loads",
        "distributed.protocol.pickle": "dumps loads",
        "distributed.protocol.serialize": "serialize* deserialize* nested_deserialize merge_and_*",
        "distributed.protocol.compression": "maybe_compress decompress",
    },
    "update-graph": {
        "distributed.scheduler": "update_graph* _create_taskstate_from_graph _materialize_graph",
        "distributed.client": "_graph_to_futures",
        "dask.order": "order",
    },
    "stealing": {
        "distributed.stealing": "[a-z_]*",
        "distributed.worker_state_machine": "_handle_steal_request",
    },
    "tasks": {
        "distributed.worker": "apply_function* _run_task* _run_actor*",
        "dask.local": "execute_task",
    },
    "spill": {
        "zict.buffer": "fast_to_slow slow_to_fast",
        "distributed.spill": "evict",
        "distributed.worker_memory": "_spill",
    },
    "shuffle": {
        "distributed.shuffle.*": "[a-z_]*",
        "dask.dataframe.shuffle": "shuffle_group* partitioning_index set_partitions_pre collect",
        "dask*._shuffle": "_shuffle_group operation",
    },
}

# The order in which time is given to topics where one runs under another.
INNERMOST_FIRST = (
    *("serialization", "spill", "stealing", "transitions"),
    *("update-graph", "comms", "shuffle", "tasks"),
)
