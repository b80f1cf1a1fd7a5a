"""The best 3-bit quantiser for a binary-input Gaussian channel.

The input is -1 or +1 and the noise has deviation 0.8. The output is first cut into 2,000 thin bins,
which lecam groups into the 8 runs that keep the most information. Run: python examples/quantiser.py
"""

import numpy as np
from scipy.special import ndtr

import lecam

NOISE, N_OUTPUTS, BITS = 0.8, 2000, 3


def main() -> None:
    edges = np.linspace(-6, 6, N_OUTPUTS + 1)
    edges[0], edges[-1] = -np.inf, np.inf
    joint = np.diff(ndtr((edges[:, None] - [-1, 1]) / NOISE), axis=0)

    quantiser = lecam.learn_features(joint, 2**BITS, loss="log", ordered=True)

    assert quantiser.cuts is not None
    limits = edges[[0, *quantiser.cuts, -1]]
    print("level     from       to     mass      LLR")
    for level, (mass, ratios) in enumerate(
        zip(quantiser.masses, quantiser.log_likelihood_ratios, strict=True)
    ):
        numbers = (*limits[level : level + 2], mass, ratios[1] - ratios[0])
        print(f"{level:5}" + "".join(f"{number:9.3f}" for number in numbers))
    whole, kept = (lecam.information(t) / np.log(2) for t in (joint, quantiser.encoder.T @ joint))
    print(f"\n{BITS} bits keep {kept:.4f} of the channel's {whole:.4f} bits.")


if __name__ == "__main__":
    main()
