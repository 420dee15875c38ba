"""The paper's hand-written baseline: fire first, then humans, then dirt."""

from sim import HERE, UNSEEN, Game, below
from sim.worlds.house.schedule import FAMILY


def select_hierarchy_action(game: Game) -> int:
    senses = game.senses
    random_move = below(game.dice, 8)
    if senses.smoke < HERE:
        return random_move if senses.smoke_path else int(senses.smoke)
    if senses.human != UNSEEN:
        if senses.human_class != FAMILY:
            return int(senses.human)
        return random_move if senses.human == HERE else int(senses.human + 4) % 8
    goal = senses.plug if senses.bag else senses.dirt
    return int(goal) if goal < HERE else random_move
