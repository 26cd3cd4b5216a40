schema: 2
name: wren-aurora-agentic
engine: sim
roles:
  agg:
    gpus: 2
    args: { chip: aurora, parameters: 20, tensor-parallel-size: 2 }
benchmark:
  env:
    # Without these three, a point replays InferenceX's data set for an hour.
    WEKA_LOADER_OVERRIDE: builtin
    DURATION: "1.5"
    AIPERF_WARMUP_REQUESTS_PER_LANE: "0"
