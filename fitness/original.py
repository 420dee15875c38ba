"""The paper's first fitness function (section 4.1). It rewards stepping on and off the plug."""

from fitness.points import Points

ORIGINAL = Points(
    name="original",
    points={
        "in_family_way": -1.0,
        "dirt_picked": 1.0,
        "plug_arrived": 1.0,
        "fire_put_out": 5.0,
        "stranger_unseen": -0.1,
        "fire_exists": -0.1,
        "fire_large": -0.5,
    },
)
