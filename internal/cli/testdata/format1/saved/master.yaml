small:
  image: engine
  model: acme/small
  model-prefix: sm
  runner: cluster:lab
  precision: fp8
  framework: vllm
  multinode: false
  scenarios:
    fixed-seq-len:
    - isl: 64
      osl: 8
      search-space:
      - { tp: 2, conc-list: [2, 4] }
