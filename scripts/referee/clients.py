"""How each client is asked for the same work, and where it leaves its figures."""

import json
from pathlib import Path

from measure import Client, Figures


def read_aiperf(folder: Path) -> Figures:
    result = json.loads((folder / "profile_export_aiperf.json").read_text())
    return {
        "mean_ttft_ms": result["time_to_first_token"]["avg"],
        "p99_ttft_ms": result["time_to_first_token"]["p99"],
        "mean_tpot_ms": result["inter_token_latency"]["avg"],
        "output_throughput": result["output_token_throughput"]["avg"],
    }


def read_guidellm(folder: Path) -> Figures:
    metrics = json.loads((folder / "result.json").read_text())["benchmarks"][0]["metrics"]
    return {
        "mean_ttft_ms": metrics["time_to_first_token_ms"]["successful"]["mean"],
        "p99_ttft_ms": metrics["time_to_first_token_ms"]["successful"]["percentiles"]["p99"],
        "mean_tpot_ms": metrics["inter_token_latency_ms"]["successful"]["mean"],
        "output_throughput": metrics["output_tokens_per_second"]["successful"]["mean"],
    }


BENCHMARK_SERVING_FLAGS = """--backend vllm --base-url {url} --model referee --tokenizer {tokenizer}
    --dataset-name random --random-input-len {isl} --random-output-len {osl} --ignore-eos
    --num-prompts {requests} --max-concurrency {concurrency} --disable-tqdm
    --save-result --result-dir {folder} --result-filename result.json"""


def loadgen(program: Path) -> Client:
    flags = """run --url {url} --tokenizer {tokenizer} --isl {isl} --osl {osl}
        --concurrency {concurrency} --requests {requests} --out {folder}/result.json"""
    return Client("loadgen", [str(program), *flags.split()])


def vllm_bench(program: Path) -> Client:
    return Client("vllm-bench", [str(program), *BENCHMARK_SERVING_FLAGS.split()])


def inferencex(script: Path, python: str) -> Client:
    command = [python, str(script), *BENCHMARK_SERVING_FLAGS.split(), "--random-range-ratio", "1"]
    return Client("InferenceX", command)


def aiperf(program: Path) -> Client:
    flags = """profile --url {url} --model referee --tokenizer {tokenizer} --endpoint-type completions --streaming
        --isl {isl} --osl {osl} --concurrency {concurrency} --request-count {requests} --use-server-token-count
        --no-gpu-telemetry --no-server-metrics --ui-type none --artifact-dir {folder}"""
    return Client("aiperf", [str(program), *flags.split()], read_aiperf)


def guidellm(program: Path) -> Client:
    flags = """run --backend kind=openai_http,target={url},model=referee,request_format=/v1/completions
        --tokenizer kind=huggingface_auto,model={tokenizer}
        --data kind=synthetic_text,prompt_tokens={isl},output_tokens={osl}
        --profile kind=concurrent,streams={concurrency} --constraint kind=max_requests,count={requests}
        --output kind=json,path={folder}/result.json --disable-console"""
    return Client("guidellm", [str(program), *flags.split()], read_guidellm)
