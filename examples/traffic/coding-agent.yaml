# Coding agents: a long system prompt, then many quick turns that each add a tool's output. Nearly
# all of the input repeats, so the prefix cache decides the result. Give it a context of 128k.
# vLLM needs --enable-auto-tool-choice and a --tool-call-parser, or else drop the tools.
#
#   loadgen run --traffic examples/traffic/coding-agent.yaml --url http://127.0.0.1:8000
#
# The numbers are a place to start. `loadgen fit LOG` gives you your own.
classes:
  agent:
    share: 80
    api: chat
    tools: coding-tools.json # a call is answered with a result of the next isl
    system-len: 12k # instructions and the repository's notes
    prefixes: 8     # repositories
    isl: lognormal(median=600, p99=12k, min=48, max=16k)
    osl: lognormal(median=150, p99=2k, max=4k)
    turns: lognormal(median=12, p99=60, max=60)
    think: lognormal(median=1s, p99=30s, max=1m) # the tool runs
    slo: p90_ttft<=3s,p99_tpot<=40ms
  title: # a small call that names each task
    share: 20
    api: chat
    isl: uniform(200, 800)
    osl: uniform(8, 24)
stages: # A concurrency counts agents at work.
  - {name: arrive, duration: 2m, concurrency: 1, to: 32}
  - {name: work, duration: 10m, concurrency: 32}
