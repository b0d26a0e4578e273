"""Starts the decoder as production would. Usage: first_token.py [TABLE]"""

import sys
import time

import abba.triton
from decoder import Decoder

started = time.perf_counter()
if len(sys.argv) > 1:
    abba.triton.apply(sys.argv[1])
bits = abba.triton.bits(Decoder().step())
print(f"first logits after {time.perf_counter() - started:.1f} s, with the bits {bits}")
