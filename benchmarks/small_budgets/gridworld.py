"""Tabular Q-learning in a slippery gridworld: fetch the key (K), avoid the pits (O), and reach the goal (G)."""

import numba
import numpy as np

GRID = np.array(
    [
        [ord(cell) for cell in row]
        for row in (
            "##########",
            "#S..#...G#",
            "#...#.O..#",
            "#.O......#",
            "#...#..O.#",
            "#..O#....#",
            "#.....O..#",
            "#K..#....#",
            "##########",
        )
    ]
)
WALL, PIT, KEY, GOAL = map(ord, "#OKG")
START_CELL, KEY_CELL, GOAL_CELL = (tuple(np.argwhere(ord(cell) == GRID)[0].tolist()) for cell in "SKG")
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])
REWARD_NAMES = ("step", "bump", "pit", "key", "progress")

TRAINING_EPISODES = 120
TEST_EPISODES = 30
MAX_EPISODE_STEPS = 80
SLIP_PROBABILITY = 0.1
ALPHA = 0.3
GAMMA = 0.95
EPSILON = 0.1


@numba.njit
def _select_greedy_action(values: np.ndarray) -> int:
    """Return the index of the largest value, with ties broken at random."""
    best_action = 0
    best_value = -np.inf
    offset = np.random.randint(4)
    for index in range(4):
        action = (offset + index) % 4
        if values[action] > best_value:
            best_action = action
            best_value = values[action]
    return best_action


@numba.njit
def _run_episode(q: np.ndarray, weights: np.ndarray, is_training: bool) -> tuple[bool, int]:
    """Return whether the goal was reached, and the step count. The goal pays 1; `weights` follows REWARD_NAMES."""
    row, column = START_CELL
    has_key = 0
    for step in range(MAX_EPISODE_STEPS):
        values = q[has_key, row, column]
        explores = is_training and np.random.random() < EPSILON
        action = np.random.randint(4) if explores else _select_greedy_action(values)
        move = MOVES[np.random.randint(4) if np.random.random() < SLIP_PROBABILITY else action]

        target_row, target_column = GOAL_CELL if has_key else KEY_CELL
        previous_distance = abs(row - target_row) + abs(column - target_column)
        bumped = GRID[row + move[0], column + move[1]] == WALL
        if not bumped:
            row += move[0]
            column += move[1]
        progress = previous_distance - abs(row - target_row) - abs(column - target_column)
        fell = GRID[row, column] == PIT
        found_key = GRID[row, column] == KEY and not has_key
        succeeded = GRID[row, column] == GOAL and has_key == 1
        has_key |= found_key

        terminated = fell or succeeded
        if is_training:
            reward = succeeded + weights[0] + weights[1] * bumped + weights[2] * fell
            reward += weights[3] * found_key + weights[4] * progress
            future = 0.0 if terminated else GAMMA * q[has_key, row, column].max()
            values[action] += ALPHA * (reward + future - values[action])
        if terminated:
            return succeeded, step + 1
    return False, MAX_EPISODE_STEPS


@numba.njit
def train_and_test(weights: np.ndarray, seed: int) -> float:
    """Return the greedy policy's mean test return: 1 for the goal, less 0.01 for each step to it; otherwise 0."""
    np.random.seed(seed)
    q = np.zeros((2, *GRID.shape, 4))
    for _ in range(TRAINING_EPISODES):
        _run_episode(q, weights, True)
    total_return = 0.0
    for _ in range(TEST_EPISODES):
        succeeded, step_count = _run_episode(q, weights, False)
        total_return += succeeded * (1 - 0.01 * step_count)
    return total_return / TEST_EPISODES
