"""Writes a llama model of 3 MB with seeded random weights: make_model.py FILE [float32]."""

import sys

import gguf
import numpy

WIDTH, HIDDEN, HEADS, LAYERS = 256, 512, 4, 2


def add_vocabulary(writer: gguf.GGUFWriter) -> int:
    """Adds the tokens, and returns how many there are."""
    tokens = [("<unk>", gguf.TokenType.UNKNOWN)]
    tokens += [(mark, gguf.TokenType.CONTROL) for mark in ("<s>", "</s>")]
    tokens += [(f"<0x{byte:02X}>", gguf.TokenType.BYTE) for byte in range(256)]
    tokens += [(letter, gguf.TokenType.NORMAL) for letter in "▁abcdefghijklmnopqrstuvwxyz"]
    writer.add_tokenizer_model("llama")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_scores([0.0] * len(tokens))
    return len(tokens)


def main(path: str, precision: str = "float16") -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(128)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(HEADS)
    writer.add_rope_dimension_count(WIDTH // HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    words = add_vocabulary(writer)

    matrices = {"token_embd": (words, WIDTH), "output": (words, WIDTH)}
    norms = ["output_norm"]
    for block in (f"blk.{layer}" for layer in range(LAYERS)):
        matrices |= {f"{block}.attn_{part}": (WIDTH, WIDTH) for part in ("q", "k", "v", "output")}
        matrices |= {f"{block}.ffn_{part}": (HIDDEN, WIDTH) for part in ("gate", "up")}
        matrices[f"{block}.ffn_down"] = (WIDTH, HIDDEN)
        norms += [f"{block}.attn_norm", f"{block}.ffn_norm"]
    random = numpy.random.default_rng(1)
    for name, shape in matrices.items():
        writer.add_tensor(f"{name}.weight", random.normal(0, 0.05, shape).astype(precision))
    for name in norms:
        writer.add_tensor(f"{name}.weight", numpy.ones(WIDTH, numpy.float32))

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
