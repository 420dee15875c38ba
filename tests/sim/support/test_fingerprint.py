from sim import below, chance
from sim.model import rng
from sim.support.fingerprint import collect_dependencies, hash_user_code


def create_step(sample, argument):
    def step(game, action):
        return sample(game.dice, argument)

    return step


def test_stored_hash_changes_with_what_user_code_reads():
    original = hash_user_code(create_step(below, 2))
    assert hash_user_code(create_step(below, 2)) == original
    assert hash_user_code(create_step(below, 3)) != original
    assert hash_user_code(create_step(chance, 2)) != original


def test_change_inside_sim_changes_the_cache_key_but_not_the_stored_hash(monkeypatch):
    step = create_step(below, 2)
    stored_hash = hash_user_code(step)
    cache_digest = collect_dependencies(step).digest
    monkeypatch.setattr(rng, "COUNTER_INCREMENT", 1)
    assert hash_user_code(step) == stored_hash
    assert collect_dependencies(step).digest != cache_digest
