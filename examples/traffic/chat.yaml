# A chat assistant: one system prompt, short questions, and users who read before they answer.
#
#   loadgen run --traffic examples/traffic/chat.yaml --url http://127.0.0.1:8000
#
# The numbers are a place to start. `loadgen fit LOG` gives you your own.
classes:
  chat:
    api: chat
    system-len: 800
    isl: lognormal(median=100, p99=2k, min=48, max=4k) # each turn's new text
    osl: lognormal(median=200, p99=900, max=2k)
    turns: choice(1:40, 2:20, 3:15, 5:15, 10:10)
    think: lognormal(median=10s, p99=1m, max=2m)
    slo: p99_ttft<=1s,p99_tpot<=50ms
stages: # A rate counts new conversations a second.
  - {name: climb, duration: 1m, rate: 0.5, to: 4}
  - {name: steady, duration: 4m, rate: 4}
