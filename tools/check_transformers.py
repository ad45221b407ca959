#!/usr/bin/env python3
"""Hold `quern convert` and `quern perplexity` at F16 against Hugging Face transformers at F32.

It checks a real model, and small random models of every family that borrow its tokenizer.
"""

import argparse
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
import transformers
from huggingface_hub import snapshot_download

CONTEXT = 384  # longer than one span of keys
# F16 keys and values round by 2^-11, which moves a logit of 20 by up to 0.01: a divergence of 0.01^2 / 2.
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
}


def save_random_model(folder: Path, family: str, settings: dict[str, Any], real: Path) -> None:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(real)
    special = {"vocab_size": len(tokenizer), "bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    torch.manual_seed(0)
    model_class: Any = transformers.AutoModelForCausalLM
    model = model_class.from_config(transformers.AutoConfig.for_model(family, **SMALL | settings | special))
    for parameter in model.parameters():
        if parameter.dim() == 1:  # Norms and biases start out as ones and zeros, which would hide mistakes.
            parameter.data += 0.3 * torch.randn_like(parameter)
    model.half().save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def quern_log_probabilities(quern: str, folder: Path, scratch: Path) -> tuple[list[int], npt.NDArray[np.float64]]:
    """A chunk's tokens, and the distributions that follow those of its second half."""
    model, saved = scratch / "model.gguf", scratch / "base.kld"
    subprocess.run([quern, "convert", folder, "-o", model, "--type", "F16"], check=True, capture_output=True)
    flags = ["-f", str(TEXT), "-c", str(CONTEXT), "--chunks", "1", "--kl-divergence-base", str(saved)]
    subprocess.run([quern, "perplexity", "-m", str(model), *flags], check=True, stdout=subprocess.DEVNULL)
    data = saved.read_bytes()
    (size,) = struct.unpack_from("<i", data, 12)
    tokens = np.frombuffer(data, "<i4", CONTEXT, 20)
    row = np.dtype([("step", "<f4"), ("floor", "<f4"), ("steps", "<u2", size + size % 2)])
    rows = np.frombuffer(data, row, offset=20 + tokens.nbytes)
    return tokens.tolist(), rows["steps"][:, :size] * rows["step"][:, None].astype(float) + rows["floor"][:, None]


def check(name: str, quern: str, folder: Path, scratch: Path) -> bool:
    tokens, ours = quern_log_probabilities(quern, folder, scratch)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        theirs = model(torch.tensor([tokens])).logits[0, CONTEXT // 2 : -1].double().log_softmax(-1).numpy()
    # The file holds everything more than 16 below a row's highest as that floor.
    errors = np.maximum(theirs, theirs.max(axis=1, keepdims=True) - 16) - ours
    weights = np.exp(theirs)
    divergence = float((weights * errors**2).sum(axis=1).mean() / 2)
    passed = divergence <= MEAN_DIVERGENCE_LIMIT
    print(f"{'ok  ' if passed else 'FAIL'} {name:36} divergence {divergence:.1e}, worst error {abs(errors).max():.1e}")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("quern")
    parser.add_argument("model", help="the real model's name on the hub; its tokenizer must add no BOS")
    args = parser.parse_args()
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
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
