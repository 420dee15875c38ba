"""A world's declaration, from which the reward vector's order, the columns, labels and error messages follow."""

from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

from numpy.typing import NDArray

from sim.model.observations import State, StateEncoder
from sim.model.settings import LEARNING_SETTINGS, Setting, resolve_settings
from sim.support.errors import InputError, WorldError, prefix_errors
from sim.support.validation import RESERVED_COLUMN_NAMES, require_integer, require_known

Record = Any
"""A NumPy record whose fields, which the world declares, are read and written as attributes."""

ActionSelector = Callable[[State, int], int]

MAX_AGENTS = 32
MAX_ACTIONS = 256
MAX_EVENTS = 256
MAX_TIME_LIMIT = 1_000_000
MAX_SENSE_SIZE = 2**31 - 1


class Game(NamedTuple):
    """The argument of a world's functions.

    Attributes:
        state: The fields of `World.state`. By default, all are zero when an episode starts.
        senses: Each sense's value. It is zero when an episode starts, and persists until it is set again.
        paid: What each agent earns in this step, at a reward of 1. Zero when a step starts.
        events: The amount of each event in this step. Zero when a step starts.
        settings: The values of `World.settings`, and the arrays of `World.tables`. Read-only.
        scene: The fields of `World.scene`, as `prepare` filled them for this episode. Read-only.
        dice: The random generator, for `below`, `chance` and `uniform`.
        arrays: Views of `senses`, `paid` and `events` as 1-D arrays, in their declared order.
    """

    state: Record
    senses: Record
    paid: Record
    events: Record
    settings: Record
    scene: Record
    dice: Record
    arrays: Record


@dataclass(frozen=True)
class Agent:
    """One learner, which maximises its own reward.

    Args:
        sees: The names of the senses that form its state. Its tables have a row for each combination of values.
        symbol: Its subscript in the paper's notation, such as "d" in Wd(7,0).
    """

    sees: Sequence[str]
    symbol: str = ""


class EventAgent(Agent):
    """The agent that a world without `agents` has for each event. It is paid that event."""


@dataclass(frozen=True)
class Tile:
    """How one character of a world's drawing is rendered in images.

    Args:
        label: Its entry in the legend.
        colour: `#rrggbb` or a CSS colour name.
        shape: Its outline. The four directions are triangles.
    """

    label: str
    colour: str
    shape: Literal["square", "disc", "dot", "diamond", "up", "right", "down", "left"] = "square"


def check_names(agents: Collection[str], events: Collection[str], other_names: Collection[str] = ()) -> None:
    """Raise InputError unless all names are identifiers, and the agents and events give distinct columns.

    An event may have exactly an agent's name: its column then has a prefix.
    """
    columns = [name.lower() for name in (*RESERVED_COLUMN_NAMES, *events, *(set(agents) - set(events)))]
    columns += [f"share_{agent.lower()}" for agent in agents]
    for name in (*agents, *events, *other_names):
        if not name.isidentifier():
            raise InputError(f"name {name!r} is not an identifier: use only letters, digits and _")
        if columns.count(name.lower()) > 1:
            raise InputError(
                f"{name!r} would be the name of two columns: agents and events need distinct names, "
                f"other than {', '.join(RESERVED_COLUMN_NAMES)}"
            )


class RenderedStep(NamedTuple):
    """A source environment after `episode_step` steps of an episode. At step 0, `action` is None."""

    picture: NDArray[Any] | str  # (height, width, 3) bytes, or text with ANSI color codes
    episode_step: int
    observation: tuple[int, ...]  # flattened
    action: int | None
    event_totals: NDArray[Any]  # (event_count,), since the episode's start


class SourceEnvironment(Protocol):
    """The environment that a sampled world is a model of."""

    @property
    def encoder(self) -> StateEncoder:
        """The mapping from the environment's observations to the world's senses."""

    @property
    def rewards_weight_events(self) -> bool:
        """Whether agent i is paid event i, for every agent and every event."""

    @property
    def user_code(self) -> Sequence[Any]:
        """The user's definitions of the rewards and the events, which belong in the world's hash."""

    def get_render_modes(self) -> list[str]:
        """Return the modes that `render_steps` accepts, the preferred one first."""

    def render_steps(self, select_action: ActionSelector, seed: int, mode: str) -> Generator[RenderedStep]:
        """Yield the episodes that `evaluate_policy` would run, without end. The caller must close the generator."""

    def evaluate_policy(self, select_action: ActionSelector, seed: int, episode_count: int) -> NDArray[Any]:
        """Run a policy in the environment.

        Args:
            select_action: Maps a state and the number of steps so far to the index of a permitted action.
            seed: The seed of the first episode's reset.
            episode_count: The number of episodes to run.

        Returns:
            Each event's mean total in an episode, with shape (event_count,).
        """


