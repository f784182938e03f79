"""The placement policies by name."""

from engine.placement.fgd import Fgd
from engine.placement.gfgd import FixedWeights, Gfgd
from engine.placement.least_waste import LeastWaste
from engine.placement.placer import Placer
from engine.placement.simple import AtRandom, BestFit, MinPower

DEFAULT = "least_waste"
PLACERS: dict[str, type[Placer]] = {
    DEFAULT: LeastWaste,
    "fgd": Fgd,
    "gfgd": Gfgd,
    "fixed_weight": FixedWeights,
    "min_power": MinPower,
    "best_fit": BestFit,
    "random": AtRandom,
}
