#!/usr/bin/env python3
"""Decodes with abba, feeds transformers the same tokens in fp32, and compares every logit.

A logit may be off by 5 * (2^-8 / sqrt 3) * sqrt(10 * layers + 1) deviations of its step's logits,
which is a statistical estimate for ten roundings to bf16 a layer. Where two of a router's logits
are that close, transformers may take the runner-up.

Needs torch and transformers only, and `gguf` to make or read such files.
The exit status is 0 if every case passes, and 1 if not.
"""

import argparse
import json
import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
import transformers
from cases import CASES
from faults import faulty_models
from make import write_case
from routing import Routing, settle
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

STEPS = 32
RANDOM_PROMPT_TOKENS = 45  # past every window, and not a whole number of pages
TEXT_PROMPT = "The three most important things to know about the history of the Roman Empire are"

BF16_ROUNDOFF = 2.0**-8
# Q, K, V, the inputs of four groups of matrices, a normed Q and K before they turn, and a residual.
ROUNDINGS_A_LAYER = 10
DEVIATIONS = 5


def tolerance(layers: int) -> float:
    """The error allowed in any logit, as a share of the standard deviation of its step's logits.

    abba sums in fp32 but keeps activations in 16 bits, at worst bf16. Each rounding is taken as
    an independent relative error, uniform within the roundoff, that reaches the logits at unit
    gain. The head's input is one more.
    """
    return DEVIATIONS * BF16_ROUNDOFF / math.sqrt(3) * math.sqrt(ROUNDINGS_A_LAYER * layers + 1)


@dataclass(frozen=True)
class Decode:
    prompt: list[int]
    tokens: list[int]
    logits: torch.Tensor  # [step][vocabulary]


def decode(abba: Path, device: str, model: Path, prompt: list[int]) -> Decode:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "logits"
        command = [str(abba.absolute()), "decode", "--model", str(model.absolute())]
        command += ["--device", device, "--prompt-ids", ",".join(map(str, prompt))]
        command += ["--steps", str(STEPS), "--logits", str(file), "--json"]
        result = subprocess.run(command, capture_output=True, text=True, check=True, cwd=scratch)
        logits = torch.frombuffer(bytearray(file.read_bytes()), dtype=torch.float32)
    (tokens,) = json.loads(result.stdout)["tokens"]
    return Decode(prompt, tokens, logits.reshape(STEPS, -1))


@torch.no_grad()
def reference_logits(model: PreTrainedModel, run: Decode) -> torch.Tensor:
    inputs = torch.tensor([run.prompt + run.tokens[:-1]])
    logits: torch.Tensor = model(inputs, use_cache=False).logits[0, -STEPS:]
    return logits


def tolerance_used(model: PreTrainedModel, run: Decode, expected: torch.Tensor) -> float:
    """The worst error as a share of its tolerance; NaN if any logit is."""
    layers = model.config.get_text_config().num_hidden_layers
    allowed = tolerance(layers) * expected.std(dim=1, keepdim=True)
    return float(((run.logits - expected).abs() / allowed).max())


def judge(model: PreTrainedModel, run: Decode, with_faults: bool) -> tuple[bool, str]:
    margin = tolerance(model.config.get_text_config().num_hidden_layers)
    swapped = settle(partial(reference_logits, model, run), run.logits, margin)

    def routed_logits(routed: PreTrainedModel) -> torch.Tensor:
        with Routing(margin, swapped):
            return reference_logits(routed, run)

    expected = routed_logits(model)
    used = tolerance_used(model, run, expected)
    tokens = torch.tensor(run.tokens)
    # With the logits within tolerance, a greedy token can differ only at a near-tie.
    greedy = torch.equal(run.logits[torch.arange(STEPS), tokens], run.logits.amax(dim=1))
    same = int((expected.argmax(dim=1) == tokens).sum())
    passed = used <= 1 and greedy
    summary = f"{used:.2f} of the tolerance, {same}/{STEPS} tokens as transformers"
    if swapped:
        summary += f", {len(swapped)} near-ties routed otherwise"
    if not greedy:
        summary += "; a token is not its own logits' largest"
    if passed and with_faults:
        faintest, name = min(
            (tolerance_used(faulty, run, routed_logits(faulty)), name)
            for name, faulty in faulty_models(model)
        )
        passed = faintest > 1
        summary += f"; faintest fault {faintest:.1f} ({name})"
    return passed, summary


def check_trained(options: argparse.Namespace, path: Path) -> tuple[bool, str]:
    # transformers dequantizes a GGUF file with the `gguf` package.
    folder, file = (path, {}) if path.is_dir() else (path.parent, {"gguf_file": path.name})
    model = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, local_files_only=True, **file
    )
    tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True, **file)
    run = decode(options.abba, options.device, path, tokenizer.encode(TEXT_PROMPT))
    return judge(model, run, with_faults=False)


def check_random(options: argparse.Namespace, name: str) -> tuple[bool, str]:
    reference = options.folder / name / "reference"
    if not reference.exists():
        write_case(CASES[name], reference.parent)
    config = AutoConfig.from_pretrained(reference)
    model_class = getattr(transformers, config.architectures[0])
    model = model_class.from_pretrained(reference, dtype=torch.float32)
    torch.manual_seed(2)
    prompt = torch.randint(config.get_text_config().vocab_size, (RANDOM_PROMPT_TOKENS,)).tolist()
    subject = next(reference.parent.glob("twin*"), reference)
    return judge(model, decode(options.abba, options.device, subject, prompt), with_faults=True)


def check(options: argparse.Namespace, case: str | Path) -> bool:
    name = Path(case).name
    try:
        trained = isinstance(case, Path)
        passed, summary = (
            check_trained(options, Path(case)) if trained else check_random(options, name)
        )
    except subprocess.CalledProcessError as error:
        passed, summary = False, f"abba exited with {error.returncode}: {error.stderr.strip()}"
    except Exception as error:  # such as a missing package, which other cases may not need
        passed, summary = False, f"not checked: {error!r}"
    print(f"{'pass' if passed else 'FAIL'}  {name:<22} {summary}", flush=True)
    return passed


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, nargs="?", help="of the cases; those that it lacks are made"
    )
    parser.add_argument("--abba", type=Path, default=Path(__file__).parents[2] / "build/bin/abba")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), metavar="CASE")
    parser.add_argument("--jobs", type=int, default=1, help="cases at once, each on one thread")
    parser.add_argument(
        "--checkpoint",
        type=Path,
        action="append",
        default=[],
        help="a trained model's folder or GGUF file, with its tokenizer",
    )
    options = parser.parse_args()
    if not options.folder:
        options.cases = []
    if not options.cases and not options.checkpoint:
        parser.error("name a folder of cases, or a --checkpoint")
    for path in [options.abba, *options.checkpoint]:
        if not path.exists():
            parser.error(f"{path} does not exist")
    return options


def main() -> int:
    options = parse_options()
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    cases = [*options.checkpoint, *options.cases]
    if options.jobs == 1:
        results = [check(options, case) for case in cases]
    else:
        torch.set_num_threads(1)
        os.environ["OMP_NUM_THREADS"] = "1"
        # Forked, so that the seconds of imports are spent once.
        with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
            results = list(pool.map(partial(check, options), cases))
    print(f"{sum(results)} of {len(results)} passed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
