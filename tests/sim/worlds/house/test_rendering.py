from collections import Counter

from sim.engine.simulator import Simulator
from sim.engine.stepper import Stepper
from sim.model.rendering import get_drawing


def test_drawing_has_the_outer_wall_entrances_robot_and_plug():
    stepper = Stepper(Simulator.create(settings={"size": 7, "inner_walls": 0}))
    stepper.reset(1)
    drawing = get_drawing(stepper.simulator.world, stepper.game)
    assert Counter("".join(cell for row in drawing for cell in row)) == {"#": 32, "=": 3, "R": 1, "P": 1}
    assert "P" in drawing[4][4]
