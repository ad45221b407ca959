#!/usr/bin/env python3
"""Hold `quern convert` and `quern perplexity` at F16 against Hugging Face transformers at F32.

It checks a real model, and small random models of every family that borrow its tokenizer.
"""

import argparse
import shlex
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import numpy.typing as npt
import torch
import transformers
from huggingface_hub import snapshot_download

CONTEXT = 384  # longer than one span of keys
# F16 keys and values round by 2^-11, which moves a logit of 20 by up to 0.01: a divergence of 0.01^2 / 2.
LOGIT_ROUNDING = 0.01
MEAN_DIVERGENCE_LIMIT = 5e-5
TEXT = Path(__file__).resolve().parent.parent / "docs/architecture.md"

SMALL = {
    "hidden_size": 96,
    "intermediate_size": 160,
    "num_hidden_layers": 3,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "initializer_range": 0.15,
}
STRETCHED = {"rope_theta": 1e4, "factor": 4.0, "original_max_position_embeddings": 128}
WINDOWED = {"head_dim": 32, "sliding_window": 50}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
GEMMA_4 = WINDOWED | {
    "global_head_dim": 64,
    "hidden_size_per_layer_input": 0,
    "layer_types": ["sliding_attention", "sliding_attention", "full_attention"],
    "final_logit_softcapping": 10.0,
}
QWEN_35 = {
    "head_dim": 32,
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]},
}
RANDOM_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "llama-2": ("llama", {"num_key_value_heads": 6}),
    "llama-linear": ("llama", {"rope_parameters": {"rope_type": "linear", "rope_theta": 1e4, "factor": 2.0}}),
    "llama-3": (
        "llama",
        {"rope_parameters": {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **STRETCHED}},
    ),
    "mistral": ("mistral", {"sliding_window": None}),
    "qwen2": ("qwen2", {"tie_word_embeddings": True}),
    "qwen3": ("qwen3", {"head_dim": 32}),
    "qwen3-yarn": ("qwen3", {"head_dim": 32, "rope_parameters": {"rope_type": "yarn", **STRETCHED}}),
    "mixtral": ("mixtral", {"num_local_experts": 4}),
    "qwen3-moe": ("qwen3_moe", EXPERTS | {"norm_topk_prob": True}),
    "qwen3.5": ("qwen3_5_text", QWEN_35),
    "qwen3.5-moe": ("qwen3_5_moe_text", QWEN_35 | EXPERTS | {"shared_expert_intermediate_size": 32}),
    "gemma2": ("gemma2", WINDOWED | {"query_pre_attn_scalar": 24, "attn_logit_softcapping": 5.0}),
    "gemma3": (
        "gemma3_text",
        WINDOWED
        | {
            "query_pre_attn_scalar": 32,
            "sliding_window_pattern": 2,
            "rope_scaling": {"rope_type": "linear", "factor": 8.0},
        },
    ),
    "gemma4": ("gemma4_text", GEMMA_4 | {"attention_k_eq_v": True, "num_global_key_value_heads": 1}),
    "gemma4-unified": ("gemma4_unified_text", GEMMA_4),
    "gemma4-shared-cache": (
        "gemma4_text",
        GEMMA_4
        | {
            "num_hidden_layers": 4,
            "layer_types": ["sliding_attention", "full_attention"] * 2,
            "num_kv_shared_layers": 2,
            "use_double_wide_mlp": True,
            "hidden_size_per_layer_input": 32,
        },
    ),
    "gemma4-moe": (
        "gemma4_text",
        GEMMA_4 | {"enable_moe_block": True, "num_experts": 4, "top_k_experts": 2, "moe_intermediate_size": 64},
    ),
    "gpt-oss": (
        "gpt_oss",
        WINDOWED
        | {
            "num_local_experts": 4,
            "num_experts_per_tok": 2,
            "rope_parameters": {"rope_type": "yarn", "truncate": False, **STRETCHED},
        },
    ),
    "lfm2": ("lfm2", {"layer_types": ["conv", "full_attention", "conv"], "block_multiple_of": 32}),
}


