# The plain path's load, cut into classes and stages. Flags give the lengths.
classes:
  a: {share: 1}
  b: {share: 2}
  c: {share: 3}
  d: {share: 4}
  e: {share: 5}
  f: {share: 6}
  g: {share: 7}
  h: {share: 8}
stages:
  - {duration: 2s, concurrency: 1024}
  - {duration: 2s, concurrency: 1024}
  - {duration: 1s, concurrency: 1024}
  - {duration: 1m, concurrency: 1024}
