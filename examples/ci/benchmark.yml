# A GitHub Actions workflow that fails a pull request if it makes the server slower.
# Copy it to .github/workflows/ in the repository that holds your serve.sh, a script that
# starts the server on $PORT. The runner needs the GPUs, and loadgen on its PATH.
name: benchmark

on:
  pull_request:
    paths: [serve.sh]

permissions:
  contents: read

jobs:
  compare:
    # serve.sh comes from the pull request, so a fork's must not run on your machine.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, gpu]
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: old
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: new
          persist-credentials: false

      # Each round restarts both servers, so the repeats show the noise of a restart, and a
      # machine that drifts does so for both sides alike.
      - name: Measure both, in turns
        run: |
          rm -rf results
          for round in 1 2 3; do
            for side in old new; do
              loadgen sweep --concurrency 4..64 --shapes 1k1k,8k1k --seed "$round" \
                --serve "$side/serve.sh" --reuse-server --out-dir "results/$side/$round"
            done
          done

      - name: Compare
        run: loadgen compare results/old results/new --format markdown >> "$GITHUB_STEP_SUMMARY"

      - name: Draw both
        if: ${{ !cancelled() }}
        run: loadgen report results/old results/new --out results/report.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: benchmark
          path: results
