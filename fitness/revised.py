"""The paper's second fitness function (section 4.1), which divides the plug's points by 10."""

from fitness.original import ORIGINAL

REVISED = ORIGINAL.with_points("revised", {"plug_arrived": 0.1})
