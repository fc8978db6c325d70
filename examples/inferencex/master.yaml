# A master config in InferenceX's format, small enough to sweep on the simulator.
# The model, the image and the runner are made up.
demo-fp8-vllm:
  image: example/engine:1.0
  model: demo
  model-prefix: demo
  runner: lab
  precision: fp8
  framework: vllm
  multinode: false
  scenarios:
    fixed-seq-len:
      - isl: 1024
        osl: 1024
        search-space:
          - {tp: 2, conc-start: 4, conc-end: 8}
          - {tp: 4, conc-list: [8]}
