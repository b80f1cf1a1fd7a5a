"""One module for each question, and the builders of the programs that `lecam.solvers` solves."""

from .deficiency import decoder_program, encoder_program
from .rate_distortion import rate_distortion_program

__all__ = ["decoder_program", "encoder_program", "rate_distortion_program"]
