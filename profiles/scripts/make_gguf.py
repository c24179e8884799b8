"""Writes a small f16 model for llama.cpp.

make_gguf.py tiny OUT.gguf [--seed N]       random weights, 1 MB, offline; needs gguf and numpy
make_gguf.py smol OUT.gguf [--source DIR]   SmolLM2-135M-Instruct, 271 MB; also needs safetensors,
                                            and huggingface_hub unless DIR holds the model's files
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

SMOL_REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOL_SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json")
SMOL_WEIGHTS = "model.safetensors"
TINY_CONFIG: dict[str, Any] = {
    # Widths are multiples of 256, or llama-quantize falls back from the K-quants.
    "hidden_size": 256,
    "intermediate_size": 256,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10000.0,
}


@contextmanager
def llama_file(path: Path, name: str, config: Mapping[str, Any]) -> Iterator[gguf.GGUFWriter]:
    """A writer that has the model's shape. The file is written once the block has added the rest."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name(name)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(float(config["rope_theta"]))
    yield writer
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_weights(writer: gguf.GGUFWriter, name: str, weights: NDArray[Any]) -> None:
    """Norm vectors stay f32; matrices are stored as f16."""
    writer.add_tensor(name, weights.astype(np.float32 if weights.ndim == 1 else np.float16))


def write_tiny(path: Path, seed: int) -> None:
    kind = gguf.TokenType
    words = ["\u2581", *map(chr, range(33, 127))]  # space, then printable ASCII
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *words]
    with llama_file(path, "tiny-random", TINY_CONFIG) as writer:
        writer.add_tokenizer_model("llama")
        writer.add_token_list(tokens)
        writer.add_token_types(
            [kind.UNKNOWN] + [kind.CONTROL] * 2 + [kind.BYTE] * 256 + [kind.NORMAL] * len(words)
        )
        writer.add_token_scores([0.0] * len(tokens))
        writer.add_unk_token_id(0)
        writer.add_bos_token_id(1)
        writer.add_eos_token_id(2)
        for name, weights in random_weights(seed, len(tokens), len(words)):
            add_weights(writer, f"{name}.weight", weights)


def random_weights(seed: int, tokens: int, printable: int) -> Iterator[tuple[str, NDArray[Any]]]:
    random = np.random.default_rng(seed)
    width, inner = TINY_CONFIG["hidden_size"], TINY_CONFIG["intermediate_size"]
    kv_width = width * TINY_CONFIG["num_key_value_heads"] // TINY_CONFIG["num_attention_heads"]
    embedding, head = random.normal(0, 0.02, (2, tokens, width))
    # Channel 0 is a bias toward printable tokens, without which the model writes invalid UTF-8.
    embedding[:, 0] = 1.0
    head[:, 0] = 0.0
    head[:-printable, 0] = -4.0
    yield "token_embd", embedding
    yield "output_norm", np.ones(width)
    yield "output", head
    shapes = {
        "attn_q": (width, width),
        "attn_k": (kv_width, width),
        "attn_v": (kv_width, width),
        "attn_output": (width, width),
        "ffn_gate": (inner, width),
        "ffn_up": (inner, width),
        "ffn_down": (width, inner),
    }
    for layer in range(TINY_CONFIG["num_hidden_layers"]):
        for name in ("attn_norm", "ffn_norm"):
            yield f"blk.{layer}.{name}", np.ones(width)
        for name, shape in shapes.items():
            yield f"blk.{layer}.{name}", random.normal(0, 0.02, shape)


def smol_file(name: str, source: Path | None) -> bytes:
    if source:
        return (source / name).read_bytes()
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(SMOL_REPO, name)).read_bytes()
    except Exception as error:  # The hub passes on the errors of whichever HTTP library it uses.
        raise SystemExit(
            f"cannot download {name} of {SMOL_REPO}: {error}\nThe model 'tiny' needs no network."
        ) from None


def write_smol(path: Path, source: Path | None) -> None:
    config, tokenizer, tokenizer_config = (json.loads(smol_file(name, source)) for name in SMOL_SETTINGS)
    kind = gguf.TokenType
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    with llama_file(path, SMOL_REPO.partition("/")[2], config) as writer:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre("smollm")
        writer.add_token_list(tokens)
        writer.add_token_types([kind.CONTROL if token in special else kind.NORMAL for token in tokens])
        writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
        writer.add_bos_token_id(config["bos_token_id"])
        writer.add_eos_token_id(config["eos_token_id"])
        writer.add_add_bos_token(False)
        writer.add_chat_template(tokenizer_config["chat_template"])
        for name, weights in converted_weights(smol_file(SMOL_WEIGHTS, source), config):
            add_weights(writer, name, weights)


def converted_weights(data: bytes, config: Mapping[str, Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    """A safetensors file's tensors, named and laid out as llama.cpp expects."""
    import safetensors

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    deserialize: Callable[[bytes], list[tuple[str, Any]]] = safetensors.deserialize
    for name, tensor in sorted(deserialize(data)):
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        if gguf_name is None or tensor["dtype"] != "BF16":
            raise SystemExit(f"{name} ({tensor['dtype']}) is not a BF16 tensor of a Llama model")
        # numpy has no bfloat16, which is the top 16 bits of a float32.
        bits = np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16
        weights = bits.view(np.float32).reshape(tensor["shape"])
        if "q_proj" in name or "k_proj" in name:
            # Each head's rows go from rotary halves (a0 a1 b0 b1) to pairs (a0 b0 a1 b1).
            heads = config["num_attention_heads" if "q_proj" in name else "num_key_value_heads"]
            weights = weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        yield gguf_name, weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", choices=("tiny", "smol"))
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="tiny: the seed of the weights")
    parser.add_argument("--source", type=Path, help="smol: a folder that holds the model's files")
    args = parser.parse_args()
    try:
        args.out.parent.mkdir(parents=True, exist_ok=True)
        if args.model == "tiny":
            write_tiny(args.out, args.seed)
        else:
            write_smol(args.out, args.source)
    except OSError as error:
        raise SystemExit(str(error)) from None
    print(f"{args.out}: {args.out.stat().st_size} bytes")


if __name__ == "__main__":
    main()
