"""A house specified as text: # wall, P plug, R robot, . dirt, ^ fire. The outer wall is omitted."""

import numpy as np

from sim import MOVES
from sim.engine.simulator import Simulator
from sim.engine.stepper import Stepper
from sim.worlds.house import layout, rules
from sim.worlds.house.visibility import MARGIN, NO_CELL, NO_RANK, STRIDE, get_cell, toggle_mark

N, NE, E, SE, S, SW, W, NW, STAY = range(len(MOVES))


class House:
    """A house with an empty schedule: no human enters and no fire starts unless a test adds it."""

    def __init__(self, *rows, **settings):
        size = max(8, len(rows), *map(len, rows))
        self._stepper = Stepper(Simulator.create("house", "random", {"size": size, "inner_walls": 0, **settings}))
        self._stepper.reset(0)
        self.game = game = self._stepper.game
        self.senses = game.senses
        for record in (game.scene, game.state):
            for name in record.dtype.names:
                record[name] = 0

        layout.place_walls(game.scene, game.settings, rng=None)
        game.scene.plug = get_cell(size - 1, size - 1)
        for y, row in enumerate(rows):
            for x, character in enumerate(row):
                self._place_object(character, get_cell(x, y))
        layout.list_floor_cells(game.scene, size)
        layout.compute_visibility(game.scene, game.settings)
        rules.update_senses(game, int(game.state.robot), NO_RANK)

    def _place_object(self, character, cell):
        game = self.game
        match character:
            case "#":
                game.scene.wall[cell] = True
            case "P":
                game.scene.plug = cell
            case "R":
                game.state.robot = cell
            case ".":
                toggle_mark(game.state.dirt, cell, game.settings.sight)
            case "^":
                toggle_mark(game.state.fire, cell, game.settings.sight)
                game.state.burning_count += 1

    @property
    def robot_position(self):
        row, column = divmod(int(self.game.state.robot), STRIDE)
        return column - MARGIN, row - MARGIN

    def schedule_human(self, human_class, *positions):
        """Put a human at these positions, one for each of the next steps. None is outside the house."""
        for time_step, position in enumerate(positions, self.game.state.time_step):
            self.game.scene.human_cell[time_step] = get_cell(*position) if position else NO_CELL
            self.game.scene.human_class[time_step] = human_class if position else 0

    def take_steps(self, *actions):
        """Return, for each step, the names of the agents that were paid and of the events that occurred."""
        steps = []
        for action in actions:
            with np.errstate(over="ignore"):
                self._stepper.step(action)
            records = (self.game.paid, self.game.events)
            steps.append({name for record in records for name in record.dtype.names if record[name]})
        return steps

    def find_event_steps(self, name, *actions):
        """Return the steps, counting from 1, in which the agent or event `name` is nonzero."""
        return [step for step, names in enumerate(self.take_steps(*actions), 1) if name in names]
