# Each key is a config: a model on one kind of machine, and the points to measure.
# A point is a parallelism and a concurrency. Its recipe, below
# benchmarks/single_node/srt-slurm-recipes, says how the server starts.

wren-fp8-aurora-sim:
  image: sim
  model: example/wren-20b
  model-prefix: wren
  runner: local
  precision: fp8
  framework: sim
  multinode: false
  srt-recipe-dir: wren/sim
  scenarios:
    fixed-seq-len:
      - isl: 256
        osl: 32
        search-space:
          - { tp: 1, conc-list: [16, 32, 64, 128], srt-recipe: aurora.yaml }
          - { tp: 2, conc-list: [2, 8, 16, 32, 64], srt-recipe: aurora.yaml }

wren-fp8-borealis-sim:
  image: sim
  model: example/wren-20b
  model-prefix: wren
  runner: local
  precision: fp8
  framework: sim
  multinode: false
  srt-recipe-dir: wren/sim
  scenarios:
    fixed-seq-len:
      - isl: 256
        osl: 32
        search-space:
          - { tp: 1, conc-list: [8, 16, 32, 64], srt-recipe: borealis.yaml }
          - { tp: 2, conc-list: [2, 4, 8, 16, 32], srt-recipe: borealis.yaml }
