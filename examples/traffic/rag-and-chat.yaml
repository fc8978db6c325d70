# Chat that shares a server with long retrieval prompts, climbing to a peak. It shows whether
# their prefill spoils the chat's latency.
#
#   loadgen run --traffic examples/traffic/rag-and-chat.yaml --url http://127.0.0.1:8000
#
# The numbers are a place to start. `loadgen fit LOG` gives you your own.
classes:
  chat:
    share: 70
    api: chat
    system-len: 1500
    isl: lognormal(median=200, p99=2k, min=48, max=4k)
    osl: normal(mean=300, sd=100, min=16)
    turns: uniform(1, 6)
    think: lognormal(median=5s, p99=1m, max=2m)
    slo: p99_ttft<=2s,p99_tpot<=50ms
  rag:
    share: 30
    api: chat
    system-len: 400
    isl: uniform(4k, 24k) # the retrieved passages, which no two requests share
    osl: 256
    header: ["x-priority: low"]
    slo: p99_ttft<=5s
stages:
  - {name: climb, duration: 2m, rate: 1, to: 5}
  - {name: peak, duration: 5m, rate: 5}
