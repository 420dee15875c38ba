"""The main module of a process that multiprocessing spawns from a call. Like a script's, it loads the problem again.

The process then has the classes that the problem defines, and the environments that it registers.
"""

if __name__ == "__mp_main__":
    import sys

    # The project's directories are on the path by now, and may hold a package named `sim`.
    project_path = sys.path[:]
    sys.path.insert(0, __file__.rsplit("/", 3)[0])
    from evolve.calls.loading import load_program, read_program

    program = read_program()
    sys.path[:] = project_path
    load_program(*program, globals())
