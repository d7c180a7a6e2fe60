"""A timeline that a program can leave on in production.

    with timeline.span("Load", path=path):
        ...

`python -m timeline --help` says how to record one.
"""

# This is a module and not a package, which `python -m` would import, and so start with the
# environment's settings, before the options are known.
if __name__ == "__main__":
    from _timeline.launcher import main

    main()
else:
    import _timeline

    _timeline.fill(globals())
