"""The back end that runs lecam's own interior-point methods."""

from ..forms import ChannelCoding, Decoding, FiniteGame, SmoothGame, SourceCoding, Transport
from ..program import Points, Program
from ..run import Backend, Run


class Native(Backend):
    name = "native"

    def accepts(self, program: Program) -> bool:
        return program._structured() is not None

    def points(self, program: Program, run: Run) -> Points:
        # Each method is imported when it is needed, as Numba and SciPy are slow to load.
        match program._structured():
            case Decoding() as decoding:
                from ..native.decoding import solve_decoding

                yield from solve_decoding(decoding, run)
            case SourceCoding() as source:
                from ..native.information.source_coding import solve_source_coding

                yield from solve_source_coding(source, run)
            case Transport() as transport:
                from ..native.information.transport import solve_transport

                yield from solve_transport(transport, run)
            case ChannelCoding() as channel:
                from ..native.information.channel_coding import solve_channel_coding

                yield from solve_channel_coding(channel, run)
            case FiniteGame() as finite:
                from ..native.games import solve_finite_game

                yield from solve_finite_game(finite, run)
            case SmoothGame() as smooth:
                from ..native.games import solve_smooth_game

                yield from solve_smooth_game(smooth, run)
