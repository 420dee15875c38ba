"""One module for each command: resolve the options, build a spec, execute it, and write the outputs.

The heavier layers are imported lazily, so that a bad option is reported before their libraries load.
"""
