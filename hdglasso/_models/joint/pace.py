"""What the joint solver's sweeps learn at one lambda, and pass on to the next: how far to step, and when to stop.

Both only tune speed. Every fit is certified afresh.
"""

from dataclasses import dataclass

# A rate is a sweep's change over the one before.
MOST_OMEGA = 1.6
OMEGA_STEP = 0.1  # a larger one reaches the best omega sooner, but overshoots it further
RATE_MARGIN = 0.05  # at its best, omega gives a rate of omega - 1; one this much slower asks for more
SETTLING_SWEEPS = 2  # in these the active sets still change, so their rates mean little

GOAL_MARGIN = 0.7  # of the change that should just pass: trades extra sweeps against failed certificates
LEAST_GAIN = 0.01
MOST_GAIN = 10  # one easy certificate must not make the next lambda's far too early


@dataclass
class Pace:
    omega: float = 1.2  # over-relaxation
    gain: float = 0.5  # the change of a sweep at which the residual is worth computing, over tol

    def adapt_omega(self, changes: list[float]) -> None:
        """Over-relaxes more while these sweeps converge slowly, and less once they go backwards."""
        if len(changes) < SETTLING_SWEEPS + 2:
            return
        first, second, third = changes[-3:]
        rate = min(second / first, third / second)
        if rate > 1:
            self.omega = 1 + (self.omega - 1) / 2
        elif rate > self.omega - 1 + RATE_MARGIN:
            self.omega = min(self.omega + OMEGA_STEP, MOST_OMEGA)

    def adapt_gain(self, change: float, residual: float) -> None:
        """Learns from a certificate, which found this residual after a sweep with this change."""
        self.gain = min(max(GOAL_MARGIN * change / residual, LEAST_GAIN), MOST_GAIN)
