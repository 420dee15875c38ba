"""Numeric settings: their declaration, their validation, and the hyperparameters that all arbiters share."""

from collections.abc import Mapping
from dataclasses import dataclass

from sim.support.validation import MAX_MAGNITUDE, require_integer, require_known, require_number

MAX_STEPS = 10**9


@dataclass(frozen=True)
class Setting:
    """A number that users can change with `--set`.

    Args:
        default: The default value. If it is an `int`, the setting accepts only whole numbers.
        low: The inclusive lower bound.
        high: The inclusive upper bound, or the name of an earlier setting whose value is the bound.
        help: The description that the `settings` command prints.
    """

    default: float
    low: float = -MAX_MAGNITUDE
    high: float | str = MAX_MAGNITUDE
    help: str = ""

    @property
    def is_integer(self) -> bool:
        return isinstance(self.default, int)

    def check(self, name: str, value: object, earlier_values: Mapping[str, float] | None = None) -> float:
        """Validate a value of this setting.

        Args:
            name: The setting's name, for the error message.
            value: The value to validate.
            earlier_values: The values of earlier settings, which are needed if `high` is a name.

        Returns:
            `value` as an int or a float, to match `default`.

        Raises:
            InputError: If `value` is not such a number, or is out of bounds.
        """
        validate = require_integer if self.is_integer else require_number
        if isinstance(self.high, str):
            return validate(name, value, self.low, (earlier_values or {})[self.high], high_name=self.high)
        return validate(name, value, self.low, self.high)


def resolve_settings(
    section: str, declared: Mapping[str, Setting], overrides: Mapping[str, object]
) -> dict[str, float]:
    """Return the validated value of every declared setting: its override, or else its default."""
    require_known(f"{section} setting", overrides, declared)
    values: dict[str, float] = {}
    for name, setting in declared.items():
        values[name] = setting.check(f"{section}.{name}", overrides.get(name, setting.default), values)
    return values


LEARNING_SETTINGS = {
    "q_steps": Setting(300_000, 0, MAX_STEPS, "random steps from which the shared Q tables are learnt"),
    "w_steps": Setting(50_000, 0, MAX_STEPS, "steps of W-learning"),
    "train_steps": Setting(350_000, 0, MAX_STEPS, "training steps of an arbiter that shares no Q"),
    "test_steps": Setting(20_000, 1, MAX_STEPS, "scored steps, in a world that is not episodic"),
    "test_episodes": Setting(100, 1, 10**6, "scored episodes, in an episodic world"),
    "real_episodes": Setting(5, 1, 10**6, "scored episodes in the real environment, if the world models one"),
    "gamma": Setting(0.6, 0, 1, "the discount factor"),
    "alpha": Setting(0.0, 0, 1, "Q's learning rate; 0 means 1 / visits"),
    "temperature": Setting(0.02, 1e-6, 1_000_000, "Boltzmann temperature, on Q at a reward of 1"),
    "start_temperature": Setting(0.2, 1e-6, 1_000_000, "w-learning-online's initial temperature"),
    "epsilon": Setting(0.05, 0, 1, "single-q's final probability of a random action, also used in the test"),
    "optimism": Setting(0.0, 0, 1_000_000, "single-q's initial Q, at a largest reward of 1"),
}
