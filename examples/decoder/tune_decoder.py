import abba.triton
from decoder import Decoder

abba.triton.serve(Decoder().step, "decoder", seeded=True)