def save_random_model(folder: Path, family: str, settings: dict[str, Any], real: Path) -> None:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(real)
    special = {"vocab_size": len(tokenizer), "bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    if family == "gemma4_text":
        special["vocab_size_per_layer_input"] = len(tokenizer)
    torch.manual_seed(0)
    model_class: Any = transformers.AutoModelForCausalLM
    model = model_class.from_config(transformers.AutoConfig.for_model(family, **SMALL | settings | special))
    for name, weights in model.state_dict().items():
        # Norms, biases and scales start out as ones and zeros, which would hide mistakes.
        if weights.dim() == 1 or name.endswith("bias"):
            weights.add_(0.3 * torch.randn_like(weights))
    model.half().save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def quern_log_probabilities(quern: list[str], folder: Path, scratch: Path) -> tuple[list[int], npt.NDArray[np.float64]]:
    """A chunk's tokens, and the distributions that follow those of its second half."""
    model, saved = scratch / "model.gguf", scratch / "base.kld"
    subprocess.run([quern[0], "convert", folder, "-o", model, "--type", "F16"], check=True, capture_output=True)
    flags = ["-f", str(TEXT), "-c", str(CONTEXT), "--chunks", "1", "--kl-divergence-base", str(saved)]
    subprocess.run(
        [quern[0], "perplexity", *quern[1:], "-m", str(model), *flags], check=True, stdout=subprocess.DEVNULL
    )
    data = saved.read_bytes()
    (size,) = struct.unpack_from("<i", data, 12)
    tokens = np.frombuffer(data, "<i4", CONTEXT, 20)
    row = np.dtype([("step", "<f4"), ("floor", "<f4"), ("steps", "<u2", size + size % 2)])
    rows = np.frombuffer(data, row, offset=20 + tokens.nbytes)
    return tokens.tolist(), rows["steps"][:, :size] * rows["step"][:, None].astype(float) + rows["floor"][:, None]


class Routing:
    """Stands in for torch.topk. Where a token's last expert and the next are within rounding, either choice is right,
    and the results differ by far more than rounding. It notes those ties, and settles some of them the other way."""

    def __init__(self, flipped: frozenset[tuple[int, int]]) -> None:
        self.flipped = flipped
        self.ties: dict[tuple[int, int], float] = {}  # the gap, for each call and row
        self.calls = 0

    def __call__(self, scores: torch.Tensor, k: int, dim: int = -1) -> tuple[torch.Tensor, torch.Tensor]:
        values, experts = scores.sort(dim=dim, descending=True)
        logits = values.log() if values.min() >= 0 else values
        gaps = logits[:, k - 1] - logits[:, k]
        for row in torch.nonzero(gaps < LOGIT_ROUNDING).flatten().tolist():
            self.ties[self.calls, row] = float(gaps[row])
            if (self.calls, row) in self.flipped:
                values[row, k - 1], experts[row, k - 1] = values[row, k], experts[row, k]
        self.calls += 1
        return values[:, :k].clone(), experts[:, :k].clone()


def check(name: str, quern: list[str], folder: Path, scratch: Path) -> bool:
    tokens, ours = quern_log_probabilities(quern, folder, scratch)
    # Only the eager attention has soft caps.
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")

    def compare(routing: Routing) -> tuple[float, float]:
        with torch.no_grad(), mock.patch("torch.topk", routing):
            theirs = model(torch.tensor([tokens])).logits[0, CONTEXT // 2 : -1].double().log_softmax(-1).numpy()
        # The file holds everything more than 16 below a row's highest as that floor.
        errors = np.maximum(theirs, theirs.max(axis=1, keepdims=True) - 16) - ours
        return float((np.exp(theirs) * errors**2).sum(axis=1).mean() / 2), float(abs(errors).max())

    routing = Routing(frozenset())
    divergence, worst = compare(routing)
    while divergence > MEAN_DIVERGENCE_LIMIT:
        others = (Routing(routing.flipped | {tie}) for tie in sorted(routing.ties, key=routing.ties.__getitem__))
        trials = ((other, compare(other)) for other in others)
        if (better := next((trial for trial in trials if trial[1][0] < 0.9 * divergence), None)) is None:
            break
        routing, (divergence, worst) = better
    passed = divergence <= MEAN_DIVERGENCE_LIMIT
    flips = (
        f", with {len(routing.flipped)} of {len(routing.ties)} ties settled the other way" if routing.flipped else ""
    )
    print(f"{'ok  ' if passed else 'FAIL'} {name:36} divergence {divergence:.1e}, worst error {worst:.1e}{flips}")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("quern", type=shlex.split, help="the program, and any flags for `perplexity`, as one string")
    parser.add_argument("model", help="the real model's name on the hub; its tokenizer must add no BOS")
    args = parser.parse_args()
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call, unused-ignore]
    real = Path(snapshot_download(args.model, allow_patterns=["*.json", "*.jinja", "model*.safetensors"]))
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        results = [check(args.model, args.quern, real, scratch)]
        for name, (family, settings) in RANDOM_MODELS.items():
            save_random_model(scratch / name, family, settings, real)
            results.append(check(name, args.quern, scratch / name, scratch))
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
