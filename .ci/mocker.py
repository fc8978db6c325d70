"""Dynamo's mocker, made to tell the frontend its context length as the vLLM and SGLang workers do.

Without that, the frontend answers an overflow with "Internal server error".
"""

from typing import Any

from dynamo.common.token_budget import TokenBudget, publish_token_budget
from dynamo.mocker import main as mocker

CONTEXT_LENGTH = 2048
build_plain_config = mocker.build_runtime_config


def build_config(args: Any) -> tuple[int, Any]:
    block_size, config = build_plain_config(args)
    publish_token_budget(config, TokenBudget(CONTEXT_LENGTH, True, True))
    return block_size, config


mocker.build_runtime_config = build_config
mocker.main()
