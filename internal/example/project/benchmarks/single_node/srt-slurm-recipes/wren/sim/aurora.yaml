# A point runs the variant whose parallelism agrees with its own, merged over base.
base:
  schema: 2
  name: wren-aurora
  engine: sim # or vllm, sglang, llama.cpp, command
  roles:
    agg:
      args: # the engine's own flags
        chip: aurora
        parameters: 20
  benchmark:
    # Requests per unit of concurrency, few to keep the example short.
    # For figures that get quoted, remove these two: the defaults are 10 and 2.
    num_prompts_mult: 3
    num_warmup_mult: 1

override_tp1:
  roles:
    agg: { gpus: 1, args: { tensor-parallel-size: 1 } }

override_tp2:
  roles:
    agg: { gpus: 2, args: { tensor-parallel-size: 2 } }
