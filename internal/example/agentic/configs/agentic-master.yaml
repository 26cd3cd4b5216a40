wren-fp8-aurora-sim-agentic:
  image: sim
  model: example/wren-20b
  model-prefix: wren
  runner: cluster:local
  precision: fp8
  framework: sim
  multinode: false
  srt-recipe-dir: wren/sim
  scenarios:
    agentic-coding:
      - search-space:
          - { tp: 2, kv-offloading: none, conc-list: [2, 8, 16, 28, 44], srt-recipe: agentic.yaml }
