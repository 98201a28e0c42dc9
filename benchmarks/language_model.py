"""Compare a language model with its own nucleus-filtered output, exactly and by fingerprint.

Usage: python -m benchmarks.language_model TEXT_FILE...

It needs the packages torch and transformers, and downloads the model from Hugging Face.
"""

from pathlib import Path

import numpy as np
import torch
import typer
from transformers import AutoModelForCausalLM, AutoTokenizer, TopPLogitsWarper

import congener
from benchmarks.markdown_tables import print_header, print_row

TOP_P_VALUES = 1.0, 0.99, 0.95, 0.9, 0.8
MAX_TOKENS_PER_TEXT = 128
SEED_COUNT = 5


def compute_logits(model_name: str, texts: list[str], position_count: int) -> torch.Tensor:
    """Return the logits of the first `position_count` tokens of `texts`."""
    tokenizer = AutoTokenizer.from_pretrained(model_name)
    model = AutoModelForCausalLM.from_pretrained(model_name)
    parts: list[torch.Tensor] = []
    for text in texts:
        inputs = tokenizer(
            text, return_tensors="pt", truncation=True, max_length=MAX_TOKENS_PER_TEXT
        )
        with torch.no_grad():
            parts.append(model(**inputs).logits[0])
        if sum(map(len, parts)) >= position_count:
            break
    return torch.cat(parts)[:position_count]


def compute_mean_hellinger(first: torch.Tensor, second: torch.Tensor) -> float:
    """Return the exact distance between the softmax of each two rows, averaged."""
    differences = first.softmax(1).sqrt() - second.softmax(1).sqrt()
    return float(differences.norm(dim=1).mean()) / 2**0.5


def main(
    text_files: list[Path],
    model: str = "distilbert/distilgpt2",
    positions: int = 500,
    dim: int = 256,
) -> None:
    """Print a Markdown table. Each paragraph of `text_files` is a probe text."""
    paragraphs = (text for path in text_files for text in path.read_text("utf-8").split("\n\n"))
    texts = [" ".join(text.split()) for text in paragraphs if text.strip()]
    logits = compute_logits(model, texts, positions)

    def create_fingerprints(values: torch.Tensor) -> list[congener.ModelFingerprint]:
        return [
            congener.ModelFingerprint.from_logits(values, texts, dim, seed=seed)
            for seed in range(SEED_COUNT)
        ]

    references = create_fingerprints(logits)
    print_header(
        "top-p",
        "exact mean Hellinger",
        "estimate",
        f"largest error in {SEED_COUNT} seeds",
        f"positions moved, of {len(logits):,}",
    )
    for top_p in TOP_P_VALUES:
        filtered = logits if top_p == 1 else TopPLogitsWarper(top_p)(None, logits)
        exact = compute_mean_hellinger(logits, filtered)
        results = list(
            map(congener.ModelFingerprint.compare, references, create_fingerprints(filtered))
        )
        estimates = np.array([result.mean_hellinger for result in results])
        distances = exact, estimates[0], np.abs(estimates - exact).max()
        print_row(str(top_p), *(f"{value:.4f}" for value in distances), results[0].positions_moved)


if __name__ == "__main__":
    typer.run(main)
