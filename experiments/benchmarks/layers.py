"""`pl.layers` on distilgpt2 with 32 tokens. It should take under 5 minutes and 4 GB.

It needs torch and transformers, and downloads the model.
"""

import resource
import sys
import time
from pathlib import Path

import precisionlab as pl

MODEL, TOKENS = "distilbert/distilgpt2", 32
TEXT = (
    "A kernel that rounds twice can be wrong in the last place, and nobody notices until a long training run "
    "drifts away from its twin on another machine. Then somebody has to find the one layer that is to blame."
)


def main() -> None:
    # transformers imports a package `kernels`, which the benchmark of that name would hide.
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != Path(__file__).resolve().parent]
    try:
        import transformers

        model = transformers.AutoModelForCausalLM.from_pretrained(MODEL)
        tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    except (ImportError, OSError) as error:
        print(f"Skipped, as {MODEL} cannot be loaded: {error}")
        return
    tokens = tokenizer(TEXT, return_tensors="pt").input_ids[:, :TOKENS]
    wall, cpu = time.perf_counter(), time.process_time()
    table = pl.layers(model, tokens, chip="ascend950")
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(table)
    print(f"{len(table)} layers, {len(table.skipped)} not emulated, {tokens.numel()} tokens")
    print(f"{wall:.0f} s ({cpu:.0f} s of CPU), peak memory {peak:.1f} GB")


if __name__ == "__main__":
    main()
