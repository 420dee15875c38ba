"""The Gymnasium interface. Importing it registers the worlds as environments."""

from sim.worlds.registration import register_environments

register_environments()
