from . import cores

cores.limit_library_threads()
with cores.pinned(1):
    from .cli import main  # late, so that every thread pool is born on the pinned core

    raise SystemExit(main())