@dataclass(frozen=True, eq=False, kw_only=True)
class World:
    """An environment, with the agents that compete to act in it. See docs/worlds.md for a complete example.

    Args:
        name: An identifier, which is the prefix of the world's settings.
        actions: The names of 2 to 256 actions.
        senses: For each sense, its number of values or their labels.
        agents: From 2 to 32 agents, in the order of a reward vector. By default, each event is a signed reward of
            one learner that sees every sense.
        events: The names of 1 to 256 events, which a fitness is computed from.
        state: For each field of `game.state`, a type or `(type, shape)`.
        reset: `reset(game)` starts an episode.
        step: `step(game, action)` runs one step. In an episodic world, it returns True at a terminal state.
        points: The default fitness: a weight for each event, or the name of a built-in fitness.
        binary: Whether `game.paid` and `game.events` are stored as `bool`, which is faster.
        episodic: Whether episodes can terminate. If so, rates are per episode; otherwise, per 100 steps.
        time_limit: The number of steps after which an episode is truncated.
        settings: The settings that users can change, by name.
        learning: Overrides of the learning settings' defaults.
        arbiter_learning: For an arbiter's name, overrides of `learning` that apply under that arbiter.
        arbiter: The name of the default arbiter. By default, `w-learning`, or `single-q` if there are no `agents`.
        whole_state: The senses that `single-q` sees. By default, all.
        clear_state: Whether `game.state` is zeroed before `reset`. If not, `reset` must set all that a step reads.
        scene: For each field of `game.scene`, a type or `(type, shape)`.
        prepare: `prepare(scene, settings, dice)` fills an episode's scene, once for all candidates.
        tables: Constant arrays, which are read as fields of `game.settings`.
        baseline: `baseline(game)` returns the action of a hand-written policy. It must not modify `game`.
        baseline_name: The arbiter name that selects `baseline`.
        draw: `draw(game)` returns rows of cells. A cell has one character for each object, bottom layer first.
        tiles: The appearance of the characters that `draw` returns.
        position: `position(game)` returns the body's position, for measuring dithering.
        vectors: Reward vectors that `--rewards` accepts by name.
        source_environment: The environment that this world is a model of. `gym_world` sets it.
        version: The version of the behaviour. Runs of another version cannot be resumed.

    Raises:
        WorldError: If a count is out of range, or a name is unknown, duplicated or not an identifier.
    """

    name: str
    actions: Sequence[str]
    senses: Mapping[str, int | Sequence[str]]
    agents: Mapping[str, Agent] = field(default_factory=dict)
    events: Sequence[str]
    state: Mapping[str, Any]
    reset: Callable[[Game], None]
    step: Callable[[Game, int], bool | None]
    points: Mapping[str, float] | str
    binary: bool = False
    episodic: bool = False
    time_limit: int = 2000
    settings: Mapping[str, Setting] = field(default_factory=dict)
    learning: Mapping[str, float] = field(default_factory=dict)
    arbiter_learning: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    arbiter: str = ""
    whole_state: Sequence[str] = ()
    clear_state: bool = True
    scene: Mapping[str, Any] = field(default_factory=dict)
    prepare: Callable[[Record, Record, Record], None] | None = None
    tables: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    baseline: Callable[[Game], int] | None = None
    baseline_name: str = "baseline"
    draw: Callable[[Game], Sequence[Sequence[str]]] | None = None
    tiles: Mapping[str, Tile] = field(default_factory=dict)
    position: Callable[[Game], object] | None = None
    vectors: Mapping[str, Sequence[float]] = field(default_factory=dict)
    source_environment: SourceEnvironment | None = None
    version: int = 1

    def __post_init__(self) -> None:
        if not self.agents or self.pays_events:
            object.__setattr__(self, "agents", dict.fromkeys(self.events, EventAgent(sees=list(self.senses))))
        object.__setattr__(self, "arbiter", self.arbiter or ("single-q" if self.pays_events else "w-learning"))
        with prefix_errors(f"world {self.name!r}", WorldError):
            self._check_counts()
            self._check_references()
            self._check_names()

    def _check_counts(self) -> None:
        if tuple(self.agents) == tuple(self.events):
            require_integer("the number of events, unless agents are declared,", len(self.events), 1, MAX_AGENTS)
        else:
            require_integer("the number of agents", len(self.agents), 2, MAX_AGENTS)
        require_integer("the number of actions", len(self.actions), 2, MAX_ACTIONS)
        require_integer("the number of events", len(self.events), 1, MAX_EVENTS)
        require_integer("time_limit", self.time_limit, 1, MAX_TIME_LIMIT)
        for sense, size in self.sense_sizes.items():
            require_integer(f"the number of values of sense {sense!r}", size, 1, MAX_SENSE_SIZE)

    def _check_references(self) -> None:
        for name, agent in self.agents.items():
            if not isinstance(agent, Agent) or isinstance(agent.sees, str):
                raise InputError(f"agent {name!r} must be declared as Agent(sees=['a_sense', ...]), not {agent!r}")
            require_known("sense", agent.sees, self.senses)
        require_known("sense", self.whole_state, self.senses)
        if not isinstance(self.points, str):
            require_known("event", self.points, self.events)
        resolve_settings(self.name, self.settings, {})
        for overrides in (self.learning, *self.arbiter_learning.values()):
            resolve_settings("learning", LEARNING_SETTINGS, overrides)

    def _check_names(self) -> None:
        if self.name in ("learning", "points"):
            raise InputError(f"name must not be {self.name!r}, which is the prefix of other settings")
        check_names(self.agents, self.events, [self.name, *self.senses, *self.settings])

    @property
    def pays_events(self) -> bool:
        """Whether the world declares no agents, so that each event is a reward."""
        return any(isinstance(agent, EventAgent) for agent in self.agents.values())

    @cached_property
    def sense_sizes(self) -> dict[str, int]:
        """The number of values of each sense."""
        return {name: len(values) if isinstance(values, Sequence) else values for name, values in self.senses.items()}

    @cached_property
    def symbols(self) -> dict[str, str]:
        """Each agent's subscript in the paper's notation."""
        return {name: agent.symbol or f"_{name}" for name, agent in self.agents.items()}

    def get_learning_defaults(self, arbiter_name: str) -> dict[str, float]:
        """Return the learning settings that the world overrides under this arbiter."""
        return {**self.learning, **self.arbiter_learning.get(arbiter_name, {})}

    def describe_sense(self, sense: str, value: int) -> str:
        """Return "sense: label", or "sense: value" if the sense has no labels."""
        labels = self.senses[sense]
        label = labels[value] if isinstance(labels, Sequence) else value
        return f"{sense.replace('_', ' ')}: {label}"
